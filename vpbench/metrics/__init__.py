"""Privacy metrics from scores, and the built-in utility metrics."""
