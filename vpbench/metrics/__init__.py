"""The measures of privacy and of utility, and their confidence intervals.

It may import `models`, `plugins`, `dsp` and `data`.
"""
