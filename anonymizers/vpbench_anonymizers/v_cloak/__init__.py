"""The method of Deng et al. 2023, "V-Cloak", in its released, untargeted form.

`method` is the anonymizer and its training, `wave_u_net` its network, and `masking` its
psychoacoustic loss. They may import `adversarial` and vpbench's public modules.
"""
