"""The built-in utility metrics, one module for each.

They are plugins, so they import only the public modules.
"""
