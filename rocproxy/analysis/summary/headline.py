"""The few counts that close a run. They need no pandas, so that the user does not wait for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rocproxy.analysis.aggregate import Aggregate
from rocproxy.analysis.counts import TOTALS, KernelName, PacketCounter, PacketCounts
from rocproxy.analysis.summary.sent import count_sent
from rocproxy.analysis.transfers import (
    Moved,
    Transfers,
    add_up,
    counts_by_calls,
    total_of,
    transfer_counters,
)
from rocproxy.trace.records import Row
from rocproxy.trace.stored import StoredTrace, schema_of

MOST_COUNTED = 5_000_000
"""With more packets than this, a headline reads none, and takes the totals from `queues`."""

QUEUE_FACTS = ["queue", "process", "pid", "rank", "gpu", "agent", "size", "error"]


@dataclass(frozen=True)
class Headline:
    """The fields of `Summary` with these names, as plain values. None stands for null."""

    packets: int
    sent: int | None
    kinds: Mapping[str, int]
    """Empty, like the other counts of packets, if there were too many to read."""
    kernels: Mapping[KernelName, int]
    """Dispatches by name and origin."""
    unknown_formats: Mapping[str, int]
    queues: list[Row]
    ranks: int
    copies: Moved
    fills: Moved
    """Both have only their counts and sizes, and are zero if there was too much to read."""


def headline(trace: StoredTrace) -> Headline:
    """Count what a recorded trace holds. It reads at most MOST_COUNTED packets."""
    is_counted = trace.count("packets") <= MOST_COUNTED
    counts, transfers = _count(trace) if is_counted else (PacketCounts(), {})
    return Headline(
        packets=trace.count("packets"),
        sent=count_sent(trace),
        kinds=_largest_first(counts.kinds()),
        kernels=_largest_first(counts.kernels),
        unknown_formats=_largest_first(counts.formats),
        queues=_queues(trace, counts if is_counted else None),
        ranks=len({row["rank"] for row in trace.rows("processes", ["rank"])} - {None}),
        copies=total_of(transfers, "copy").sizes_only(),
        fills=total_of(transfers, "fill").sizes_only(),
    )


def _count(trace: StoredTrace) -> tuple[PacketCounts, Transfers]:
    counters = {one.table: one for one in transfer_counters(trace)}
    counts, of_kernels = _read(trace, "packets", [PacketCounter(), counters.pop("packets")])
    if trace.count("calls") > MOST_COUNTED:
        return counts, {}
    others = [_read(trace, table, [counter])[0] for table, counter in counters.items()]
    return counts, add_up(trace, [of_kernels, *others], by_calls=counts_by_calls(trace))


def _read(trace: StoredTrace, table: str, aggregates: Sequence[Aggregate[Any]]) -> list[Any]:
    """Count in this process. Starting workers would take longer than the counting."""
    schema = schema_of(table, [name for one in aggregates for name in one.columns])
    states = [one.empty() for one in aggregates]
    for part in trace.parts(table):
        rows = part.columns(schema)
        for at, one in enumerate(aggregates):
            states[at] = one.merge(states[at], one.of_part(rows))
    return states


def _largest_first(counts: Mapping[Any, int]) -> dict[Any, int]:
    return dict(sorted(counts.items(), key=lambda item: (-item[1], _by_name(item[0]))))


def _by_name(key: str | tuple[str | None, ...]) -> list[str]:
    return [key] if isinstance(key, str) else [text or "" for text in key]


def _queues(trace: StoredTrace, counts: PacketCounts | None) -> list[Row]:
    rows = sorted(trace.rows("queues", [*QUEUE_FACTS, "recorded"]), key=lambda row: row["queue"])
    if counts is None:
        return [{**row, "packets": row["recorded"]} for row in rows]
    queues = {row["queue"]: {**row, **dict.fromkeys(TOTALS, 0)} for row in rows}
    for queue, totals in counts.queues().items():
        # A queue has no row if that part of `queues` is damaged.
        queues.setdefault(queue, {**dict.fromkeys(QUEUE_FACTS), "queue": queue}).update(totals)
    return [*queues.values()]
