"""Ways to clean audio before an attack, which undo small adversarial perturbations."""
