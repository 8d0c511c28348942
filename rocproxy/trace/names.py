"""The readable names of symbols."""

from contextlib import suppress

import pycxxfilt


def demangle(symbol: str) -> str:
    """Return a symbol's C++ name, or the symbol if it has none."""
    with suppress(ValueError):
        if symbol.startswith("_Z"):
            return pycxxfilt.demangle(symbol) or symbol
    return symbol
