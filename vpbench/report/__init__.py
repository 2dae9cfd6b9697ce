"""Shows finished runs: `Results`, its tables and its page. It loads no plugin and no model.

It may import `ranking`, `run_folder` and all below them, but not `pipeline`.
"""
