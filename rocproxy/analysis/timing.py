"""What the GPU times of a trace add up to. A row with no time is in no sum, minimum or mean."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rocproxy.analysis.busy import BusyTime
from rocproxy.analysis.statistics import (
    Groups,
    Integers,
    Statistics,
    integers,
    largest_first,
    nullable,
)
from rocproxy.trace import Trace
from rocproxy.trace.schema import BARRIERS

_NEVER = np.iinfo(np.int64).max
_DURATION = {f"{field}_ns": field for field in ("total", "mean", "min", "max")}
_LATENCY = {f"latency_{field}_ns": field for field in ("mean", "min", "max")}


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


def measure(
    trace: Trace,
    kernels: pd.DataFrame,
    queues: pd.DataFrame,
    copies: pd.DataFrame,
    on_progress: Callable[[int], None],
) -> Timing:
    """Add up the times of `trace`, given those tables of its Summary."""
    owners = queues[["queue", "process", "pid", "rank", "gpu"]]
    on_gpus = owners.dropna(subset="gpu")
    sums = _Sums(dict(zip(on_gpus["queue"], _gpu_keys(on_gpus), strict=True)))
    parts = trace.scan("packets", ["queue", "kind", "kernel", "time", "start", "end"])
    done = 0
    for part, horizon in zip(parts, _horizons(trace), strict=True):
        sums.add(part, horizon)
        done += len(part)
        on_progress(done)
    gpus = on_gpus.drop(columns="queue").drop_duplicates()
    gpus = gpus.sort_values(["rank", "process", "gpu"], ignore_index=True)
    latency = sums.queue_latency.overall()
    return Timing(
        simulated=trace.simulated,
        untimed=sums.untimed | {"copies": int((copies["copies"] - copies["timed"]).sum())},
        latency={"mean_ns": latency.mean, "min_ns": latency.min, "max_ns": latency.max},
        kernels=_kernel_table(kernels, sums),
        queues=owners.assign(
            **_busy_columns(sums.queues, owners["queue"]),
            **sums.queue_latency.columns(owners["queue"], **_LATENCY),
        ),
        gpus=gpus.assign(**_busy_columns(sums.gpus, _gpu_keys(gpus))),
    )


class _Sums:
    def __init__(self, gpu_of_queue: dict[Hashable, Hashable]) -> None:
        self._gpu_of_queue = gpu_of_queue
        self.untimed = {"dispatches": 0, "barriers": 0}
        self.durations = Statistics()
        self.kernel_latency, self.queue_latency = Statistics(), Statistics()
        self.queues: defaultdict[Hashable, BusyTime] = defaultdict(BusyTime)
        self.gpus: defaultdict[Hashable, BusyTime] = defaultdict(BusyTime)

    def add(self, part: pd.DataFrame, horizon: int) -> None:
        timed, dispatches = part["end"].notna(), part["kind"] == "dispatch"
        self.untimed["dispatches"] += int((dispatches & ~timed).sum())
        self.untimed["barriers"] += int(part["kind"][~timed].isin(BARRIERS).sum())
        work = part[dispatches & timed]
        starts, ends = integers(work["start"]), integers(work["end"])
        kernels, queues = Groups(work["kernel"]), Groups(work["queue"])
        latencies = starts - integers(work["time"])
        self.durations.add(kernels, ends - starts)
        self.kernel_latency.add(kernels, latencies)
        self.queue_latency.add(queues, latencies)
        self._add_busy(queues, starts, ends, horizon)

    def _add_busy(self, queues: Groups, starts: Integers, ends: Integers, horizon: int) -> None:
        order = np.argsort(queues.codes, kind="stable")
        rows_by_queue = np.split(order, np.bincount(queues.codes).cumsum()[:-1])
        rows_by_gpu = defaultdict(list)
        for queue, rows in zip(queues.labels[1:], rows_by_queue[1:], strict=True):
            self.queues[queue].add(starts[rows], ends[rows], horizon)
            rows_by_gpu[self._gpu_of_queue.get(queue)].append(rows)
        for gpu, pieces in rows_by_gpu.items():
            rows = np.concatenate(pieces)
            self.gpus[gpu].add(starts[rows], ends[rows], horizon)


def _horizons(trace: Trace) -> list[int]:
    """Return, for each part of `packets`, the earliest start in its process's later parts."""
    firsts = [
        (part["process"].iloc[0], int(part["start"].to_numpy(np.int64, na_value=_NEVER).min()))
        for part in trace.scan("packets", ["process", "start"])
    ]
    earliest: defaultdict[int, int] = defaultdict(lambda: _NEVER)
    horizons = []
    for process, first in reversed(firsts):
        horizons.append(earliest[process])
        earliest[process] = min(earliest[process], first)
    return horizons[::-1]


def _gpu_keys(table: pd.DataFrame) -> list[Hashable]:
    return list(zip(table["process"], table["gpu"], strict=True))


def _busy_columns(times: dict[Hashable, BusyTime], keys: Iterable[Hashable]) -> dict[str, Any]:
    found = [times.get(key, BusyTime()) for key in keys]
    return {
        "busy_ns": nullable([one.busy for one in found]),
        "idle_ns": nullable([one.idle for one in found]),
    }


def _kernel_table(counts: pd.DataFrame, sums: _Sums) -> pd.DataFrame:
    table = counts[["kernel", "origin"]].assign(
        calls=counts["dispatches"],
        **sums.durations.columns(counts["kernel"], timed="count", **_DURATION),
        **sums.kernel_latency.columns(counts["kernel"], **_LATENCY),
    )
    table["share"] = table["total_ns"] / (table["total_ns"].sum() or 1)
    return largest_first(table, "total_ns")
