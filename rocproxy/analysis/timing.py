"""What the GPU times of a trace add up to. A row with no time is in no sum, minimum or mean."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from rocproxy.analysis import extents
from rocproxy.analysis.busy import BusyTime
from rocproxy.analysis.extents import Extents, Spans
from rocproxy.analysis.sorts import category_codes
from rocproxy.analysis.statistics import (
    Groups,
    Integers,
    Statistics,
    largest_first,
    nullable,
)
from rocproxy.trace import Trace
from rocproxy.trace.schema import BARRIERS, KINDS

_DURATION = {f"{name}_ns": name for name in ("total", "mean", "min", "max")}
_LATENCY = {f"latency_{name}_ns": name for name in ("mean", "min", "max")}


@dataclass(frozen=True)
class Timing:
    """Only dispatches count as work: a barrier's time is a wait, and copies have their engines."""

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
    """The aggregate of Sums. Making it reads the times of every part once."""

    columns = (*extents.COLUMNS, "queue", "kind", "kernel", "start", "end")

    def __init__(self, trace: Trace) -> None:
        on_gpus = trace.queues.dropna(subset="gpu")
        self._gpu_of_queue = dict(zip(on_gpus["queue"].tolist(), _gpu_keys(on_gpus), strict=True))
        self._extents = Extents(trace, "packets", "start", "end")
        self._has_latency, self._simulated = "submit_times" not in trace.lacks, trace.simulated

    def empty(self) -> Sums:
        return Sums()

    def of_part(self, part: pd.DataFrame) -> Sums:
        sums, timed, kinds = Sums(), part["end"].notna().to_numpy(), category_codes(part["kind"])
        untimed = dict(zip(KINDS, np.bincount(kinds[~timed], minlength=len(KINDS)), strict=True))
        sums.untimed["dispatches"] = int(untimed["dispatch"])
        sums.untimed["barriers"] = int(sum(untimed[kind] for kind in BARRIERS))
        work = timed & (kinds == KINDS.index("dispatch"))
        sent, starts, ends = (
            part[name].to_numpy(np.int64, na_value=0)[work] for name in ("time", "start", "end")
        )
        kernels, queues = Groups(part["kernel"]).among(work), Groups(part["queue"]).among(work)
        sums.durations.add(kernels, ends - starts)
        if self._has_latency:
            sums.kernel_latency.add(kernels, starts - sent)
            sums.queue_latency.add(queues, starts - sent)
        if extent := self._extents.of(part):
            # A live trace can gain a time after the extents were taken. Never count a moment twice.
            starts, ends = (one.clip(extent.starts[0], extent.ends[0]) for one in (starts, ends))
            process = int(part["process"].iloc[0])
            sums.processes[process] = _Busy(extent, self._busy_times(queues, starts, ends))
            self._retire(process, sums.processes[process])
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
        latency = sums.queue_latency.overall()
        return Timing(
            simulated=self._simulated,
            untimed={name: sums.untimed[name] for name in ("dispatches", "barriers")}
            | {"copies": int((copies["copies"] - copies["timed"]).sum())},
            latency={"mean_ns": latency.mean, "min_ns": latency.min, "max_ns": latency.max},
            kernels=_kernel_table(kernels, sums),
            queues=owners.assign(
                **_busy_columns(times, owners["queue"]),
                **sums.queue_latency.columns(owners["queue"], **_LATENCY),
            ),
            gpus=gpus.assign(**_busy_columns(times, _gpu_keys(gpus))),
        )

    def _busy_times(
        self, queues: Groups, starts: Integers, ends: Integers
    ) -> dict[Hashable, BusyTime]:
        """Return them by queue, and by process and GPU."""
        order = np.argsort(queues.codes, kind="stable")
        pieces = np.split(order, np.bincount(queues.codes).cumsum()[:-1])
        owned: defaultdict[Hashable, list[Any]] = defaultdict(list)
        for queue, rows in zip(queues.labels, pieces, strict=False):
            if len(rows):
                owned[queue].append(rows)
                if queue in self._gpu_of_queue:
                    owned[self._gpu_of_queue[queue]].append(rows)
        joined = {key: np.concatenate(rows) for key, rows in owned.items()}
        return {key: BusyTime(starts[rows], ends[rows]) for key, rows in joined.items()}

    def _retire(self, process: int, busy: _Busy) -> None:
        for time in busy.times.values():
            time.retire(partial(self._extents.settled_disjoint, process, busy.seen))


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
