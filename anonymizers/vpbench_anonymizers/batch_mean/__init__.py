"""The generator of Chen et al. 2025, "Any-to-any speaker attribute perturbation"."""
