"""Traces that a command imports for its own use, and deletes as it ends."""

from contextlib import suppress
from pathlib import Path
from typing import Protocol

from rocproxy.trace.files import store

PREFIX = "rocproxy-import-"
_OF_A_TRACE = ("manifest.json", "launches", "packets", store.PENDING)


class _Stored(Protocol):
    path: Path
    command: list[str]


def may_be_source(path: Path) -> bool:
    """Say whether a path exists, and is neither a trace, a part of one, nor a folder of them."""
    with suppress(OSError):  # Opening it as a trace will give the cause.
        if not path.exists() or any(map(store.is_trace, path.parents[:2])):
            return False
        return not path.is_dir() or not any(
            child.name in _OF_A_TRACE or store.is_trace(child) for child in path.iterdir()
        )
    return False


def known_as(trace: _Stored) -> Path:
    """Return the path to show for a trace: its folder, or the source of a temporary one."""
    if trace.path.parent.name.startswith(PREFIX):
        return Path(trace.command[-1]).absolute()
    return trace.path
