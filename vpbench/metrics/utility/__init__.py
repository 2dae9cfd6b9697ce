"""The built-in utility metrics, one module for each, and the parts that they share.

They are plugins like any other, so they may import only the public modules and each other.
"""
