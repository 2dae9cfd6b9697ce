"""Compares a system's outputs with their sources, whichever attackers and metrics a run has.

It needs only NumPy, and imports nothing else of `pipeline`.
"""
