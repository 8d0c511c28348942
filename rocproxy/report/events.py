"""The timeline's events and tracks, and helpers for making them from the rows of a table."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rocproxy.analysis.statistics import Integers, integers

EVENT = np.dtype(
    [
        *((name, "i8") for name in ("start", "length", "count", "busy")),
        *((name, "i4") for name in ("track", "label", "depth", "record")),
    ]
)
"""`record` is the number of its row in the table. A bin stands for `count` events, and its
`record` is the number that `Origins` gives to the event whose label it has.

`busy` is how many nanoseconds of the event or bin were spent in kernels.
"""

Events = NDArray[np.void]

UNKNOWN = -1
"""A depth, size or direction that is null, and the `length` of what never ended."""


class Track(NamedTuple):
    """A row of the timeline. `key` tells a process's tracks of one table apart, as a queue does."""

    process: int
    table: str
    key: int
    role: str = ""  # "sent" or "gpu" for a queue's two tracks, "stream" for a stream's


@dataclass(frozen=True)
class EventBatch:
    """The events of one frame, and the key of each one's track. `label` indexes `labels`."""

    role: str
    keys: Integers
    events: Events
    labels: list[str]


class EventSource(NamedTuple):
    """How the rows of a table become events."""

    batches: Callable[[pd.DataFrame], Iterator[EventBatch]]
    columns: list[str]
    """What `batches` reads, besides the time columns that the table's definition names."""
    track_title: Callable[[int], str]
    """Returns the title of the track with a given `key`."""


def batch_of(
    keys: Integers, labels: "pd.Series[Any]", starts: Integers, ends: Integers
) -> EventBatch:
    """Return one event for each row, given its track's key, its label and its times."""
    events = np.zeros(len(keys), EVENT)
    events["label"], events["record"] = codes_of(labels), np.arange(len(keys))
    events["start"], events["length"] = starts, np.maximum(ends - starts, 0)
    events["count"], events["depth"] = 1, UNKNOWN
    return EventBatch("", keys, events, labels.cat.categories.tolist())


def events_on(events: Events, tracks: list[Track], table: str, role: str) -> Integers:
    """Return the positions of the events on the tracks that have this table and role."""
    wanted = np.array([(track.table, track.role) == (table, role) for track in tracks])
    return np.flatnonzero(wanted[events["track"]])


def codes_of(column: "pd.Series[Any]") -> Integers:
    """Return the codes of a categorical column, with UNKNOWN for null."""
    return np.asarray(column.cat.codes, np.int64)


def or_else(column: "pd.Series[int]", others: Integers) -> Integers:
    """Return the values of `column`, and those of `others` where it is null."""
    return np.where(column.notna(), integers(column), others)
