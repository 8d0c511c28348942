"""A trace on disk, and in pandas."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rocproxy.trace.problems import Problem
    from rocproxy.trace.reader import Trace, load

__all__ = ["Problem", "Trace", "load"]

# Imported on first use: the launcher needs `store` before the program starts, and pandas is slow.
_HOMES = {"Problem": "problems", "Trace": "reader", "load": "reader"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
