"""The method of Chen et al. 2025, "Any-to-any speaker attribute perturbation".

`method` is the anonymizer and its training, `generator` its network, and `loudness` its perceptual
loss. They may import `adversarial` and vpbench's public modules.
"""
