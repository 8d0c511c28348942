"""What every format's writer is given, and what it has to own up to."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from rocproxy.text import plural
from rocproxy.trace import Trace

_Rows = TypeVar("_Rows", bound=Sized)

_BATCH_ROWS = 1 << 16
_NOUNS = {
    "packets": ("packet",),
    "queues": ("queue",),
    "kernels": ("loaded kernel",),
    "copies": ("copy", "copies"),
    "changes": ("change by a plugin", "changes by plugins"),
    "ranges": ("range",),
    "stacks": ("stack frame",),
    "shmem": ("rocSHMEM command",),
    "processes": ("process", "processes"),
    "dispatches": ("dispatch", "dispatches"),
    "dependencies": ("dependency", "dependencies"),
    "backward_dependencies": ("arrow back in time", "arrows back in time"),
    "other_packets": ("barrier or other packet", "barriers or other packets"),
    "open_ranges": ("range that never ended", "ranges that never ended"),
    "copy_sizes": ("size of a copy", "sizes of copies"),
}


@dataclass(frozen=True)
class Export:
    """What an export wrote."""

    format: str
    path: Path
    files: list[str]
    bytes: int
    simulated: bool
    timed: bool
    complete: bool
    written: dict[str, int]
    left_out: dict[str, int]  # what the trace has, and the format cannot hold
    notes: list[str]  # sentences, each led by a label and a colon


class ExportTask:
    """One export under way. `scratch` is a folder beside the output, removed at the end."""

    def __init__(
        self, trace: Trace, to: str, scratch: Path, on_progress: Callable[[float], None]
    ) -> None:
        self.trace, self.scratch = trace, scratch
        self.written: Counter[str] = Counter()
        self.left_out: Counter[str] = Counter()
        self.notes = list(_caveats(trace))
        self._format, self._on_progress = to, on_progress
        self._done, self._total = 0, 1

    def expect(self, *tables: str) -> None:
        """Name the tables that `batches` will be asked for, once for each pass."""
        self._total = max(sum(map(self.trace.count, tables)), 1)

    def batches(self, table: str, columns: Sequence[str] | None = None) -> Iterator[pd.DataFrame]:
        """Yield a table in the order of `Trace.scan`. A batch has rows, all of one process."""
        return self.in_batches(self.trace.scan(table, columns))

    def in_batches(self, frames: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        """Yield the frames of a scan in pieces of bounded length."""
        return self.tracked(
            frame.iloc[first : first + _BATCH_ROWS]
            for frame in frames
            for first in range(0, len(frame), _BATCH_ROWS)
        )

    def tracked(self, pieces: Iterable[_Rows]) -> Iterator[_Rows]:
        """Yield pieces of the expected tables, and report the progress."""
        for piece in pieces:
            yield piece
            self._done += len(piece)
            self._on_progress(min(self._done / self._total, 1))

    def leave_out(self, *tables: str) -> None:
        """Count whole tables that the format has no place for."""
        self.left_out.update({table: self.trace.count(table) for table in tables})

    def report(self) -> dict[str, Any]:
        """Return what is known so far, as `Export` and the output itself tell it."""
        return {
            "format": self._format,
            "simulated": self.trace.simulated,
            "timed": self.trace.timed,
            "complete": self.trace.complete,
            "written": dict(+self.written),
            "left_out": dict(+self.left_out),
            "notes": self.notes,
        }


def _caveats(trace: Trace) -> Iterator[str]:
    if trace.simulated:
        yield "Simulated GPU: kernels computed nothing, and times mean nothing."
    if origin := trace.provenance:
        yield f"Imported: {origin.caveat} {origin.lacking}"
        yield from (f"Source: {note}" for note in origin.notes)
    yield from (f"Incomplete: {problem.message}" for problem in trace.problems)


def counted(counts: Mapping[str, int]) -> str:
    """Return `Export.written` or `Export.left_out` as "3 packets, 1 copy"."""
    return ", ".join(plural(count, *_NOUNS[key]) for key, count in counts.items() if count)
