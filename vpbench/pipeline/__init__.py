"""Turns a protocol into tasks, and runs them: `resolve`, `plan`, `execute`, and the `tasks`.

It may import `protocol`, `metrics`, `training`, `engine` and all below them.
"""
