"""What the GPU times of a trace add up to. A row with no time is in no sum, minimum or mean."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from rocproxy.analysis.extents import Extents, Spans
from rocproxy.analysis.statistics import (
    Integers,
    LabelledRows,
    Statistics,
    largest_first,
    nullable,
)
from rocproxy.analysis.summary.busy import BusyTime
from rocproxy.text import plural
from rocproxy.trace import Trace
from rocproxy.trace.compute.columns import Columns
from rocproxy.trace.compute.groups import runs_by
from rocproxy.trace.tables.packets import BARRIERS

_DURATION = {f"{name}_ns": name for name in ("total", "mean", "min", "max")}
_LATENCY = {f"latency_{name}_ns": name for name in ("mean", "min", "max")}
_SINGULARS = {"dispatches": "dispatch", "barriers": "barrier", "copies": "copy"}


@dataclass(frozen=True)
class Timing:
    """Only dispatches count as work: a barrier just waits, and copies run on other engines."""

    simulated: bool
    """If so, every figure here is meaningless."""
    untimed: dict[str, int]
    """How many `dispatches`, `barriers` and `copies` have no time."""
    latency: dict[str, int | None]
    """From a dispatch's `time` to its `start`: mean_ns, min_ns, max_ns"""
    kernels: pd.DataFrame
    """kernel, origin, calls, timed, total_ns, mean_ns, min_ns, max_ns, latency_mean_ns,
    latency_min_ns, latency_max_ns, share. The largest total comes first."""
    queues: pd.DataFrame
    """queue, process, pid, rank, gpu, busy_ns, idle_ns, and latency as for kernels"""
    gpus: pd.DataFrame
    """process, pid, rank, gpu, busy_ns, idle_ns. Each process numbers the GPUs for itself."""

    def describe_untimed(self) -> str | None:
        """Return a sentence on the work that has no time, if there is any."""
        counts = [plural(n, _SINGULARS[nouns], nouns) for nouns, n in self.untimed.items() if n]
        return f"Unknown, and left out of the sums: {', '.join(counts)}." if counts else None


@dataclass
class _Busy:
    """The busy times of a process's queues and GPUs, over the parts whose extents were `seen`."""

    seen: Spans
    times: dict[Hashable, BusyTime]


@dataclass
class Sums:
    """What is kept of the times of some parts."""

    untimed: Counter[str] = field(default_factory=Counter)
    durations: Statistics = field(default_factory=Statistics)
    kernel_latency: Statistics = field(default_factory=Statistics)
    queue_latency: Statistics = field(default_factory=Statistics)
    processes: dict[int, _Busy] = field(default_factory=dict)


