"""Arrows from a signal's producer to its waiter, and from a HIP call to the work that it sent.

The event where arrows start must name them, and they may end any time later. So they are found in
passes of their own, and kept in a file, sorted into buckets of rows.
"""

from collections import defaultdict
from collections.abc import Hashable
from typing import BinaryIO

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rocproxy.analysis import dependencies
from rocproxy.analysis.statistics import Integers, integers
from rocproxy.formats.export.columns import spans
from rocproxy.formats.export.task import ExportTask
from rocproxy.formats.perfetto.events import flows
from rocproxy.formats.perfetto.protobuf import Fields

WORK_TABLES = ("packets", "copies")

_BUCKET_BITS = 15
_END = np.dtype([("row", "i8"), ("arrow", "i8"), ("waits", "?"), ("early", "?")])
# `row` is the call's number, and `moment` the time of the event where the arrow ends.
_FROM_CALL = np.dtype([("row", "i8"), ("arrow", "i8"), ("moment", "i8")])


class _Buckets:
    """Records in a file, which are looked up by a key and their field `row`."""

    def __init__(self, file: BinaryIO, dtype: np.dtype[np.void]) -> None:
        self._file, self._dtype = file, dtype
        self._runs: defaultdict[tuple[Hashable, int], list[tuple[int, int]]] = defaultdict(list)

    def add(self, key: Hashable, records: NDArray[np.void]) -> None:
        """Keep some records. All must be added before the first is looked up."""
        records = records[np.argsort(records["row"], kind="stable")]
        buckets, firsts = np.unique(records["row"] >> _BUCKET_BITS, return_index=True)
        for bucket, run in zip(buckets.tolist(), np.split(records, firsts)[1:], strict=True):
            self._runs[key, bucket].append((self._file.tell(), run.nbytes))
            self._file.write(run.tobytes())

    def of(self, key: Hashable, rows: Integers) -> NDArray[np.void]:
        """Return the records of distinct rows, in their order, with `row` as a position there."""
        found, wanted = [np.empty(0, self._dtype)], pd.Index(rows)
        for bucket in pd.unique(rows >> _BUCKET_BITS).tolist():
            for offset, size in self._runs.get((key, bucket), ()):
                self._file.seek(offset)
                run = np.frombuffer(bytearray(self._file.read(size)), self._dtype)
                run["row"] = wanted.get_indexer_for(pd.Index(run["row"]))
                found.append(run[run["row"] >= 0])
        records = np.concatenate(found)
        return records[np.argsort(records["row"], kind="stable")]


class Arrows:
    """The ends of all arrows, by call or by row of a table. `file` is an empty scratch file."""

    def __init__(self, task: ExportTask, file: BinaryIO) -> None:
        self._task = task
        self._ends, self._from_calls = _Buckets(file, _END), _Buckets(file, _FROM_CALL)
        self._count = 0
        # The arrow from a call to row n of a table has this number plus n.
        self._first_ids: dict[str, int] = {}
        self._find_dependencies()
        if task.trace.count("calls"):
            for table in WORK_TABLES:
                self._find_calls(table)

    @staticmethod
    def passes(task: ExportTask) -> tuple[str, ...]:
        """Return the tables that it reads, once for each pass."""
        return WORK_TABLES * (2 if task.trace.count("calls") else 1)

    def new_ids(self, count: int) -> Integers:
        """Return numbers that no other arrow has."""
        self._count += count
        return np.arange(self._count - count, self._count) + 1

    def of_rows(self, table: str, first: int, count: int) -> tuple[Fields, Fields]:
        """Return the dependencies of some rows, which are numbered in the order of `scan`.

        The first result goes on each row's last event. The second has the arrows of rows that
        started before their producers. Perfetto would draw those backwards, so they go on an
        instant of their own, at the row's end.
        """
        ends = self._ends.of(table, first + np.arange(count))
        usual, early = (
            flows(some["arrow"], some["waits"], np.bincount(some["row"], minlength=count))
            for some in (ends[~ends["early"]], ends[ends["early"]])
        )
        return usual, early

    def from_calls(self, calls: pd.DataFrame) -> Fields:
        """Return the starts of the arrows from some calls of one process."""
        found = self._from_calls.of(int(calls["process"].iloc[0]), integers(calls["call"]))
        forward = found["moment"] >= integers(calls["start"])[found["row"]]
        self._task.left_out["backward_dependencies"] += int((~forward).sum())
        found = found[forward]
        counts = np.bincount(found["row"], minlength=len(calls))
        return flows(found["arrow"], np.zeros(len(found), bool), counts)

    def to_work(self, table: str, first: int, rows: pd.DataFrame) -> Fields:
        """Return the ends of the arrows from calls. Perfetto ignores one that has no start."""
        sent = rows["call"].notna().to_numpy() & (table in self._first_ids)
        ids = self._first_ids.get(table, 0) + first + np.flatnonzero(sent)
        return flows(ids, np.ones(len(ids), bool), sent.astype(np.int64))

    def _find_calls(self, table: str) -> None:
        self._first_ids[table] = self._count + 1
        for rows in self._task.batches(table, ["process", "call", "time", "start", "end"]):
            found = np.empty(len(rows), _FROM_CALL)
            found["row"], found["moment"] = integers(rows["call"], -1), spans(rows)[0]
            found["arrow"] = self.new_ids(len(rows))
            self._from_calls.add(int(rows["process"].iloc[0]), found[found["row"] >= 0])

    def _find_dependencies(self) -> None:
        task = self._task
        for edges in dependencies.scan_edges(task.trace, task.tracked):
            # Perfetto drops an arrow whose end comes first in time.
            forward = _moment(edges, "producer_end") < _moment(edges, "waiter_end")
            task.written["dependencies"] += int(forward.sum())
            task.left_out["backward_dependencies"] += int((~forward).sum())
            if forward.any():
                self._keep(edges[forward])

    def _keep(self, edges: pd.DataFrame) -> None:
        ends = np.empty(2 * len(edges), _END)
        ends["row"] = np.r_[edges["producer_row"], edges["waiter_row"]]
        ends["arrow"] = np.tile(self.new_ids(len(edges)), 2)
        ends["waits"] = np.arange(len(ends)) >= len(edges)
        early = _moment(edges, "waiter_start") <= _moment(edges, "producer_start")
        ends["early"] = ends["waits"] & np.tile(early, 2)
        is_copy = np.r_[edges["producer_queue"], edges["waiter_queue"]] == dependencies.COPY
        self._ends.add("packets", ends[~is_copy])
        self._ends.add("copies", ends[is_copy])


def _moment(edges: pd.DataFrame, column: str) -> Integers:
    """Return a column of GPU times. Without one, the event is at the time of its submission."""
    side, times = column.partition("_")[0], edges[column].to_numpy()
    return np.where(times >= 0, times, edges[f"{side}_time"].to_numpy())
