"""The readable names of symbols."""

import re
from contextlib import suppress

import pycxxfilt

from rocproxy.trace.tables.packets import TRANSFERS

_RUNTIME_PREFIX = "__amd_rocclr_"
_RCCL_KERNEL = re.compile(r"(_Z\d+)?(nccl(Dev|Sym)?Kernel|mscclKernel|rccl_main_kernel)")
_SPACE_BETWEEN_BRACKETS = re.compile(r"(?<=>) (?=>)")
_ADDRESS_IN_PARENTHESES = re.compile(r"&\(([^()]+(?:\([^()]*\))?)\)")  # &(f(int)) for &f(int)


def demangle(symbol: str) -> str:
    """Return a symbol's C++ name, or the symbol if it has none."""
    with suppress(ValueError):
        if symbol.startswith("_Z"):
            return pycxxfilt.demangle(symbol) or symbol
    return symbol


def comparable(name: str) -> str:
    """Return a symbol or a C++ name in one spelling, whichever demangler wrote it."""
    return _ADDRESS_IN_PARENTHESES.sub(r"&\1", _SPACE_BETWEEN_BRACKETS.sub("", demangle(name)))


def origin_of(symbol: str) -> str:
    """Say whether a kernel is the `user`'s, or one of the `runtime`'s own."""
    return "runtime" if symbol.startswith(_RUNTIME_PREFIX) else "user"


def is_rccl_kernel(symbol: str) -> bool:
    """Say whether a kernel is one with which RCCL communicates."""
    return bool(_RCCL_KERNEL.match(symbol))


def transfer_of(symbol: str) -> str | None:
    """Say whether a kernel is one with which HIP copies or fills memory."""
    return next((verb for verb in TRANSFERS if symbol.startswith(_RUNTIME_PREFIX + verb)), None)
