"""Turns a protocol into tasks, in three steps: `resolve`, `plan`, and the `tasks` themselves.

It may import `protocol`, `metrics`, `training`, `engine` and all below them.
"""
