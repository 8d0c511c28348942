"""Finds the source line of an address in a kernel, in the shim's copy of its code object."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from rocproxy.capture.decode.frames.symbols import sources_at
from rocproxy.trace.files.kernel_states import SourceLine
from rocproxy.trace.sites.installed import is_installed
from rocproxy.trace.sites.roles import Source

# HIP's and clang's headers, wherever they are installed, and those that are built into hiprtc.
_TOOLCHAIN = re.compile(r"/include/(hip|CL)/|/lib/clang/|(^|/)(hiprtc_runtime|opencl-c[\w-]*)\.h$")
_ROCSHMEM = re.compile(r"(?:^|[: ])(rocshmem_\w+)(?:[(<]|$)")


def locate(
    folder: Path, copies: Sequence[str], addresses: Sequence[int]
) -> tuple[SourceLine | None, str | None]:
    """Return the innermost line of the user's own code, and the rocSHMEM function that it calls.

    `copies` are the process's CODE_COPY facts, and `addresses` a call stack from the innermost.
    """
    frames = [one for address in addresses for one in _sources(folder, copies, address)]
    # The outermost frame is the kernel, whatever its name.
    for depth in reversed(range(len(frames) - 1)):
        if api := _ROCSHMEM.search(frames[depth].function or ""):
            return _own_line(frames[depth + 1 :]), api[1]
    return _own_line(frames), None


def _own_line(frames: Sequence[Source]) -> SourceLine | None:
    """Return the innermost line of the user's own code, or else of the nearest thing to it."""
    lines = [SourceLine(one.file, one.line, one.function) for one in frames if one.file]
    outside = [one for one in lines if not _TOOLCHAIN.search(one.file)]
    own = [one for one in outside if not is_installed(one.file)]
    return next(iter(own or outside or lines), None)


def _sources(folder: Path, copies: Sequence[str], address: int) -> list[Source]:
    for fact in reversed(copies):
        base, size, name = fact.split(" ")
        if 0 <= address - int(base) < int(size):
            symbols = _symbols(folder / name) if name else None
            return sources_at(symbols, address - int(base))
    return []


@lru_cache(maxsize=8)
def _symbols(path: Path) -> Any:
    # Here, so that a run without a fault or a long kernel does not pay for the import.
    from symbolic.debuginfo import Archive
    from symbolic.exceptions import SymbolicError

    with suppress(OSError, SymbolicError):
        for found in Archive.open(os.fsencode(path)).iter_objects():
            return found.make_symcache()
    return None
