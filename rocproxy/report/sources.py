"""The tables that the timeline shows, and how each becomes events."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from rocproxy.analysis.statistics import integers
from rocproxy.report import shmem
from rocproxy.report.events import UNKNOWN, EventBatch, EventSource, batch_of, codes_of, or_else
from rocproxy.text import size
from rocproxy.trace.compute.arrays import Mask
from rocproxy.trace.tables import TABLES
from rocproxy.trace.tables.copies import DIRECTIONS
from rocproxy.trace.tables.packets import KINDS


def _packets(part: pd.DataFrame) -> Iterator[EventBatch]:
    queues, times, kernels = integers(part["queue"]), integers(part["time"]), part["kernel"]
    labels = [*kernels.cat.categories.tolist(), *KINDS]
    kinds = codes_of(part["kind"])
    codes = np.where(kernels.notna(), codes_of(kernels), len(labels) - len(KINDS) + kinds)
    sent = batch_of(queues, kernels, times, times).events
    sent["label"] = codes
    timed: Mask = (part["start"].notna() & part["end"].notna()).to_numpy()
    ran = sent[timed]
    ran["start"] = integers(part["start"][timed])
    ran["length"] = np.maximum(integers(part["end"][timed]) - ran["start"], 0)
    ran["busy"] = np.where(kinds[timed] == KINDS.index("dispatch"), ran["length"], 0)
    sent["depth"] = integers(part["depth"], UNKNOWN)
    yield EventBatch("sent", queues, sent, labels)
    yield EventBatch("gpu", queues[timed], ran, labels)


def _copies(part: pd.DataFrame) -> Iterator[EventBatch]:
    starts = or_else(part["start"], integers(part["time"]))
    codes, sizes = pd.factorize(integers(part["bytes"], UNKNOWN))
    texts = ["copy" if one == UNKNOWN else size(one) for one in sizes.tolist()]
    labels = pd.Series(texts, dtype="category").take(codes)
    yield batch_of(codes_of(part["direction"]), labels, starts, or_else(part["end"], starts))


def _ranges(part: pd.DataFrame) -> Iterator[EventBatch]:
    starts, threads = integers(part["start"]), integers(part["tid"])
    batch = batch_of(threads, part["name"], starts, or_else(part["end"], starts))
    batch.events["length"][part["end"].isna() & (part["kind"] != "mark")] = UNKNOWN
    yield batch


def _calls(part: pd.DataFrame) -> Iterator[EventBatch]:
    starts = integers(part["start"])
    batch = batch_of(integers(part["tid"]), part["api"], starts, or_else(part["end"], starts))
    batch.events["length"][part["end"].isna()] = UNKNOWN
    yield batch


def _queue_title(queue: int) -> str:
    return f"Queue {queue}"


def _direction_title(direction: int) -> str:
    if direction == UNKNOWN:
        return "Copies, direction unknown"
    return f"Copies {DIRECTIONS[direction].replace('_to_', ' → ')}"


def _thread_title(tid: int) -> str:
    return f"Thread {tid}" if tid else "Ranges"


def _caller_title(tid: int) -> str:
    return f"Thread {tid} calls" if tid else "Calls"


SOURCES = {
    "ranges": EventSource(_ranges, ["tid", "name", "kind"], _thread_title),
    "calls": EventSource(_calls, ["tid", "api"], _caller_title),
    "packets": EventSource(_packets, ["queue", "kind", "kernel", "depth"], _queue_title),
    "copies": EventSource(_copies, ["direction", "bytes"], _direction_title),
    "shmem": shmem.EVENTS,
}
"""By table, in the order of their tracks."""


def event_columns(table: str) -> list[str]:
    """Return the columns of a table from which its events are made."""
    times = [*TABLES[table].window, *(TABLES[table].duration or ())]
    return [*dict.fromkeys(["process", *times, *SOURCES[table].columns])]
