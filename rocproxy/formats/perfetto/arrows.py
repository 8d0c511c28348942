"""Arrows from a signal's producer to its waiter.

A producer's event must name its arrows, and the waiter may come any time later. So the edges are
found in a pass of their own, and kept in a file, sorted into buckets of rows.
"""

from collections import defaultdict
from typing import BinaryIO

import numpy as np
import pandas as pd

from rocproxy.analysis import dependencies
from rocproxy.analysis.statistics import Integers
from rocproxy.formats.export.task import ExportTask
from rocproxy.formats.perfetto.events import flows
from rocproxy.formats.perfetto.protobuf import Fields

_BUCKET_BITS = 15
_END = np.dtype([("row", "i8"), ("arrow", "i8"), ("waits", "?"), ("early", "?")])


class Arrows:
    """The ends of all arrows, by row of `packets` or `copies`. `file` is an empty scratch file."""

    def __init__(self, task: ExportTask, file: BinaryIO) -> None:
        self._file = file
        self._buckets: defaultdict[tuple[str, int], list[tuple[int, int]]] = defaultdict(list)
        self._count = 0
        packets = task.tracked(task.trace.scan_columns("packets", dependencies.PACKET_COLUMNS))
        copies = task.tracked(task.trace.scan_columns("copies", dependencies.COPY_COLUMNS))
        for edges in dependencies.edges_of_parts(packets, copies):
            # Perfetto drops an arrow whose end comes first in time.
            forward = _moment(edges, "producer_end") < _moment(edges, "waiter_end")
            task.written["dependencies"] += int(forward.sum())
            task.left_out["backward_dependencies"] += int((~forward).sum())
            if forward.any():
                self._keep(edges[forward])

    def new_ids(self, count: int) -> Integers:
        """Return numbers that no other arrow has."""
        self._count += count
        return np.arange(self._count - count, self._count) + 1

    def of_rows(self, table: str, first: int, count: int) -> tuple[Fields, Fields]:
        """Return the arrows of some rows, which are numbered in the order of `scan`.

        The first result goes on each row's last event. The second has the arrows of rows that
        started before their producers. Perfetto would draw those backwards, so they go on an
        instant of their own, at the row's end.
        """
        found = [np.empty(0, _END)]
        for bucket in range(first >> _BUCKET_BITS, ((first + count - 1) >> _BUCKET_BITS) + 1):
            for offset, size in self._buckets.get((table, bucket), ()):
                self._file.seek(offset)
                ends = np.frombuffer(self._file.read(size), _END)
                low, high = ends["row"].searchsorted([first, first + count])
                found.append(ends[low:high])
        ends = np.concatenate(found)
        ends = ends[np.argsort(ends["row"], kind="stable")]
        usual, early = (
            flows(some["arrow"], some["waits"], np.bincount(some["row"] - first, minlength=count))
            for some in (ends[~ends["early"]], ends[ends["early"]])
        )
        return usual, early

    def _keep(self, edges: pd.DataFrame) -> None:
        ends = np.empty(2 * len(edges), _END)
        ends["row"] = np.r_[edges["producer_row"], edges["waiter_row"]]
        ends["arrow"] = np.tile(self.new_ids(len(edges)), 2)
        ends["waits"] = np.arange(len(ends)) >= len(edges)
        early = _moment(edges, "waiter_start") <= _moment(edges, "producer_start")
        ends["early"] = ends["waits"] & np.tile(early, 2)
        is_copy = np.r_[edges["producer_queue"], edges["waiter_queue"]] == dependencies.COPY
        for table, ours in (("packets", ends[~is_copy]), ("copies", ends[is_copy])):
            ours = ours[np.argsort(ours["row"])]
            buckets, firsts = np.unique(ours["row"] >> _BUCKET_BITS, return_index=True)
            for bucket, run in zip(buckets.tolist(), np.split(ours, firsts)[1:], strict=True):
                self._buckets[table, bucket].append((self._file.tell(), run.nbytes))
                self._file.write(run.tobytes())


def _moment(edges: pd.DataFrame, column: str) -> Integers:
    """Return a column of GPU times. Without one, the event is at the time of its submission."""
    side, times = column.partition("_")[0], edges[column].to_numpy()
    return np.where(times >= 0, times, edges[f"{side}_time"].to_numpy())
