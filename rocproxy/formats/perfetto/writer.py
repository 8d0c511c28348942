"""Lays a trace out for Perfetto: which rows become which tracks, slices, counters and arrows."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rocproxy.analysis.statistics import Integers
from rocproxy.formats.export.columns import blocks, distinct, integers, records, spans
from rocproxy.formats.export.task import ExportTask, counted
from rocproxy.formats.perfetto import protobuf as pb
from rocproxy.formats.perfetto.arrows import Arrows
from rocproxy.formats.perfetto.events import BYTES, COUNT, Events, flows
from rocproxy.formats.perfetto.protobuf import Fields
from rocproxy.text import clip, plural
from rocproxy.trace.clocks import clock_offsets
from rocproxy.trace.compute.arrays import Mask
from rocproxy.trace.tables.packets import SHAPE
from rocproxy.trace.tables.schema import DEP_SIGNALS, NEVER

NOTES_TRACK = "rocproxy: about this trace"

# A browser has about 2 GB for a trace, which grows up to four times as it loads.
_BROWSER_BYTES = 500 << 20
_SPARE_PIDS = 1 << 23  # above any that Linux gives

_WORK = ["process", "time", "start", "end", "tid"]
_SIGNALS = ["completion_signal", *DEP_SIGNALS]
_CONTEXT = ["range", "api", "site"]
# Arguments that many rows share, and those of a single row.
_PACKET_SHARED = ["kind", "barrier", "acquire", "release", "origin", "lds", "scratch", *_CONTEXT]
_PACKET_OWN = ["index", *_SIGNALS, "wait_value"]
_COPY_ARGUMENTS = ["index", "bytes", "source_gpu", "destination_gpu", "source", "destination"]
_SHMEM_ARGUMENTS = ["pe", "peer", "bytes", "count", "op", "datatype", "root", "seq", "range"]


def write(task: ExportTask, path: Path) -> None:
    """Write the file `path`."""
    task.expect("packets", "copies", "packets", "copies", "ranges", "shmem")
    task.leave_out("changes", "stacks")
    with path.open("wb") as file, TemporaryFile(dir=task.scratch) as spill:
        events = Events(file)
        layout = _Layout(task, events, Arrows(task, spill))
        layout.write_packets()
        layout.write_copies()
        layout.write_ranges()
        layout.write_shmem()
        task.notes += _notes(task, layout.untimed, file.tell())
        lost = [f"Left out: {counted(task.left_out)}."] if task.left_out.total() else []
        events.notes(NOTES_TRACK, task.notes + lost)


class _Layout:
    """Writes each table's rows onto their tracks."""

    def __init__(self, task: ExportTask, events: Events, arrows: Arrows) -> None:
        self._task, self._events, self._arrows = task, events, arrows
        self.untimed = 0
        self._processes = _processes(task)
        self._queues = _queue_names(task)
        self._totals: Counter[tuple[int, str]] = Counter()
        self._shows_submits = "submit_times" not in task.trace.lacks

    def write_packets(self) -> None:
        shared = ["kernel", *SHAPE, *_PACKET_SHARED]
        for first, rows in self._batches(
            "packets", [*_WORK, "queue", "depth", *shared, *_PACKET_OWN]
        ):
            kinds, picks = distinct(rows[shared])
            names = kinds["kernel"].astype(object).fillna(kinds["kind"].astype(object))
            common = self._fields(names, "packet", _shapes(kinds) | _columns(kinds, _PACKET_SHARED))
            own = self._events.arguments(_columns(rows, _PACKET_OWN))
            arrows = self._arrows.of_rows("packets", first, len(rows))
            queues = integers(rows["queue"])
            tracks = {q: self._queues.get(q, f"Queue {q}") for q in pd.unique(queues).tolist()}
            self._write_work(rows, queues, tracks, [common.take(picks), *own], arrows)
            self._write_depths(rows, queues, tracks)

    def write_copies(self) -> None:
        shown = [*_COPY_ARGUMENTS, *_SIGNALS, *_CONTEXT]
        for first, rows in self._batches("copies", [*_WORK, "direction", *shown]):
            names = rows["direction"].cat.rename_categories(lambda name: name.replace("_", " "))
            names = names.cat.add_categories("unknown direction").fillna("unknown direction")
            fields = self._fields(names, "copy", _columns(rows, shown))
            tracks = {code: f"Copies, {name}" for code, name in enumerate(names.cat.categories)}
            arrows = self._arrows.of_rows("copies", first, len(rows))
            self._write_work(rows, integers(names.cat.codes), tracks, [fields], arrows)
            self._write_total("Copies, bytes so far", rows)

    def write_ranges(self) -> None:
        columns = ["process", "kind", "name", "path", "depth", "tid", "start", "end"]
        for _, rows in self._batches("ranges", columns):
            fields = self._fields(rows["name"], "range", _columns(rows, ["path"]))
            starts = integers(rows["start"])
            ends = np.maximum(integers(rows["end"], NEVER), starts)
            # A range gets its row after those inside it. Lanes by depth do not mind that.
            for (tid, kind, depth), at in _groups(rows, "tid", "kind", "depth"):
                if kind == "mark":
                    self._events.instants(f"{_thread(tid)} marks", starts[at], fields.take(at))
                else:
                    track = f"{_thread(tid)} {'ranges' if kind == 'push' else 'start/stop ranges'}"
                    self._events.slices(track, starts[at], ends[at], fields.take(at), b"", depth)

    def write_shmem(self) -> None:
        columns = [*_WORK, "source", "command", "api", "queue", *_SHMEM_ARGUMENTS]
        for _, rows in self._batches("shmem", columns):
            names = rows["api"].astype(object).fillna(rows["command"].astype(object))
            delay = (rows["start"] - rows["time"]).where(rows["source"] == "device")
            more = {"ring": rows["queue"], "submit_delay_ns": delay}
            fields = self._fields(names, "rocshmem", _columns(rows, _SHMEM_ARGUMENTS) | more)
            starts, ends, ended = spans(rows, start="time")
            for (source, tid, has_end), at in _groups(
                rows.assign(ended=ended), "source", "tid", "ended"
            ):
                track = (
                    f"{_thread(tid)} rocSHMEM calls" if source == "host" else "rocSHMEM commands"
                )
                if has_end:
                    self._events.slices(track, starts[at], ends[at], fields.take(at), b"", 0)
                else:
                    self._events.instants(f"{track} (no end)", starts[at], fields.take(at))
            self._write_total("rocSHMEM, bytes so far", rows)

    def _batches(self, table: str, columns: list[str]) -> Iterator[tuple[int, pd.DataFrame]]:
        """Yield each batch and the position of its first row, and direct events to its process."""
        for rows in self._task.batches(table, columns):
            process = int(rows["process"].iloc[0])
            unlisted = (_SPARE_PIDS + process, f"{_mark(self._task)}process {process}", 0)
            self._events.begin_batch(process, *self._processes.get(process, unlisted))
            yield self._task.written[table], rows
            self._task.written[table] += len(rows)

    def _fields(
        self, names: "pd.Series[Any]", category: str, arguments: Mapping[str, "pd.Series[Any]"]
    ) -> Fields:
        return pb.joined(self._events.named(names, category), *self._events.arguments(arguments))

    def _write_work(
        self,
        rows: pd.DataFrame,
        keys: Integers,
        tracks: Mapping[int, str],
        fields: list[Fields],
        arrows: tuple[Fields, Fields],
    ) -> None:
        """Write packets or copies: a slice where the GPU's times are known, else an instant."""
        starts, ends, timed = spans(rows)
        self.untimed += int((~timed).sum())
        if timed.any() and self._shows_submits:
            fields = [*fields, self._write_submits(rows, starts, timed)]
        joined, (usual, early) = pb.joined(*fields), arrows
        is_early = pc.binary_length(early).to_numpy() > 0
        for key, at in _positions(2 * keys + timed):
            track, ours = tracks[key // 2], (joined.take(at), usual.take(at))
            if key % 2:
                self._events.slices(track, starts[at], ends[at], *ours, level=0)
            else:
                self._events.instants(f"{track}, as submitted", starts[at], *ours)
            if len(at := at[is_early[at]]):
                name = self._events.all_named("wait ends", "wait")
                self._events.instants(f"{track}, ends of waits", ends[at], name, early.take(at))

    def _write_submits(self, rows: pd.DataFrame, starts: Integers, timed: Mask) -> Fields:
        """Mark on its thread when each row was sent. Return the ends of the arrows from there."""
        times = integers(rows["time"])
        ids, tied = self._arrows.new_ids(len(rows)), timed & (times <= starts)
        name = self._events.all_named("submit", "submit")
        starting = flows(ids[tied], np.zeros(tied.sum(), bool), tied.astype(np.int64))
        for tid, at in _positions(integers(rows["tid"])):
            self._events.instants(f"{_thread(tid)} submits", times[at], name, starting.take(at))
        return flows(ids[tied], np.ones(tied.sum(), bool), tied.astype(np.int64))

    def _write_depths(
        self, rows: pd.DataFrame, queues: Integers, tracks: Mapping[int, str]
    ) -> None:
        depths, times = integers(rows["depth"], -1), integers(rows["time"])
        for queue, at in _positions(queues):
            at = at[depths[at] >= 0]
            if len(at := at[np.diff(depths[at], prepend=-1) != 0]):
                self._events.counts(f"{tracks[queue]}, depth", COUNT, times[at], depths[at])

    def _write_total(self, track: str, rows: pd.DataFrame) -> None:
        sized = rows.loc[rows["bytes"].notna(), ["time", "bytes"]].sort_values(
            "time", kind="stable"
        )
        if len(sized):
            key = (int(rows["process"].iloc[0]), track)
            totals = self._totals[key] + np.cumsum(integers(sized["bytes"]))
            self._totals[key] = int(totals[-1])
            self._events.counts(track, BYTES, integers(sized["time"]), totals)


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
        name = f"{_mark(task)}{rank}{program}" + f" ({' '.join(place)})" * bool(place)
        pid = row["pid"] if has_pid else _SPARE_PIDS + row["process"]
        found[row["process"]] = (pid, name, int(offsets[row["process"]]))
    return found


def _mark(task: ExportTask) -> str:
    return "[SIMULATED] " * task.trace.simulated + "[INCOMPLETE] " * (not task.trace.complete)


def _queue_names(task: ExportTask) -> dict[int, str]:
    gpu = "simulated GPU" if task.trace.simulated else "GPU"
    placed = task.trace.queues[["queue", "gpu"]].dropna().itertuples(index=False)
    return {queue: f"Queue {queue} on {gpu} {number}" for queue, number in placed}


def _thread(tid: Any) -> str:
    return f"Thread {int(tid)}" if pd.notna(tid) and tid else "Unknown thread"


def _columns(rows: pd.DataFrame, names: list[str]) -> dict[str, "pd.Series[Any]"]:
    return {name: rows[name] for name in names}


def _shapes(packets: pd.DataFrame) -> dict[str, "pd.Series[Any]"]:
    """Return the sizes of dispatches as "1024 x 1 x 1", each named for what it counts."""
    sizes = {
        "grid_work_items": [packets[f"grid_{axis}"] for axis in "xyz"],
        "grid_blocks": [blocks(packets, axis) for axis in "xyz"],
        "block_work_items": [packets[f"workgroup_{axis}"] for axis in "xyz"],
    }
    return {
        name: pc.binary_join_element_wise(
            *(pa.array(one).cast(pa.string()) for one in axes), " x "
        ).to_pandas()
        for name, axes in sizes.items()
    }


def _positions(keys: Integers) -> Iterator[tuple[int, Integers]]:
    """Yield each key, and where it occurs."""
    order = np.argsort(keys, kind="stable")
    for at in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
        yield int(keys[at[0]]), at


def _groups(rows: pd.DataFrame, *columns: str) -> Iterator[tuple[Any, Integers]]:
    """Yield each combination of values in `columns`, and where it occurs."""
    kinds, picks = distinct(rows[list(columns)])
    for kind, (_, at) in zip(kinds.itertuples(index=False), _positions(picks), strict=True):
        yield kind, at


def _notes(task: ExportTask, untimed: int, size: int) -> Iterator[str]:
    if untimed:
        advice = (
            "" if task.trace.timed or task.trace.imported else " Record with --timing for slices."
        )
        yield (
            f"No GPU times: for {plural(untimed, 'packet or copy', 'packets and copies')}. Each is "
            f"an instant at the time of its submission.{advice}"
        )
    if size > _BROWSER_BYTES:
        yield (
            "Large file: a browser may fail to open it. Export less with --ranks or --window, or "
            "load it with Perfetto's trace_processor --httpd."
        )
