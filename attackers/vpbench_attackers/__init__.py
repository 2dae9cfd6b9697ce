"""The built-in attackers, with their speaker encoders in `encoders` and purifiers in `purifiers`.

They are plugins like any other, so of vpbench they may import only the public modules: `vpbench`,
`vpbench.io`, `vpbench.dsp`, `vpbench.models` and `vpbench.training`.
"""
