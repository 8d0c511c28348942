"""Finds the ranks that are missing from one of RCCL's collectives, and those that disagree on it.

All ranks must make a communicator's collectives in one order, and a receive takes the next send of
its peer. So the calls that have the same `sequence` belong together.
"""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from typing import NamedTuple

import numpy as np

from rocproxy.analysis.aggregate import aggregate
from rocproxy.analysis.collectives import rccl_parts, rccl_processes
from rocproxy.analysis.status.collectives_model import Absence, CollectiveProblem, RankCall
from rocproxy.trace import Trace
from rocproxy.trace.compute.columns import Columns
from rocproxy.trace.compute.groups import Groups
from rocproxy.trace.files.snapshots import Collective, read_snapshot
from rocproxy.trace.records import Row

_COMPARED = 1024  # the last calls of each rank
_LAG = 1_500_000_000  # Calls are stored each second, so a running rank may seem this late.
_FIELDS = [field.name for field in fields(Collective)]
_OF_CALL = ["process", "pid", "rank", "start", "site"]


class _Series(NamedTuple):
    """The calls that one rank numbers together. `pair` is the sender and the receiver."""

    communicator: str
    pair: tuple[int, int] | None
    comm_rank: int | None  # None for ncclCommInitAll, which stands for all
    is_receive: bool


_Calls = dict[_Series, dict[int, RankCall]]  # by sequence


def collective_problems(trace: Trace, processes: Sequence[Row]) -> list[CollectiveProblem]:
    """Return the first mismatch and the first absence of each communicator and pair of peers."""
    if not (users := rccl_processes(trace)):
        return []
    by_number = {row["process"]: row for row in processes if row["process"] in users}
    finder = _LastCalls()
    calls: _Calls = aggregate(trace, "calls", [finder], only=rccl_parts(trace))[0]
    for process, row in by_number.items():
        snapshot = read_snapshot(trace.path, process)
        for call in snapshot.calls if snapshot else ():
            if call.collective:
                who = process, row["pid"], row["rank"]
                one = RankCall(*who, call.start, call.site, False, call.collective)
                calls.setdefault(_series_of(one), {}).setdefault(call.collective.sequence, one)
    job = _Job(calls, by_number)
    return [problem for communicator in job.series for problem in job.problems(communicator)]


def _series_of(call: RankCall) -> _Series:
    its = call.collective
    ends = (its.comm_rank or 0, its.peer or 0)
    pair = {"send": ends, "receive": ends[::-1]}.get(its.operation)
    return _Series(its.communicator, pair, its.comm_rank, its.operation == "receive")


class _LastCalls:
    """The aggregate of `calls` that keeps the end of each series."""

    columns = (*_OF_CALL, "end", *_FIELDS)

    def empty(self) -> _Calls:
        return {}

    def of_part(self, part: Columns) -> _Calls:
        chosen = part.known("sequence") & part.known("communicator") & part.known("comm_size")
        if not chosen.any():
            return {}
        part = part.where(chosen)
        codes = Groups(part, ["communicator", "comm_rank", "operation", "peer"]).codes()
        sequences, lasts = part.numbers("sequence"), np.zeros(codes.max() + 1, np.int64)
        np.maximum.at(lasts, codes, sequences)
        rows = np.flatnonzero(sequences > lasts[codes] - _COMPARED)
        found: _Calls = {}
        for values in zip(*(part.values(name, rows) for name in self.columns), strict=True):
            process, pid, rank, start, site, end, *own = values
            call = RankCall(process, pid, rank, start, site, end is not None, Collective(*own))
            found.setdefault(_series_of(call), {})[call.collective.sequence] = call
        return self.merge({}, found)

    def merge(self, earlier: _Calls, later: _Calls) -> _Calls:
        for series, calls in later.items():
            both = earlier.get(series, {}) | calls
            oldest = max(both) - _COMPARED
            # The call that joined stays, since it shows that the communicator is not a split.
            earlier[series] = {at: call for at, call in both.items() if at > oldest or at == 0}
        return earlier


