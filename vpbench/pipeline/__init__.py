"""Turns a protocol into tasks: anonymize, fit, embed, score, measure."""
