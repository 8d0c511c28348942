"""Defers imports, because pandas takes longer to load than many programs take to run."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any


def on_first_use(namespace: dict[str, Any], homes: Mapping[str, str]) -> Callable[[str], object]:
    """Return a `__getattr__` for a package, given its globals and the submodule of each name."""
    package = namespace["__name__"]

    def load(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        # Kept, because programs ask for `rocproxy.range` in their inner loops.
        namespace[name] = getattr(import_module(f"{package}.{homes[name]}"), name)
        return namespace[name]

    return load
