"""The readable names of symbols."""

from contextlib import suppress

import pycxxfilt

from rocproxy.trace.schema import TRANSFERS

_RUNTIME_PREFIX = "__amd_rocclr_"


def demangle(symbol: str) -> str:
    """Return a symbol's C++ name, or the symbol if it has none."""
    with suppress(ValueError):
        if symbol.startswith("_Z"):
            return pycxxfilt.demangle(symbol) or symbol
    return symbol


def comparable(name: str) -> str:
    """Return a symbol or a C++ name in one spelling, whichever demangler wrote it."""
    return demangle(name).replace("> >", ">>").replace("> >", ">>")


def origin_of(symbol: str) -> str:
    """Say whether a kernel is the `user`'s, or one of the `runtime`'s own."""
    return "runtime" if symbol.startswith(_RUNTIME_PREFIX) else "user"


def transfer_of(symbol: str) -> str | None:
    """Say whether a kernel is one with which HIP copies or fills memory."""
    return next((verb for verb in TRANSFERS if symbol.startswith(_RUNTIME_PREFIX + verb)), None)
