"""ASR-BN: speech made again from the quantized bottleneck (BN) of a speech recogniser (ASR).

`method` and `network` are the version that trains here, and `published` runs the author's models.
They may import `conversion` and vpbench's public modules.
"""