class TimeSums:
    """The aggregate that gives Sums. Creating it reads the GPU times once."""

    columns = ("process", "queue", "kind", "kernel", "time", "start", "end")

    def __init__(self, trace: Trace) -> None:
        on_gpus = trace.queues.dropna(subset="gpu")
        self._gpu_of_queue = dict(zip(on_gpus["queue"].tolist(), _gpu_keys(on_gpus), strict=True))
        self._extents = Extents(trace, "packets", "start", "end")
        self._has_latency, self._simulated = "submit_times" not in trace.lacks, trace.simulated
        self._has_all_work = "some_packets" not in trace.lacks

    def empty(self) -> Sums:
        return Sums()

    def of_part(self, part: Columns) -> Sums:
        sums, timed, kinds = Sums(), part.known("end"), part.texts("kind")
        dispatches = kinds.among("dispatch")
        sums.untimed["dispatches"] = int(np.count_nonzero(dispatches & ~timed))
        sums.untimed["barriers"] = int(np.count_nonzero(kinds.among(*BARRIERS) & ~timed))
        if extent := self._extents.of(part):
            sums.processes[part.process] = _Busy(extent, {})
        if not len(work := np.flatnonzero(timed & dispatches)):
            return sums
        order, firsts = runs_by(part.numbers("queue").take(work))
        work = work if order is None else work.take(order)
        queues = part.numbers("queue")[work[firsts]].tolist()
        starts, ends = (part.numbers(name).take(work) for name in ("start", "end"))
        codes, names = part.texts("kernel")
        kernels = LabelledRows.of(codes.take(work), names)
        sums.durations.add(kernels, ends - starts)
        if self._has_latency:
            latencies = starts - part.numbers("time").take(work)
            if part.is_imported:
                # Its submission may be unknown, or on a clock that is ahead of the GPU's.
                kept, latencies = work[latencies > 0], latencies[latencies > 0]
                _add_latencies(sums, part, kept, latencies)
            else:
                sums.kernel_latency.add(kernels, latencies)
                sums.queue_latency.add_runs(queues, firsts, latencies)
        if extent:
            # A live trace can gain a time after the extents were read. Clipping it to its part's
            # extent makes sure that no moment is counted twice.
            for times in (starts, ends):
                times.clip(extent.starts[0], extent.ends[0], out=times)
            busy = sums.processes[part.process]
            busy.times = self._busy_times(queues, firsts, starts, ends)
            self._retire(part.process, busy)
        return sums

    def merge(self, earlier: Sums, later: Sums) -> Sums:
        earlier.untimed.update(later.untimed)
        earlier.durations.absorb(later.durations)
        earlier.kernel_latency.absorb(later.kernel_latency)
        earlier.queue_latency.absorb(later.queue_latency)
        for process, more in later.processes.items():
            busy = earlier.processes.setdefault(process, more)
            if busy is not more:
                busy.seen += more.seen
                for key, time in more.times.items():
                    if busy.times.setdefault(key, time) is not time:
                        busy.times[key].absorb(time)
                self._retire(process, busy)
        return earlier

    def timing(
        self, sums: Sums, kernels: pd.DataFrame, queues: pd.DataFrame, copies: pd.DataFrame
    ) -> Timing:
        """Return the result, given those tables of the trace's Summary."""
        owners = queues[["queue", "process", "pid", "rank", "gpu"]]
        gpus = owners.dropna(subset="gpu").drop(columns="queue").drop_duplicates()
        gpus = gpus.sort_values(["rank", "process", "gpu"], ignore_index=True)
        times = {key: time for busy in sums.processes.values() for key, time in busy.times.items()}
        times = times if self._has_all_work else {}
        latency = sums.queue_latency.overall()
        return Timing(
            simulated=self._simulated,
            untimed={name: sums.untimed[name] for name in ("dispatches", "barriers")}
            | {"copies": int(copies["untimed"].sum())},
            latency={"mean_ns": latency.mean, "min_ns": latency.min, "max_ns": latency.max},
            kernels=_kernel_table(kernels, sums),
            queues=owners.assign(
                **_busy_columns(times, owners["queue"]),
                **sums.queue_latency.columns(owners["queue"], **_LATENCY),
            ),
            gpus=gpus.assign(**_busy_columns(times, _gpu_keys(gpus))),
        )

    def _busy_times(
        self, queues: list[int], firsts: Integers, starts: Integers, ends: Integers
    ) -> dict[Hashable, BusyTime]:
        """Return busy times by queue, and by process and GPU. A queue's rows start at `firsts`."""
        times: dict[Hashable, BusyTime] = {}
        on_gpus = defaultdict(list)
        for queue, run in zip(queues, pairwise([*firsts.tolist(), len(starts)]), strict=True):
            times[queue] = BusyTime(starts[slice(*run)], ends[slice(*run)])
            if queue in self._gpu_of_queue:
                on_gpus[self._gpu_of_queue[queue]].append(times[queue])
        for gpu, (first, *others) in on_gpus.items():
            times[gpu] = copy(first)
            times[gpu].absorb(*others)
        return times

    def _retire(self, process: int, busy: _Busy) -> None:
        for time in busy.times.values():
            time.retire(partial(self._extents.settled_disjoint, process, busy.seen))


def _add_latencies(sums: Sums, part: Columns, rows: Integers, latencies: Integers) -> None:
    """Add the latencies of some rows, which are in the order of their queues."""
    if len(rows):
        queues, (codes, names) = part.numbers("queue").take(rows), part.texts("kernel")
        _, firsts = runs_by(queues)
        sums.kernel_latency.add(LabelledRows.of(codes.take(rows), names), latencies)
        sums.queue_latency.add_runs(queues[firsts].tolist(), firsts, latencies)


def _gpu_keys(table: pd.DataFrame) -> list[Hashable]:
    return list(zip(table["process"], table["gpu"], strict=True))


def _busy_columns(times: dict[Hashable, BusyTime], keys: Iterable[Hashable]) -> dict[str, Any]:
    found = [times.get(key) for key in keys]
    return {
        "busy_ns": nullable([one.busy if one else None for one in found]),
        "idle_ns": nullable([one.idle if one else None for one in found]),
    }


def _kernel_table(counts: pd.DataFrame, sums: Sums) -> pd.DataFrame:
    table = counts[["kernel", "origin"]].assign(
        calls=counts["dispatches"],
        **sums.durations.columns(counts["kernel"], timed="count", **_DURATION),
        **sums.kernel_latency.columns(counts["kernel"], **_LATENCY),
    )
    table["share"] = table["total_ns"] / (table["total_ns"].sum() or 1)
    return largest_first(table, "total_ns")
