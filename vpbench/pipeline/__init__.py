"""Turns a protocol into tasks, and runs them: `resolve`, `plan`, `execute`, and the `tasks`.

One kind of task uses `audio_checks`, which compares outputs with their sources.

It may import `protocol`, `metrics`, `training`, `engine` and all below them.
"""
