"""The few counts that close a run. They need no pandas, so that the user does not wait for it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rocproxy.analysis.summary.sent import count_sent
from rocproxy.trace.aql import format_name
from rocproxy.trace.compute import arrays
from rocproxy.trace.records import Row
from rocproxy.trace.stored import StoredTrace
from rocproxy.trace.tables.packets import BARRIERS, UNDECODED

MOST_COUNTED = 5_000_000
"""Beyond this many packets a headline reads none of them, and goes by the table `queues`."""

QUEUE_FACTS = ["queue", "process", "pid", "rank", "gpu", "agent", "size", "error"]
_KERNEL_KEY = ["kind", "kernel", "origin", "transfer"]
_FORMAT_KEY = ["kind", "header", "vendor_format"]


@dataclass(frozen=True)
class Headline:
    """The fields of `Summary` with these names, as plain values. None stands for null."""

    packets: int
    sent: int | None
    kinds: Mapping[str, int]
    """Empty, like the other counts of packets, if there were too many to read."""
    kernels: Mapping[tuple[str | None, str | None], int]
    """Dispatches by name and origin."""
    unknown_formats: Mapping[str, int]
    transfer_kernels: Mapping[str, int]
    queues: list[Row]
    ranks: int
    copies: int
    copied_bytes: int | None


def headline(trace: StoredTrace) -> Headline:
    """Count what a recorded trace holds, in a time that does not grow past MOST_COUNTED."""
    is_counted = trace.count("packets") <= MOST_COUNTED
    by_queue: Counter[Any] = Counter()
    by_kernel: Counter[Any] = Counter()
    by_format: Counter[Any] = Counter()
    columns = ["queue", *_KERNEL_KEY, *_FORMAT_KEY]
    for part in trace.scan_arrow("packets", columns) if is_counted else ():
        by_queue.update(found := _count(part, ["queue", "kind"]))
        by_kernel.update(_count(part, _KERNEL_KEY))
        if any(kind in UNDECODED for _, kind in found):
            by_format.update(_count(part, _FORMAT_KEY))
    kinds, kernels, transfers, formats = (Counter[Any]() for _ in range(4))
    for (kind, name, origin, verb), size in by_kernel.items():
        kinds[kind] += size
        if kind == "dispatch":
            kernels[name, origin] += size
            transfers[verb] += size
    for key, size in by_format.items():
        if name := format_name(*key):
            formats[name] += size
    return Headline(
        packets=trace.count("packets"),
        sent=count_sent(trace),
        kinds=_largest_first(kinds),
        kernels=_largest_first(kernels),
        unknown_formats=_largest_first(formats),
        transfer_kernels=transfers,
        queues=_queues(trace, by_queue if is_counted else None),
        ranks=len({row["rank"] for row in trace.rows("processes", ["rank"])} - {None}),
        copies=trace.count("copies"),
        copied_bytes=_copied_bytes(trace),
    )


def _count(part: pa.Table, columns: list[str]) -> dict[tuple[Any, ...], int]:
    """Return how many rows have each combination of values."""
    codes, labels = zip(*(_coded(part[name].combine_chunks()) for name in columns), strict=True)
    shape = [len(some) for some in labels]
    groups, keys = arrays.factorize(np.asarray(np.ravel_multi_index(codes, shape)))
    picks = zip(labels, np.unravel_index(keys, shape), strict=True)
    values = ([some[code] for code in picked.tolist()] for some, picked in picks)
    return dict(zip(zip(*values, strict=True), np.bincount(groups).tolist(), strict=True))


def _coded(column: pa.Array) -> tuple[NDArray[Any], list[Any]]:
    """Return each row's position among the column's values, and those. The last is None."""
    if pa.types.is_dictionary(column.type):
        codes, labels = arrays.values_of(column.indices, np.int32), column.dictionary.to_pylist()
    else:
        codes, distinct = arrays.factorize(arrays.values_of(column, arrays.dtype_of(column.type)))
        codes, labels = codes.astype(np.int32), distinct.tolist()
    return np.where(arrays.valid_of(column), codes, len(labels)), [*labels, None]


def _largest_first(counts: Mapping[Any, int]) -> dict[Any, int]:
    return dict(sorted(counts.items(), key=lambda item: (-item[1], _by_name(item[0]))))


def _by_name(key: str | tuple[str | None, ...]) -> list[str]:
    return [key] if isinstance(key, str) else [text or "" for text in key]


def _queues(trace: StoredTrace, by_queue: Counter[Any] | None) -> list[Row]:
    rows = sorted(trace.rows("queues", [*QUEUE_FACTS, "recorded"]), key=lambda row: row["queue"])
    if by_queue is None:
        return [{**row, "packets": row["recorded"]} for row in rows]
    sent = {"packets": 0, "dispatches": 0, "barriers": 0}
    queues: dict[int, dict[str, Any]] = {row["queue"]: {**row, **sent} for row in rows}
    for (queue, kind), size in by_queue.items():
        # A queue lacks its row if that part is damaged.
        row = queues.setdefault(queue, {**dict.fromkeys(QUEUE_FACTS), "queue": queue, **sent})
        row["packets"] += size
        row["dispatches"] += size * (kind == "dispatch")
        row["barriers"] += size * (kind in BARRIERS)
    return [*queues.values()]


def _copied_bytes(trace: StoredTrace) -> int:
    parts = trace.scan_arrow("copies", ["bytes"])
    return sum(int(arrays.integers(part, "bytes").sum()) for part in parts)
