"""Decides a system's privacy from all attacks on it, and the reasons to doubt that verdict.

It may import `run_folder`, `protocol` and `metrics`.
"""
