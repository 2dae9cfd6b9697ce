"""The executor for a Slurm cluster."""
