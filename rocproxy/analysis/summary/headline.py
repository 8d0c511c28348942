"""The few counts that close a run. They need no pandas, so that the user does not wait for it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from rocproxy.analysis.counts import TOTALS, KernelName, PacketCounter, PacketCounts
from rocproxy.analysis.summary.sent import count_sent
from rocproxy.trace.compute import arrays
from rocproxy.trace.records import Row
from rocproxy.trace.stored import StoredTrace, schema_of
from rocproxy.trace.tables.packets import TRANSFERS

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
    transfer_kernels: Mapping[str, int]
    queues: list[Row]
    ranks: int
    copies: int
    copied_bytes: int | None


def headline(trace: StoredTrace) -> Headline:
    """Count what a recorded trace holds. It reads at most MOST_COUNTED packets."""
    is_counted = trace.count("packets") <= MOST_COUNTED
    counts = _count_packets(trace) if is_counted else PacketCounts()
    return Headline(
        packets=trace.count("packets"),
        sent=count_sent(trace),
        kinds=_largest_first(counts.kinds()),
        kernels=_largest_first(counts.kernels),
        unknown_formats=_largest_first(counts.formats),
        transfer_kernels={verb: counts.transfers[verb] for verb in TRANSFERS},
        queues=_queues(trace, counts if is_counted else None),
        ranks=len({row["rank"] for row in trace.rows("processes", ["rank"])} - {None}),
        copies=trace.count("copies"),
        copied_bytes=_copied_bytes(trace),
    )


def _count_packets(trace: StoredTrace) -> PacketCounts:
    """Count in this process. Starting workers would take longer than the counting."""
    counter, counts = PacketCounter(), PacketCounts()
    schema = schema_of("packets", counter.columns)
    for part in trace.parts("packets"):
        counter.merge(counts, counter.of_part(part.columns(schema)))
    return counts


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


def _copied_bytes(trace: StoredTrace) -> int:
    parts = trace.scan_arrow("copies", ["bytes"])
    return sum(int(arrays.int64_column(part, "bytes").sum()) for part in parts)
