"""Runs a graph of tasks, and caches each output under a hash of all that it depends on.

Start at `task` and `graph`. The `scheduler` hands missing tasks to an `executor`, which is a local
`pool` or `slurm`, and `store` is the cache. This package knows nothing of speech: it imports only
`files`, `keys` and `problems`.
"""
