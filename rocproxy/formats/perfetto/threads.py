"""The tracks of the host's threads: ROCTx ranges, with the HIP calls nested inside them."""

import numpy as np
import pandas as pd

from rocproxy.analysis.statistics import integers
from rocproxy.formats.export.columns import distinct
from rocproxy.formats.export.task import ExportTask
from rocproxy.formats.perfetto import protobuf as pb
from rocproxy.formats.perfetto.answers import Answers
from rocproxy.formats.perfetto.arrows import Arrows
from rocproxy.formats.perfetto.protobuf import Fields
from rocproxy.formats.perfetto.tracks import Tracks, columns_of, groups, positions, thread_name
from rocproxy.text import plural
from rocproxy.trace.tables.schema import NEVER

TABLES = ("ranges", "calls")

# Perfetto drops slices that nest about 255 deep, so ranges from this depth on get lanes instead.
_CALL_LEVEL = 200

_RANGE_COLUMNS = ["process", "kind", "name", "path", "depth", "tid", "start", "end"]
# Arguments that many calls share, and those of a single call.
_CALL_SHARED = ["kind", "stream", "direction", "host_memory", "gpu", "blocking", "result"]
_CALL_SHARED += ["range", "site", "operation", "communicator", "comm_rank", "comm_size", "peer"]
_CALL_SHARED += ["datatype", "reduction"]
_CALL_OWN = ["call", "bytes", "polls", "handle", "sequence"]
_CALL_COLUMNS = ["process", "tid", "start", "end", "api", "captured", *_CALL_SHARED, *_CALL_OWN]


class ThreadTracks:
    """Writes ranges and calls. This must precede the packets, where the calls' arrows end."""

    def __init__(self, task: ExportTask, tracks: Tracks, arrows: Arrows, answers: Answers) -> None:
        self._task, self._tracks, self._events, self._arrows = task, tracks, tracks.events, arrows
        self._answers = answers
        self._last_pops: dict[tuple[int, int], int] = {}  # by process and thread
        shown = {"ranges": task.trace.count("ranges"), "HIP calls": task.trace.count("calls")}
        self._content = " and ".join(name for name, count in shown.items() if count)

    def write(self) -> None:
        """Write every range, mark and call."""
        for _, ranges in self._tracks.batches("ranges", _RANGE_COLUMNS):
            nests = (ranges["kind"] == "push") & (ranges["depth"] < _CALL_LEVEL)
            if nests.any():
                self._write_pushed(ranges[nests])
            if not nests.all():
                self._write_other_ranges(ranges[~nests])
        never_returned = 0
        for _, calls in self._tracks.batches("calls", _CALL_COLUMNS):
            self._write_calls(calls)
            starts = integers(calls["start"])
            self._answers.extend_streams(calls, starts, np.maximum(integers(calls["end"]), starts))
            never_returned += int(calls["end"].isna().sum())
        self._events.write_deferred()
        if never_returned and "call_ends" not in self._task.trace.lacks:
            self._task.notes.append(
                f"Never returned: {plural(never_returned, 'HIP call')}. Such a slice has no end, "
                "and has the argument never_returned."
            )

    def _write_pushed(self, ranges: pd.DataFrame) -> None:
        for depth, at in positions(integers(ranges["depth"])):
            rows = ranges.iloc[at]
            with self._events.deferred(depth):
                self._write_nested(rows, self._range_fields(rows), are_calls=False)

    def _write_other_ranges(self, rows: pd.DataFrame) -> None:
        fields, starts = self._range_fields(rows), integers(rows["start"])
        ends = np.maximum(integers(rows["end"], NEVER), starts)
        for (tid, kind, depth), at in groups(rows, "tid", "kind", "depth"):
            if kind == "mark":
                self._events.instants(f"{thread_name(tid)} marks", starts[at], fields.take(at))
            else:
                content = self._content if kind == "push" else "start/stop ranges"
                track = f"{thread_name(tid)} {content}"
                self._events.slices(track, starts[at], ends[at], fields.take(at), b"", depth)

    def _range_fields(self, rows: pd.DataFrame) -> Fields:
        return self._tracks.fields(rows["name"], "range", columns_of(rows, ["path"]))

    def _write_calls(self, rows: pd.DataFrame) -> None:
        no_end = "end_unknown" if "call_ends" in self._task.trace.lacks else "never_returned"
        flags = {"captured": rows["captured"], no_end: rows["end"].isna()}
        kinds, picks = distinct(rows[["api", *_CALL_SHARED]].assign(**flags))
        if_set = {name: kinds[name].astype("boolean").where(kinds[name]) for name in flags}
        with self._events.deferred(_CALL_LEVEL):
            shared = columns_of(kinds, _CALL_SHARED) | if_set
            common = self._tracks.fields(kinds["api"], "call", shared).take(picks)
            own = self._events.arguments(columns_of(rows, _CALL_OWN))
            fields = pb.joined(common, *own, self._arrows.from_calls(rows))
            self._write_nested(rows, fields, are_calls=True)

    def _write_nested(self, rows: pd.DataFrame, fields: Fields, are_calls: bool) -> None:
        starts = integers(rows["start"])
        ends = np.maximum(integers(rows["end"], NEVER), starts)
        process, is_open = int(rows["process"].iloc[0]), ends == NEVER
        for tid, at in positions(integers(rows["tid"])):
            track, thread = f"{thread_name(tid)} {self._content}", (process, tid)
            # The rows of an unknown thread may be of several, and then they do not nest.
            nests = np.full(len(at), tid != 0)
            if are_calls:
                # A call that an exception left would take the end of the range around it.
                nests &= ~is_open[at] | (starts[at] >= self._last_pops.get(thread, 0))
            else:
                last = self._last_pops.get(thread, 0)
                self._last_pops[thread] = int(ends[at].max(initial=last, where=~is_open[at]))
            if len(some := at[nests]):
                self._events.nested_slices(track, starts[some], ends[some], fields.take(some))
            if len(some := at[~nests]):
                self._events.slices(track, starts[some], ends[some], fields.take(some), b"", 0)
