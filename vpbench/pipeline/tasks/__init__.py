"""The kinds of task that a run is made of. They run in workers, and call the plugins.

It imports nothing else of `pipeline`.
"""