class _Job:
    def __init__(self, calls: _Calls, processes: Mapping[int, Row]) -> None:
        self._calls, self._processes = calls, processes
        self.series: defaultdict[str, list[_Series]] = defaultdict(list)
        self._members: defaultdict[str, dict[int, RankCall]] = defaultdict(dict)
        self._sizes: dict[str, int] = {}
        self._joins: defaultdict[str, list[RankCall]] = defaultdict(list)
        for series, own in calls.items():
            name, last = series.communicator, own[max(own)]
            self.series[name].append(series)
            size = self._sizes[name] = max(last.collective.comm_size, self._sizes.get(name, 0))
            for rank in range(size) if series.comm_rank is None else [series.comm_rank]:
                before = self._members[name].get(rank, last)
                self._members[name][rank] = max(last, before, key=lambda call: call.start)
            if 0 in own:
                self._joins[name].append(own[0])
        self._has_every_rank = bool(self._joins) and all(
            len(self._members[name]) == self._sizes[name] for name in self._joins
        )

    def problems(self, communicator: str) -> Iterator[CollectiveProblem]:
        pairs: defaultdict[tuple[int, int] | None, list[_Series]] = defaultdict(list)
        for series in self.series[communicator]:
            pairs[series.pair].append(series)
        for pair, together in pairs.items():
            numbered: defaultdict[int, list[RankCall]] = defaultdict(list)
            for series in sorted(together, key=lambda one: one.comm_rank or 0):
                for sequence, call in self._calls[series].items():
                    numbered[sequence].append(call)
            for sequence in sorted(numbered):
                if len({_arguments(call.collective) for call in numbered[sequence]}) > 1:
                    yield CollectiveProblem("mismatch", communicator, sequence, numbered[sequence])
                    break
            reached = self._reached(communicator, pair, together)
            if (lowest := min(reached.values(), default=max(numbered))) < max(numbered):
                late = [rank for (rank, _), last in reached.items() if last == lowest]
                # The calls that the late ranks missed first may be too old to have been kept.
                oldest = numbered[min(at for at in numbered if at > lowest)]
                if any(map(self._is_overdue, oldest)):
                    absent = [self._absence(communicator, rank) for rank in late]
                    yield CollectiveProblem("missing", communicator, lowest + 1, oldest, absent)

    def _reached(
        self, communicator: str, pair: tuple[int, int] | None, together: list[_Series]
    ) -> dict[tuple[int, bool], int]:
        """Return the last sequence of each side, except for ranks that the trace does not cover."""
        members, joins = self._members[communicator], self._joins.get(communicator, [])
        sides = [(rank, False) for rank in range(self._sizes[communicator])]
        if pair:
            sides = [(pair[0], False), (pair[1], True)]
        reached = {side: 0 for side in sides if side[0] in members or self._has_every_rank}
        if not pair and joins and not any(call.returned for call in joins):
            reached = {side: 0 if side[0] in members else -1 for side in sides}
        for series in together:
            if series.comm_rank is not None:
                reached[series.comm_rank, series.is_receive] = max(self._calls[series])
        return reached

    def _is_overdue(self, call: RankCall) -> bool:
        process = self._processes[call.process]
        age = time.time_ns() - call.start - (process["wall_offset"] or 0)
        return bool(process["ending"] != "running" or age >= _LAG)

    def _absence(self, communicator: str, comm_rank: int) -> Absence:
        last = self._members[communicator].get(comm_rank)
        rows = [self._processes[last.process]] if last else self._processes.values()
        is_certain = not any(row["lost_calls"] or row["unrecorded_calls"] for row in rows)
        ending = self._processes[last.process]["ending"] if last else None
        return Absence(comm_rank, last, ending, is_certain)


def _arguments(call: Collective) -> tuple[object, ...]:
    """Return what all sides must agree on. A type matters only where values are combined."""
    if call.operation in ("send", "receive"):
        return (call.bytes,)
    size = None if call.operation == "all_to_all_v" else call.bytes
    combined = call.reduction and (call.reduction, call.datatype)
    return call.operation, call.comm_size, size, call.peer, combined
