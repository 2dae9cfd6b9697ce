"""Expands a resolved protocol into the graph of tasks. Equal tasks are one, and so shared.

It may import `pipeline.resolve` and `pipeline.tasks`.
"""
