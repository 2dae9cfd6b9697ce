"""The kinds of task that a run is made of, and what only they need."""
