"""Summarizes what rocSHMEM was asked to do, part by part and so in bounded memory."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rocproxy.analysis.aggregate import Aggregate, aggregate
from rocproxy.analysis.findings.evidence import Evidence
from rocproxy.analysis.findings.finding import Finding
from rocproxy.analysis.findings.rule import judge
from rocproxy.analysis.findings.rules.shmem import RULES
from rocproxy.analysis.peers import GPUS, PES, as_messages, count_accesses
from rocproxy.analysis.shmem.backlog import Backlog, rings_table
from rocproxy.analysis.shmem.notes import notes
from rocproxy.analysis.shmem_counts import (
    PE_COLUMNS,
    ShmemTotals,
    UsageCounter,
    count_usage,
    frame_of,
)
from rocproxy.analysis.statistics import LabelledRows, Statistics, integers, largest_first
from rocproxy.trace import Trace
from rocproxy.trace.compute.columns import Columns
from rocproxy.trace.tables.shmem_commands import COLLECTIVES, GETS, PUTS

COMMANDS, MEMORY = "commands", "memory"
"""The values of `traffic.source`."""

_POWERS = 1 << np.arange(63)


@dataclass(frozen=True)
class ShmemSummary:
    """A trace's rocSHMEM commands and host calls. Times are in nanoseconds."""

    commands: int
    host_calls: int
    operations: pd.DataFrame
    """source, command, pe, count, bytes"""
    traffic: pd.DataFrame
    """sender, receiver, messages, bytes, source, between: in the direction of the data.

    The source is `commands` or `memory`. Memory is accessed between `PEs`, or a process's `GPUs`.
    """
    accesses: pd.DataFrame
    """between, kernel, pe, peer, and the sums of `Trace.peer_accesses`. Needs `--sim-compute`."""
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
    aggregates: list[Aggregate[Any]] = [_OperationCounter(trace), UsageCounter(), Backlog(trace)]
    totals, usage, rings = aggregate(trace, "shmem", aggregates, on_progress)
    counts, accesses = totals.operations.table(), count_accesses(trace)
    # The rules get what was counted here, so that they need not read the tables again.
    evidence = Evidence(trace, other_counts={count_usage: usage, count_accesses: accesses})
    commands = int(counts["count"][counts["source"] == "device"].sum())
    matrices = [_traffic(usage.messages.table()).assign(source=COMMANDS, between=PES)]
    for between in (PES, GPUS):
        messages = as_messages(accesses[accesses["between"] == between])
        matrices.append(_traffic(messages).assign(source=MEMORY, between=between))
    kernels = largest_first(totals.kernels.table(), "count")
    return ShmemSummary(
        commands=commands,
        host_calls=int(counts["count"].sum()) - commands,
        operations=counts,
        traffic=pd.concat(matrices, ignore_index=True),
        accesses=accesses,
        collectives=counts[counts["command"].isin(COLLECTIVES)]
        .groupby(["source", "command"], as_index=False)
        .agg(pes=("pe", "nunique"), count=("count", "sum"), bytes=("bytes", "sum")),
        sizes=_sizes(totals.sizes.table()),
        latency=totals.latency.table(),
        rings=rings_table(rings),
        kernels=kernels.rename(columns={"count": "commands"}),
        findings=judge(RULES, evidence),
        notes=notes(trace, counts, accesses),
    )


def _traffic(sent: pd.DataFrame) -> pd.DataFrame:
    is_get = sent["is_get"].astype(bool)
    flows = sent.assign(
        sender=sent["peer"].where(is_get, sent["pe"]),
        receiver=sent["pe"].where(is_get, sent["peer"]),
        messages=sent["count"],
    )
    cells = flows.groupby(["sender", "receiver"], as_index=False)[["messages", "bytes"]].sum()
    return cells.astype("int64")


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

    def absorb(self, other: "_Latency") -> None:
        for key, statistics in other._spreads.items():
            self._spreads[key].absorb(statistics)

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


class _Totals:
    def __init__(self) -> None:
        self.operations = ShmemTotals("source", "command", "pe")
        self.sizes = ShmemTotals("up_to", "is_get")
        self.kernels = ShmemTotals("kernel")
        self.latency = _Latency()


class _OperationCounter:
    """The aggregate that gives _Totals."""

    columns = (*PE_COLUMNS, "source", "queue", "command", "bytes", "time", "start", "end")

    def __init__(self, trace: Trace) -> None:
        self._ties = trace.kernel_ties if trace.timed else None

    def empty(self) -> _Totals:
        return _Totals()

    def of_part(self, part: Columns) -> _Totals:
        rows, totals = frame_of(part), _Totals()
        totals.operations.add(rows)
        moves = rows[rows["command"].isin(PUTS + GETS) & rows["bytes"].notna()]
        buckets = _POWERS[:-1].searchsorted(integers(moves["bytes"]))
        totals.sizes.add(moves[["is_get", "bytes"]].assign(up_to=_POWERS[buckets]))
        if self._ties is not None:
            on_device = rows[rows["source"] == "device"]
            totals.kernels.add(on_device.join(self._ties.columns(on_device)))
        totals.latency.add(rows)
        return totals

    def merge(self, earlier: _Totals, later: _Totals) -> _Totals:
        earlier.operations.absorb(later.operations)
        earlier.sizes.absorb(later.sizes)
        earlier.kernels.absorb(later.kernels)
        earlier.latency.absorb(later.latency)
        return earlier
