"""Ways to clean audio before an attack, which undo small adversarial perturbations.

They may import vpbench's public modules only.
"""
