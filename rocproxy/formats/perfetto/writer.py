"""Lays a trace out for Perfetto: which rows become which tracks, slices, counters and arrows."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rocproxy.analysis.statistics import Integers, integers
from rocproxy.formats.export.columns import blocks, distinct, spans
from rocproxy.formats.export.task import ExportTask, counted
from rocproxy.formats.perfetto import counters, shmem, threads
from rocproxy.formats.perfetto import protobuf as pb
from rocproxy.formats.perfetto.answers import Answers
from rocproxy.formats.perfetto.arrows import WORK_TABLES, Arrows
from rocproxy.formats.perfetto.events import COUNT, Events, flows
from rocproxy.formats.perfetto.protobuf import Fields
from rocproxy.formats.perfetto.tracks import Tracks, columns_of, positions, thread_name
from rocproxy.text import plural
from rocproxy.trace.compute.arrays import Mask
from rocproxy.trace.tables.packets import SHAPE
from rocproxy.trace.tables.schema import DEP_SIGNALS

NOTES_TRACK = "rocproxy: about this trace"

# Modules that each write one `TABLE` onto tracks of its own.
_OTHER_TRACKS = [shmem, counters]

# A browser has about 2 GB for a trace, which grows up to four times as it loads.
_BROWSER_BYTES = 500 << 20

_WORK = ["process", "time", "start", "end", "tid"]
_SIGNALS = ["completion_signal", *DEP_SIGNALS]
_CONTEXT = ["range", "api", "stream", "site"]
# Arguments that many rows share, and those of a single row.
_PACKET_SHARED = ["kind", "barrier", "acquire", "release", "origin", "lds", "scratch", *_CONTEXT]
_PACKET_SHARED += ["direction"]
_PACKET_OWN = ["index", "call", "bytes", *_SIGNALS, "wait_value"]
_COPY_ARGUMENTS = ["index", "bytes", "source_gpu", "destination_gpu", "source", "destination"]


def write(task: ExportTask, path: Path) -> None:
    """Write the file `path`."""
    tables = [*WORK_TABLES, *threads.TABLES, *(module.TABLE for module in _OTHER_TRACKS)]
    task.expect(*Arrows.passes(task), *tables)
    task.leave_out_all_but(*tables)
    with (
        path.open("wb") as file,
        TemporaryFile(dir=task.scratch) as for_events,
        TemporaryFile(dir=task.scratch) as for_arrows,
    ):
        events = Events(file, for_events)
        tracks, arrows = Tracks(task, events), Arrows(task, for_arrows)
        answers = Answers(task, tracks)
        threads.ThreadTracks(task, tracks, arrows, answers).write()
        work = _WorkTracks(task, tracks, arrows, answers)
        work.write_packets()
        work.write_copies()
        for module in _OTHER_TRACKS:
            module.write(tracks)
        answers.write()
        task.notes += _notes(task, work.untimed, file.tell())
        lost = [f"Left out: {counted(task.left_out)}."] if task.left_out.total() else []
        events.notes(NOTES_TRACK, task.notes + lost + answers.graph_notes)


class _WorkTracks:
    """Writes packets and copies onto their tracks."""

    def __init__(self, task: ExportTask, tracks: Tracks, arrows: Arrows, answers: Answers) -> None:
        self._tracks, self._events, self._arrows = tracks, tracks.events, arrows
        self._answers = answers
        self.untimed = 0
        self._queues = _queue_names(task)
        self._shows_submits = "submit_times" not in task.trace.lacks
        self._has_stand_ins = "some_submit_times" in task.trace.lacks

    def write_packets(self) -> None:
        shared = ["kernel", *SHAPE, *_PACKET_SHARED]
        for first, rows in self._tracks.batches(
            "packets", [*_WORK, "queue", "depth", *shared, *_PACKET_OWN]
        ):
            kinds, picks = distinct(rows[shared])
            names = kinds["kernel"].astype(object).fillna(kinds["kind"].astype(object))
            common = self._tracks.fields(
                names, "packet", _shapes(kinds) | columns_of(kinds, _PACKET_SHARED)
            )
            own = self._events.arguments(columns_of(rows, _PACKET_OWN))
            own.append(self._arrows.to_work("packets", first, rows))
            arrows = self._arrows.of_rows("packets", first, len(rows))
            queues = integers(rows["queue"])
            track_names = {q: self._queues.get(q, f"Queue {q}") for q in pd.unique(queues).tolist()}
            self._write_work(rows, queues, track_names, [common.take(picks), *own], arrows)
            self._write_depths(rows, queues, track_names)

    def write_copies(self) -> None:
        shown = [*_COPY_ARGUMENTS, "call", *_SIGNALS, *_CONTEXT]
        for first, rows in self._tracks.batches("copies", [*_WORK, "direction", *shown]):
            names = rows["direction"].cat.rename_categories(lambda name: name.replace("_", " "))
            names = names.cat.add_categories("unknown direction").fillna("unknown direction")
            fields = [
                self._tracks.fields(names, "copy", columns_of(rows, shown)),
                self._arrows.to_work("copies", first, rows),
            ]
            track_names = {
                code: f"Copies, {name}" for code, name in enumerate(names.cat.categories)
            }
            arrows = self._arrows.of_rows("copies", first, len(rows))
            self._write_work(rows, integers(names.cat.codes), track_names, fields, arrows)

    def _write_work(
        self,
        rows: pd.DataFrame,
        keys: Integers,
        track_names: Mapping[int, str],
        fields: list[Fields],
        arrows: tuple[Fields, Fields],
    ) -> None:
        """Write packets or copies: a slice where the GPU's times are known, else an instant."""
        starts, ends, timed = spans(rows)
        self._answers.extend_streams(rows, starts, ends)
        self.untimed += int((~timed).sum())
        if timed.any() and self._shows_submits:
            fields = [*fields, self._write_submits(rows, starts, timed)]
        joined, (usual, early) = pb.joined(*fields), arrows
        is_early = pc.binary_length(early).to_numpy() > 0
        # One integer holds both the track and whether the row is timed, to sort only once.
        for key, at in positions(2 * keys + timed):
            track_key, is_timed = divmod(key, 2)
            track, ours = track_names[track_key], (joined.take(at), usual.take(at))
            if is_timed:
                self._events.slices(track, starts[at], ends[at], *ours, level=0)
            else:
                self._events.instants(f"{track}, as submitted", starts[at], *ours)
            if len(at := at[is_early[at]]):
                name = self._events.all_named("wait ends", "wait")
                self._events.instants(f"{track}, ends of waits", ends[at], name, early.take(at))

    def _write_submits(self, rows: pd.DataFrame, starts: Integers, timed: Mask) -> Fields:
        """Mark on its thread when each row was sent. Return the ends of the arrows from there."""
        times = integers(rows["time"])
        known = ~(timed & (times == starts) & self._has_stand_ins)
        ids, tied = self._arrows.new_ids(len(rows)), known & timed & (times <= starts)
        name = self._events.all_named("submit", "submit")
        starting = flows(ids[tied], np.zeros(tied.sum(), bool), tied.astype(np.int64))
        for tid, own in positions(integers(rows["tid"])):
            if len(at := own[known[own]]):
                track = f"{thread_name(tid)} submits"
                self._events.instants(track, times[at], name, starting.take(at))
        return flows(ids[tied], np.ones(tied.sum(), bool), tied.astype(np.int64))

    def _write_depths(
        self, rows: pd.DataFrame, queues: Integers, track_names: Mapping[int, str]
    ) -> None:
        depths, times = integers(rows["depth"], -1), integers(rows["time"])
        for queue, at in positions(queues):
            at = at[depths[at] >= 0]
            if len(at := at[np.diff(depths[at], prepend=-1) != 0]):
                self._events.counts(f"{track_names[queue]}, depth", COUNT, times[at], depths[at])


def _queue_names(task: ExportTask) -> dict[int, str]:
    gpu = "simulated GPU" if task.trace.simulated else "GPU"
    placed = task.trace.queues[["queue", "gpu"]].dropna().itertuples(index=False)
    return {queue: f"Queue {queue} on {gpu} {number}" for queue, number in placed}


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


def _notes(task: ExportTask, untimed: int, size: int) -> Iterator[str]:
    if untimed:
        yield (
            f"No GPU times: for {plural(untimed, 'packet or copy', 'packets and copies')}. Each is "
            f"an instant at the time of its submission.{task.timing_advice('slices')}"
        )
    if size > _BROWSER_BYTES:
        yield (
            "Large file: a browser may fail to open it. Export less with --ranks or --window, or "
            "load it with Perfetto's trace_processor --httpd."
        )
