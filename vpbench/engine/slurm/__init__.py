"""The executor for a Slurm cluster.

`pool` packs tasks into jobs, `queue` talks to Slurm, `job` runs on a node, and `site` holds the
cluster's settings. It may import the rest of `engine`, and what that imports.
"""
