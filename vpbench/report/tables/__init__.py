"""The leaderboard and the other tables, for the terminal, CSV, Markdown and LaTeX.

It may import `ranking`, `run_folder` and all below them.
"""
