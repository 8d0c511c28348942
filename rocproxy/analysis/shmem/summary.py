"""Summarizes what rocSHMEM was asked to do, part by part and so in bounded memory."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rocproxy.analysis.findings.evidence import Evidence
from rocproxy.analysis.findings.finding import Finding
from rocproxy.analysis.findings.rule import judge
from rocproxy.analysis.findings.rules.shmem import RULES
from rocproxy.analysis.shmem.notes import notes
from rocproxy.analysis.shmem_counts import ShmemTotals, ShmemUsage, count_usage, scan_shmem
from rocproxy.analysis.statistics import Integers, LabelledRows, Statistics, integers, largest_first
from rocproxy.trace import Trace
from rocproxy.trace.tables.schema import NEVER
from rocproxy.trace.tables.shmem_commands import COLLECTIVES, GETS, PUTS

_POWERS = 1 << np.arange(63)


@dataclass(frozen=True)
class ShmemSummary:
    """A trace's rocSHMEM commands and host calls. Times are in nanoseconds."""

    commands: int
    host_calls: int
    operations: pd.DataFrame
    """source, command, pe, count, bytes"""
    traffic: pd.DataFrame
    """sender, receiver, messages, bytes: puts, atomics, and gets in the direction of their data"""
    collectives: pd.DataFrame
    """source, command, pes, count, bytes. A PE's bytes are those of one contribution."""
    sizes: pd.DataFrame
    """up_to, puts, gets: how many moved more than half of `up_to` bytes, and at most that"""
    latency: pd.DataFrame
    """source, command, and count, mean and max of `wait` (to submit) and `run` (to completion)"""
    rings: pd.DataFrame
    """pe, queue, commands, mean_backlog, peak_backlog, unsubmitted"""
    kernels: pd.DataFrame
    """kernel, commands, bytes. Needs `--timing`. Commands with no kernel share a row."""
    findings: list[Finding]
    notes: list[str]
    """Why traffic may not be in the trace."""


def summarize_shmem(
    trace: Trace, on_progress: Callable[[int], None] = lambda _: None
) -> ShmemSummary:
    """Summarize `trace.shmem`. `on_progress` is told how many rows have been dealt with so far."""
    operations = ShmemTotals("source", "command", "pe")
    sizes, kernels = ShmemTotals("up_to", "is_get"), ShmemTotals("kernel")
    latency, usage = _Latency(), ShmemUsage()
    processes = trace.processes
    backlog = _Backlog(set(processes["process"][processes["lost_shmem_times"].fillna(0) > 0]))
    done = 0
    for part in scan_shmem(trace):
        on_device = part[part["source"] == "device"]
        operations.add(part)
        moves = part[part["command"].isin(PUTS + GETS) & part["bytes"].notna()]
        buckets = _POWERS[:-1].searchsorted(integers(moves["bytes"]))
        sizes.add(moves[["is_get", "bytes"]].assign(up_to=_POWERS[buckets]))
        if trace.timed:
            kernels.add(on_device.join(trace.kernel_ties.columns(on_device)))
        latency.add(part)
        backlog.add(on_device[on_device["queue"].notna()])
        usage.add(part)
        done += len(part)
        on_progress(done)
    counts = operations.table()
    # The rules get what was counted here, so that they need not read the table again.
    evidence = Evidence(trace, other_counts={count_usage: usage})
    commands = int(counts["count"][counts["source"] == "device"].sum())
    return ShmemSummary(
        commands=commands,
        host_calls=done - commands,
        operations=counts,
        traffic=_traffic(usage.messages.table()),
        collectives=counts[counts["command"].isin(COLLECTIVES)]
        .groupby(["source", "command"], as_index=False)
        .agg(pes=("pe", "nunique"), count=("count", "sum"), bytes=("bytes", "sum")),
        sizes=_sizes(sizes.table()),
        latency=latency.table(),
        rings=backlog.table(),
        kernels=largest_first(kernels.table(), "count").rename(columns={"count": "commands"}),
        findings=judge(RULES, evidence),
        notes=notes(trace, counts),
    )


