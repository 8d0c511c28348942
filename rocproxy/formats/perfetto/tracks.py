"""What the tracks of all tables share: their processes, events' fields and counters of bytes."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from rocproxy.analysis.statistics import Integers, integers
from rocproxy.formats.export.columns import distinct, records
from rocproxy.formats.export.task import ExportTask
from rocproxy.formats.perfetto import protobuf as pb
from rocproxy.formats.perfetto.events import BYTES, Events
from rocproxy.formats.perfetto.protobuf import Fields
from rocproxy.text import clip
from rocproxy.trace.clocks import clock_offsets

_SPARE_PIDS = 1 << 23  # above any that Linux gives


class Tracks:
    """Reads a table in batches, and directs `events` to the process of each batch."""

    def __init__(self, task: ExportTask, events: Events) -> None:
        self._task, self.events = task, events
        self._processes = _processes(task)
        self._totals: Counter[tuple[int, str]] = Counter()

    def batches(self, table: str, columns: list[str]) -> Iterator[tuple[int, pd.DataFrame]]:
        """Yield each batch and the position of its first row, and direct events to its process."""
        for rows in self._task.batches(table, columns):
            self.begin_batch(int(rows["process"].iloc[0]))
            yield self._task.written[table], rows
            self._task.written[table] += len(rows)

    def begin_batch(self, process: int) -> None:
        """Direct events to a process."""
        unlisted = (_SPARE_PIDS + process, f"{_mark(self._task)}process {process}", 0)
        self.events.begin_batch(process, *self._processes.get(process, unlisted))

    def fields(
        self, names: "pd.Series[Any]", category: str, arguments: Mapping[str, "pd.Series[Any]"]
    ) -> Fields:
        """Return the fields that give events their names and arguments."""
        return pb.joined(self.events.named(names, category), *self.events.arguments(arguments))

    def write_total(self, track: str, rows: pd.DataFrame) -> None:
        """Add the rows' bytes to a counter of their process."""
        sized = rows.loc[rows["bytes"].notna(), ["time", "bytes"]].sort_values(
            "time", kind="stable"
        )
        if len(sized):
            key = (int(rows["process"].iloc[0]), track)
            totals = self._totals[key] + np.cumsum(integers(sized["bytes"]))
            self._totals[key] = int(totals[-1])
            self.events.counts(track, BYTES, integers(sized["time"]), totals)


def thread_name(tid: Any) -> str:
    """Return what the names of a thread's tracks start with."""
    return f"Thread {int(tid)}" if pd.notna(tid) and tid else "Unknown thread"


def columns_of(rows: pd.DataFrame, names: list[str]) -> dict[str, "pd.Series[Any]"]:
    """Return some columns, as the arguments of events."""
    return {name: rows[name] for name in names}


def positions(keys: Integers) -> Iterator[tuple[int, Integers]]:
    """Yield each key, and where it occurs."""
    order = np.argsort(keys, kind="stable")
    for at in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
        yield int(keys[at[0]]), at


def groups(rows: pd.DataFrame, *columns: str) -> Iterator[tuple[Any, Integers]]:
    """Yield each combination of values in `columns`, and where it occurs."""
    kinds, picks = distinct(rows[list(columns)])
    for kind, (_, at) in zip(kinds.itertuples(index=False), positions(picks), strict=True):
        yield kind, at


def _processes(task: ExportTask) -> dict[int, tuple[int, str, int]]:
    """Return each process's pid, name and clock offset. Perfetto would merge two of one pid."""
    processes = task.trace.processes
    offsets = clock_offsets(processes)
    usable = ~processes["pid"].duplicated(keep=False) & processes["pid"].notna()
    found = {}
    for row, has_pid in zip(records(processes), usable, strict=True):
        rank = f"rank {row['rank']}: " if "rank" in row else ""
        place = [
            f"{word} {row[key]}" for word, key in (("pid", "pid"), ("on", "host")) if key in row
        ]
        program = clip(row.get("command", f"process {row['process']}"), 80)
        name = f"{_mark(task)}{rank}{program}"
        if place:
            name += f" ({' '.join(place)})"
        pid = row["pid"] if has_pid else _SPARE_PIDS + row["process"]
        found[row["process"]] = (pid, name, int(offsets[row["process"]]))
    return found


def _mark(task: ExportTask) -> str:
    """Return the warnings that lead the name of every process."""
    simulated = "[SIMULATED] " if task.trace.simulated else ""
    return simulated if task.trace.complete else f"{simulated}[INCOMPLETE] "
