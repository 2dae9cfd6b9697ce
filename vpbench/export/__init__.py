"""Writes a finished run into its folder, from the outputs of its tasks.

Of the packages that deal with results, only this one may import `pipeline`.
"""
