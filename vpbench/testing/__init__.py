"""Public: helpers for testing a plugin.

It runs a small protocol, so it may import `pipeline` and all below it.
"""

from typing import TYPE_CHECKING

from vpbench.lazy import lazy_getattr

if TYPE_CHECKING:
    from vpbench.testing.contract import check_plugin
else:
    __getattr__ = lazy_getattr(__name__, __file__)

__all__ = ["check_plugin"]
