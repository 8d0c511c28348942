"""The tracks that answer a question about a whole run: its gaps, streams, copies and memory."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from rocproxy.analysis import calls
from rocproxy.analysis.statistics import Integers, integers
from rocproxy.analysis.transfers import copied_bytes
from rocproxy.formats.export.task import ExportTask
from rocproxy.formats.perfetto.events import BYTES
from rocproxy.formats.perfetto.tracks import Tracks, columns_of, groups, positions
from rocproxy.text import plural

_GAP_ARGUMENTS = ["cause", "cause_ns", "calls", "api", "site", "range", "tid", "next_kernel"]
_NOT_STREAM_ARGUMENTS = ["process", "pid", "rank", "gpus", "queues"]
_MOST_POINTS = 1 << 20  # of the counters of copied bytes, over all processes


class Answers:
    """Writes what `rocproxy.analysis.calls` finds. First give it the spans of all streams."""

    def __init__(self, task: ExportTask, tracks: Tracks) -> None:
        self._task, self._tracks, self._events = task, tracks, tracks.events
        self._spans: dict[tuple[int, int], tuple[int, int]] = {}  # by process and stream
        self.graph_notes: list[str] = []

    def extend_streams(self, rows: pd.DataFrame, starts: Integers, ends: Integers) -> None:
        """Make each stream last for as long as these calls, packets or copies of one process."""
        process = int(rows["process"].iloc[0])
        for stream, at in positions(integers(rows["stream"], -1)):
            if stream >= 0:
                first, last = int(starts[at].min()), int(ends[at].max())
                known = self._spans.get((process, stream), (first, last))
                self._spans[process, stream] = min(first, known[0]), max(last, known[1])

    def write(self) -> None:
        """Write the tracks, and set `graph_notes`."""
        self._write_gaps()
        self._write_copied_bytes()
        if self._task.trace.count("calls"):
            streams = calls.stream_use(self._task.trace)
            self._write_streams(streams)
            if streams["graph_launches"].any():
                self.graph_notes += _graph_notes(calls.graph_use(self._task.trace))
            self._write_memory()

    def _write_gaps(self) -> None:
        for gaps in self._by_process(calls.longest_gaps(self._task.trace)):
            states = np.where(gaps["idle"].fillna(False), "GPU idle: ", "Nothing sent: ")
            arguments = columns_of(gaps, _GAP_ARGUMENTS)
            fields = self._tracks.fields(
                states.astype(object) + gaps["explanation"], "gap", arguments
            )
            starts, ends = integers(gaps["start"]), integers(gaps["end"])
            self._events.slices("Longest gaps", starts, ends, fields, b"", 0)

    def _write_copied_bytes(self) -> None:
        """Write a counter that ends at the summary's total. Its copies come from three tables."""
        pieces: defaultdict[int, list[Integers]] = defaultdict(list)
        points = 0
        for process, times, sizes in copied_bytes(self._task.trace):
            pieces[process].append(np.stack([times, sizes]))
            if (points := points + len(times)) > _MOST_POINTS:
                for own in pieces.values():
                    own[:] = [_in_pairs(_in_order(own))]
                points = sum(own[0].shape[1] for own in pieces.values())
        for process, own in pieces.items():
            times, sizes = _in_order(own)
            self._tracks.begin_batch(process)
            self._events.counts("Copies, bytes so far", BYTES, times, sizes.cumsum())

    def _write_streams(self, streams: pd.DataFrame) -> None:
        for rows in self._by_process(streams):
            names = pd.Series([*map(_stream_name, rows["stream"], rows["queues"])])
            arguments = columns_of(rows, [*rows.columns.drop(_NOT_STREAM_ARGUMENTS)])
            keys = zip(rows["process"], rows["stream"], strict=True)
            starts, ends = np.array([self._spans[key] for key in keys]).T
            fields = self._tracks.fields(names, "stream", arguments)
            self._events.slices("Streams", starts, ends, fields, b"", 0)

    def _write_memory(self) -> None:
        totals = calls.memory_use(self._task.trace)
        known = totals[totals["peak_bytes"].notna()]
        shown = {*zip(known["process"], map(_counter, known["memory"], known["gpu"]), strict=True)}
        for changes in calls.memory_changes(self._task.trace) if shown else ():
            process = int(changes["process"].iloc[0])
            self._tracks.begin_batch(process)
            times, held = integers(changes["time"]), integers(changes["held"])
            for place, at in groups(changes, "memory", "gpu"):
                if (process, track := _counter(*place)) in shown:
                    self._events.counts(track, BYTES, times[at], held[at])
        if len(known) < len(totals):
            self._task.notes.append(
                "Memory held: it has no counter where the trace lacks some of a process's calls, "
                "or the size of an allocation."
            )

    def _by_process(self, table: pd.DataFrame) -> Iterator[pd.DataFrame]:
        for _, rows in table.groupby("process"):
            self._tracks.begin_batch(int(rows["process"].iloc[0]))
            yield rows


def _in_order(pieces: list[Integers]) -> Integers:
    """Join arrays of times over sizes, in order of time."""
    joined = np.concatenate(pieces, axis=1)
    return joined[:, joined[0].argsort(kind="stable")]


def _in_pairs(points: Integers) -> Integers:
    """Halve times over sizes: each pair becomes its sum, at the later time."""
    firsts = np.arange(0, points.shape[1], 2)
    lasts = np.minimum(firsts + 1, points.shape[1] - 1)
    return np.stack([points[0, lasts], np.add.reduceat(points[1], firsts)])


def _stream_name(stream: int, queues: list[int]) -> str:
    name = f"Stream {stream}" if stream else "Null stream"
    if not queues:
        return name
    return f"{name} on {'queues' if len(queues) > 1 else 'queue'} {', '.join(map(str, queues))}"


def _counter(memory: str, gpu: Any) -> str:
    return f"Memory held, {memory if pd.isna(gpu) else f'GPU {gpu}'}"


def _graph_notes(use: pd.DataFrame) -> Iterator[str]:
    # What the calls sent is unknown where HIP's own threads send the work.
    for row in use.dropna().to_dict("records"):
        yield (
            f"Launches {row['launched']}: {plural(row['calls'], 'call')} sent "
            f"{plural(row['kernels'], 'kernel')} in {plural(row['packets'], 'packet')}, with "
            f"{plural(row['doorbells'], 'doorbell')}."
        )
