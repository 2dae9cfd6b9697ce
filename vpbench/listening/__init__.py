"""Listening tests of speaker similarity: the page for listeners, and the table of their answers.

It may import `pipeline`, `report` and all that those may.
"""
