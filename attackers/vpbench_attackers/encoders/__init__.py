"""Speaker encoders, one module for each."""
