"""The built-in utility metrics, one module for each, and `error_rate`, the base of two.

They are plugins like any other, so they may import only the public modules and each other.
"""