def _traffic(sent: pd.DataFrame) -> pd.DataFrame:
    is_get = sent["is_get"].astype(bool)
    flows = sent.assign(
        sender=sent["peer"].where(is_get, sent["pe"]),
        receiver=sent["pe"].where(is_get, sent["peer"]),
        messages=sent["count"],
    )
    return flows.groupby(["sender", "receiver"], as_index=False)[["messages", "bytes"]].sum()


def _sizes(totals: pd.DataFrame) -> pd.DataFrame:
    gets = totals["count"].where(totals["is_get"].astype(bool), 0)
    table = totals.assign(puts=totals["count"] - gets, gets=gets)
    return table.groupby("up_to", as_index=False)[["puts", "gets"]].sum()


class _Latency:
    """How long each kind of operation waits to be submitted, and how long it then runs."""

    _STEPS = (("wait", "time", "start"), ("run", "start", "end"))

    def __init__(self) -> None:
        self._spreads: defaultdict[tuple[str, str], Statistics] = defaultdict(Statistics)

    def add(self, part: pd.DataFrame) -> None:
        for source, steps in (("device", self._STEPS), ("host", self._STEPS[1:])):
            ours = part["source"] == source
            for step, first, last in steps:
                # A command that was seen only as an MPI call has no ring, and no pickup time.
                known = ours & part["queue"].notna() if step == "wait" else ours
                took = (part[last] - part[first])[known].dropna()
                groups = LabelledRows.of(*pd.factorize(part["command"][took.index]))
                self._spreads[source, step].add(groups, integers(took))

    def table(self) -> pd.DataFrame:
        tables = []
        for source in ("device", "host"):
            steps = {step: self._spreads[source, step] for step, *_ in self._STEPS}
            names = sorted({str(name) for one in steps.values() for name in one.spreads})
            columns: dict[str, Any] = {"source": source, "command": pd.array(names, dtype="str")}
            for step, statistics in steps.items():
                fields = {f"{step}_count": "count"}
                fields |= {f"{step}_{field}_ns": field for field in ("mean", "max")}
                columns |= statistics.columns(names, **fields)
            tables.append(pd.DataFrame(columns))
        return pd.concat(tables, ignore_index=True)


@dataclass
class _Ring:
    waiting: Integers  # the submit times of the commands that still waited at the last pickup
    commands: int = 0
    total: int = 0
    peak: int = 0

    @property
    def mean(self) -> int:
        return round(self.total / self.commands)

    @property
    def unsubmitted(self) -> int:
        return int(np.count_nonzero(self.waiting == NEVER))


class _Backlog:
    """How many of a ring's commands were waiting at each pickup, including the one picked up."""

    def __init__(self, lacking_times: set[int]) -> None:
        self._lacking_times = lacking_times  # processes in which a null may mean a lost time
        self._rings: dict[Any, _Ring] = {}

    def add(self, rows: pd.DataFrame) -> None:
        times, starts = integers(rows["time"]), rows["start"].to_numpy(np.int64, na_value=NEVER)
        if len(rows) and rows["process"].iloc[0] in self._lacking_times:
            starts = np.where(starts == NEVER, times, starts)
        for key, ours in rows.groupby(["pe", "queue", "process"]).indices.items():
            ring = self._rings.setdefault(key, _Ring(np.empty(0, np.int64)))
            submits = np.sort(np.concatenate([ring.waiting, starts[ours]]), kind="stable")
            gone = submits.searchsorted(times[ours])
            depths = len(ring.waiting) + np.arange(1, len(ours) + 1) - gone
            ring.waiting = submits[gone[-1] :].copy()
            ring.commands += len(ours)
            ring.total += int(depths.sum())
            ring.peak = max(ring.peak, int(depths.max()))

    def table(self) -> pd.DataFrame:
        rows = [
            (pe, queue, ring.commands, ring.mean, ring.peak, ring.unsubmitted)
            for (pe, queue, _), ring in self._rings.items()
        ]
        columns = ["pe", "queue", "commands", "mean_backlog", "peak_backlog", "unsubmitted"]
        table = pd.DataFrame(rows, columns=columns, dtype="int64")
        return table.sort_values(["pe", "queue"], ignore_index=True)
