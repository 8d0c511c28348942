"""A trace on disk, and in pandas."""

from typing import TYPE_CHECKING

from rocproxy.lazy import on_first_use

__all__ = ["Problem", "Trace", "load"]

# Imported on first use: the launcher needs `store` before the program starts, and pandas is slow.
_HOMES = {"Problem": "problems", "Trace": "reader", "load": "reader"}

if TYPE_CHECKING:
    from rocproxy.trace.problems import Problem
    from rocproxy.trace.reader import Trace, load
else:
    __getattr__ = on_first_use(globals(), _HOMES)
