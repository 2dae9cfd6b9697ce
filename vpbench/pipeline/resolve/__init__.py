"""Finds the data and the plugins that a protocol names, and checks them before any work.

It may import `pipeline.tasks`. It never imports a plugin: workers do that.
"""
