"""Deng et al. 2023, "V-Cloak", in its released, untargeted form."""
