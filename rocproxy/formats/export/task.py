"""The input of an exporter, and the counts of what it wrote and left out."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from rocproxy.text import plural
from rocproxy.trace import Trace
from rocproxy.trace.tables import TABLES

_Rows = TypeVar("_Rows", bound=Sized)

_BATCH_ROWS = 1 << 16
# Formats use these tables to describe the others' rows, so they never count as left out.
_DESCRIPTIVE_TABLES = ("processes", "queues", "kernels")
_NOUNS: dict[str, tuple[str, ...]] = {
    # Three tables that an export's report calls by other words.
    "kernels": ("loaded kernel",),
    "changes": ("change by a plugin", "changes by plugins"),
    "shmem": ("rocSHMEM command",),
    # What it counts besides whole tables.
    "dispatches": ("dispatch", "dispatches"),
    "dependencies": ("dependency", "dependencies"),
    "backward_dependencies": ("arrow back in time", "arrows back in time"),
    "other_packets": ("barrier or other packet", "barriers or other packets"),
    "open_ranges": ("range that never ended", "ranges that never ended"),
    "copy_sizes": ("size of a copy", "sizes of copies"),
    "transfer_sizes": ("size of a copy or fill kernel", "sizes of copy or fill kernels"),
    "open_calls": ("HIP call that has no end", "HIP calls that have no end"),
    "call_arguments": ("HIP call's arguments and result", "HIP calls' arguments and results"),
    "repeated_polls": ("repeat of a poll", "repeats of polls"),
    "allocations": ("allocation or free", "allocations and frees"),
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
        """Name the tables that will be read, once for each pass, so that progress can be told."""
        self._total = max(sum(map(self.trace.count, tables)), 1)

    def batches(self, table: str, columns: Sequence[str] | None = None) -> Iterator[pd.DataFrame]:
        """Yield a table in the order of `Trace.scan`. Each batch has some rows of one process."""
        return self.in_batches(self.trace.scan_stored(table, columns))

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

    def leave_out_all_but(self, *written: str) -> None:
        """Count the rows of every table that the format does not write."""
        self.left_out.update({table: self.trace.count(table) for table in other_tables(written)})

    def timing_advice(self, gain: str) -> str:
        """Return a sentence to append to a note on missing GPU times, if --timing would help."""
        if self.trace.timed or self.trace.imported:
            return ""
        return f" Record with --timing for {gain}."

    def report(self) -> dict[str, Any]:
        """Return the fields of `Export` that are known so far. The output carries them too."""
        return {
            "format": self._format,
            "simulated": self.trace.simulated,
            "timed": self.trace.timed,
            "complete": self.trace.complete,
            "written": dict(+self.written),
            "left_out": dict(+self.left_out),
            "notes": self.notes,
        }


def other_tables(written: Container[str]) -> list[str]:
    """Return the tables that a format leaves out if it writes these, the last of TABLES first."""
    return [
        table
        for table in reversed(TABLES)
        if table not in written and table not in _DESCRIPTIVE_TABLES
    ]


def _caveats(trace: Trace) -> Iterator[str]:
    if trace.simulated:
        yield f"Simulated GPU: {trace.simulation_caveat}"
    if origin := trace.provenance:
        yield f"Imported: {origin.caveat} {origin.lacking}"
        yield from (f"Source: {note}" for note in origin.notes)
    yield from (f"Incomplete: {problem.message}" for problem in trace.problems)


def counted(counts: Mapping[str, int]) -> str:
    """Return `Export.written` or `Export.left_out` as "3 packets, 1 copy"."""
    nouns = {name: (table.noun, table.plural) for name, table in TABLES.items()} | _NOUNS
    return ", ".join(plural(count, *nouns[key]) for key, count in counts.items() if count)
