"""Turns the rows of a trace's tables into the timeline's events, each on a track."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rocproxy.analysis.statistics import Integers, integers
from rocproxy.text import size
from rocproxy.trace.compute.arrays import Mask
from rocproxy.trace.tables.copies import DIRECTIONS
from rocproxy.trace.tables.packets import KINDS
from rocproxy.trace.tables.shmem import SHMEM_SOURCES

EVENT = np.dtype(
    [
        *((name, "i8") for name in ("start", "length", "count", "busy")),
        *((name, "i4") for name in ("track", "label", "depth", "record")),
    ]
)
"""`record` is a row of the table. An aggregate has a `count`, and `busy` of its time was work."""

Events = NDArray[np.void]

UNKNOWN = -1
"""A depth, size or direction that is null, and the `length` of a range that never ended."""


class Track(NamedTuple):
    """One process's events of one sort. `key` is a thread, queue, direction or source."""

    process: int
    table: str
    key: int
    role: str = ""  # Of a queue's two tracks, "sent" and "gpu".

    @property
    def title(self) -> str:
        """What the timeline calls it."""
        if self.table == "packets":
            return f"Queue {self.key}"
        if self.table == "copies" and self.key == UNKNOWN:
            return "Copies, direction unknown"
        if self.table == "copies":
            return f"Copies {DIRECTIONS[self.key].replace('_to_', ' → ')}"
        if self.table == "shmem":
            return f"rocSHMEM {SHMEM_SOURCES[self.key]}"
        return f"Thread {self.key}" if self.key else "Ranges"


@dataclass(frozen=True)
class EventBatch:
    """Events of one frame, and their tracks' `keys`. So far `label` is a place in `labels`."""

    role: str
    keys: Integers
    events: Events
    labels: list[str]


def _batch(
    keys: Integers, labels: "pd.Series[Any]", starts: Integers, ends: Integers
) -> EventBatch:
    events = np.zeros(len(keys), EVENT)
    events["label"], events["record"] = _codes(labels), np.arange(len(keys))
    events["start"], events["length"] = starts, np.maximum(ends - starts, 0)
    events["count"], events["depth"] = 1, UNKNOWN
    return EventBatch("", keys, events, labels.cat.categories.tolist())


def _codes(column: "pd.Series[Any]") -> Integers:
    return np.asarray(column.cat.codes, np.int64)


def _or_else(column: "pd.Series[int]", others: Integers) -> Integers:
    return np.where(column.notna(), column.to_numpy(np.int64, na_value=0), others)


def _packets(part: pd.DataFrame) -> Iterator[EventBatch]:
    queues, times, kernels = integers(part["queue"]), integers(part["time"]), part["kernel"]
    labels = [*kernels.cat.categories.tolist(), *KINDS]
    kinds = _codes(part["kind"])
    codes = np.where(kernels.notna(), _codes(kernels), len(labels) - len(KINDS) + kinds)
    sent = _batch(queues, kernels, times, times).events
    sent["label"] = codes
    timed: Mask = (part["start"].notna() & part["end"].notna()).to_numpy()
    ran = sent[timed]
    ran["start"] = integers(part["start"][timed])
    ran["length"] = np.maximum(integers(part["end"][timed]) - ran["start"], 0)
    ran["busy"] = ran["length"] * (kinds[timed] == KINDS.index("dispatch"))
    sent["depth"] = part["depth"].to_numpy(np.int64, na_value=UNKNOWN)
    yield EventBatch("sent", queues, sent, labels)
    yield EventBatch("gpu", queues[timed], ran, labels)


def _copies(part: pd.DataFrame) -> Iterator[EventBatch]:
    starts = _or_else(part["start"], integers(part["time"]))
    codes, sizes = pd.factorize(part["bytes"].to_numpy(np.int64, na_value=UNKNOWN))
    texts = ["copy" if one == UNKNOWN else size(one) for one in sizes.tolist()]
    labels = pd.Series(texts, dtype="category").take(codes)
    yield _batch(_codes(part["direction"]), labels, starts, _or_else(part["end"], starts))


def _ranges(part: pd.DataFrame) -> Iterator[EventBatch]:
    starts, threads = integers(part["start"]), part["tid"].to_numpy(np.int64, na_value=0)
    batch = _batch(threads, part["name"], starts, _or_else(part["end"], starts))
    batch.events["length"][part["end"].isna() & (part["kind"] != "mark")] = UNKNOWN
    yield batch


def _shmem(part: pd.DataFrame) -> Iterator[EventBatch]:
    times, sources = (
        integers(part["time"]),
        _codes(part["source"].cat.set_categories(SHMEM_SOURCES)),
    )
    ends = _or_else(part["end"], _or_else(part["start"], times))
    yield _batch(sources, part["command"], times, ends)


class EventSource(NamedTuple):
    """How a table becomes events, and the columns which that needs."""

    batches: Callable[[pd.DataFrame], Iterator[EventBatch]]
    columns: list[str]


_PLACE = ["process", "start", "end"]
SOURCES = {
    "ranges": EventSource(_ranges, [*_PLACE, "tid", "name", "kind"]),
    "packets": EventSource(_packets, [*_PLACE, "time", "queue", "kind", "kernel", "depth"]),
    "copies": EventSource(_copies, [*_PLACE, "time", "direction", "bytes"]),
    "shmem": EventSource(_shmem, [*_PLACE, "time", "source", "command"]),
}
"""In the order of their tracks."""
