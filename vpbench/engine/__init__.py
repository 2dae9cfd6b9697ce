"""Runs a graph of pure tasks into a content-keyed store. It knows nothing of speech."""
