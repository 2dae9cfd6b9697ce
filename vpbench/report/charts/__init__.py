"""The report's charts, at the width of one or both columns of a paper.

`collection` says which a run has. `trade_off` and `attacks` draw them, in the `style` that they
share, and `labels` names points without collisions.
"""
