"""The stored format of a run: run.json, results.csv and the resamples. Reads and joins runs.

What a release stored must keep opening. It may import `protocol`, `metrics` and all below them.
"""
