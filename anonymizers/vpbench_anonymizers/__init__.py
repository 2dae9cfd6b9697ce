"""The built-in anonymizers, with a module or a package for each method.

`adversarial/` and `conversion/` hold what several methods share. Like any outside plugin, they
import only the public names of `vpbench`, `vpbench.io`, `vpbench.dsp`, `vpbench.models` and
`vpbench.training`.
"""
