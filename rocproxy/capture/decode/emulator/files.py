"""Reads the files that hooks/sim/gpu/kernel_log.h describes. They lie beside the spools."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocproxy.trace.tables.counters import CLASS_COLUMNS
from rocproxy.trace.tables.peer_accesses import ACCESSES

SEGMENT_RECORDS = 2048
OF_A_PEER = -1  # in `peers`
OWNER_GPU_BITS = 8
_HEAD = ("ring", "queue_id", "index", "peers")
TOTALS = ("waves", *CLASS_COLUMNS, "bytes_read", "bytes_written", "waits", "peer_waits")
NO_RECORDS = np.empty(0, [(name, "i8") for name in (*_HEAD, *TOTALS)])
_PEER_WORDS = (*_HEAD, "own", "owner", *ACCESSES)
PEER_LAYOUT = np.dtype(
    {"names": _PEER_WORDS, "formats": ["i8"] * len(_PEER_WORDS), "itemsize": NO_RECORDS.itemsize}
)


class KernelLog:
    """The files of the process that writes `spool`. There are none until it has run a kernel."""

    def __init__(self, spool: Path) -> None:
        self._spool = spool
        self._stem: str | None = None

    def records(self, start: int) -> tuple[NDArray[np.void], int]:
        """Return the records from number `start` on, and the number of the one after them."""
        found = [NO_RECORDS]
        for number, path in self._segments():
            first = number * SEGMENT_RECORDS
            if first + SEGMENT_RECORDS <= start:
                continue
            start = max(start, first)
            offset = (start - first) * NO_RECORDS.itemsize
            # A read copies bytes in any order, so only a second one is sure to find them whole.
            rings = np.fromfile(path, NO_RECORDS.dtype, offset=offset)["ring"]
            count = int(np.append(rings, 0).argmin())
            found.append(np.fromfile(path, NO_RECORDS.dtype, count, offset=offset))
            start += count
            if start < first + SEGMENT_RECORDS:
                break
        records = np.concatenate(found)
        # The records of peers wait for that of their dispatch.
        whole = int(np.flatnonzero(records["peers"] != OF_A_PEER).max(initial=-1)) + 1
        return records[:whole], start - (len(records) - whole)

    def running(self) -> list[dict[str, Any]]:
        """Return the dispatches that have run for a while, or have faulted."""
        if self._find_stem():
            with suppress(OSError, ValueError):
                lines = self._spool.with_name(f"{self._stem}.running").read_bytes().splitlines()
                return [json.loads(line) for line in lines]
        return []

    def discard_before(self, record: int) -> None:
        """Delete the segments that end before this record."""
        for number, path in self._segments():
            if (number + 1) * SEGMENT_RECORDS <= record:
                path.unlink(missing_ok=True)

    def discard(self) -> None:
        """Delete all the files. The process has ended."""
        for path in self._spool.parent.glob(f"{self._stem}.*") if self._find_stem() else ():
            path.unlink(missing_ok=True)

    def _segments(self) -> list[tuple[int, Path]]:
        paths = self._spool.parent.glob(f"{self._stem}.*.counts") if self._find_stem() else ()
        return sorted((int(path.name.split(".")[1]), path) for path in paths)

    def _find_stem(self) -> bool:
        """Find the files that came right after the spool. Any later spool is of a later exec."""
        if self._stem is None:
            pid, _, opened = self._spool.stem.partition("-")
            later = [
                (int(time), path.suffix != ".spool")
                for path in self._spool.parent.glob(f"{pid}-*")
                if path.suffix in (".spool", ".counts", ".running")
                and (time := path.name.partition(".")[0].partition("-")[2]).isdecimal()
                and int(time) > int(opened)
            ]
            if later and min(later)[1]:
                self._stem = f"{pid}-{min(later)[0]}"
        return self._stem is not None
