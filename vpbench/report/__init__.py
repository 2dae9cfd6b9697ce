"""The run folder, and the tables derived from it."""
