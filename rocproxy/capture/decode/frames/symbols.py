"""Finds the function, file and line of an address in one of the program's object files."""

import os
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

from rocproxy.capture.spool.events import Event
from rocproxy.trace.names import demangle
from rocproxy.trace.sites.roles import Source

_DEBUG_FILES = Path("/usr/lib/debug/.build-id")


@dataclass(frozen=True)
class ObjectFile:
    """An executable or a library, as it was when the program ran it."""

    path: str
    build_id: str
    size: int
    modified_ns: int
    start: int

    @classmethod
    def of(cls, event: Event) -> Self:
        """Return the file of a HostObject event."""
        build_id = event["build_id"][: event["build_id_bytes"]].hex()
        path = event.text.removesuffix(" (deleted)")
        return cls(path, build_id, event["bytes"], event["modified_ns"], event["start"])

    def sources(self, offset: int) -> list[Source]:
        """Return the function at `offset`, then each one that it is inlined into."""
        return sources_at(_symbols(self), offset - self.start) or [Source()]


def sources_at(symbols: Any, offset: int) -> list[Source]:
    """Return the same from the `symbolic` cache of any object, or nothing if that is None."""
    inside = symbols is not None and 0 <= offset < 1 << 32
    return [
        Source(
            demangle(found.symbol) or None,
            found.full_path and os.path.normpath(found.full_path),
            found.line or None,
        )
        for found in (symbols.lookup(offset) if inside else ())
    ]


@lru_cache(maxsize=64)  # the processes of a job run the same files
def _symbols(file: ObjectFile) -> Any:
    """Return a file's symbols; None if it is unreadable, or no longer the one that ran."""
    # Here, so that a run without stacks does not pay for the import.
    from symbolic.debuginfo import Archive
    from symbolic.exceptions import SymbolicError

    separate = _DEBUG_FILES / file.build_id[:2] / f"{file.build_id[2:]}.debug"
    for path in filter(os.path.isfile, (separate, Path(file.path))):
        with suppress(OSError, SymbolicError):
            for found in Archive.open(os.fsencode(path)).iter_objects():
                symbols = found.make_symcache()
                status = path.stat()
                untouched = (status.st_size, status.st_mtime_ns) == (file.size, file.modified_ns)
                if found.code_id == file.build_id if file.build_id else untouched:
                    return symbols
    return None
