"""The built-in anonymizers, one module for each method."""
