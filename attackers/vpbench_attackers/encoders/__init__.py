"""Speaker encoders, one module for each, and `whitened` and `ecapa_tdnn`, which they build on.

They may import vpbench's public modules, and the option types in `backend`.
"""
