"""Measures of an attacker's scores: the equal error rate (EER) and its relatives.

It may import `data`, and needs no torch.
"""
