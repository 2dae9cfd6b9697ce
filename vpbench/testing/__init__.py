"""Public: helpers for testing a plugin.

`check_plugin` runs a plugin in a small protocol. The other functions build the arguments of its
methods, for unit tests. This package may import `pipeline` and all below it.
"""

from typing import TYPE_CHECKING

from vpbench.lazy import lazy_getattr

if TYPE_CHECKING:
    from vpbench.testing.clips import demo_clips, make_clip, make_training
    from vpbench.testing.contract import check_plugin
else:
    __getattr__ = lazy_getattr(__name__, __file__)

__all__ = ["check_plugin", "demo_clips", "make_clip", "make_training"]
