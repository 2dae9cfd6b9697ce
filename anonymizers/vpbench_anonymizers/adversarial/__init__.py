"""What the adversarial anonymizers share: mi-fgsm, gra, batch-mean and v-cloak.

They add a faint perturbation that misleads speaker encoders, and leave the voice as a listener
hears it. This package imports only vpbench's public modules, and none of the methods.
"""
