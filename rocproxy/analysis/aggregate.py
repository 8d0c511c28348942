"""Runs aggregates over a table, part by part, so that memory does not grow with the trace."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol, TypeVar

import numpy as np
import pyarrow as pa

from rocproxy import phases
from rocproxy.trace.compute import workers
from rocproxy.trace.compute.columns import Columns
from rocproxy.trace.files import parts
from rocproxy.trace.files.listing import Part
from rocproxy.trace.stored import StoredTrace
from rocproxy.trace.tables import TABLES

State = TypeVar("State")

# The parts in a task: long tasks send fewer states back, and short ones balance the load.
_FEWEST_PARTS, _MOST_PARTS, _TASKS = 8, 32, 32
_KEPT_BYTES = 30 << 20


class Aggregate(Protocol[State]):
    """A result that can be taken from each part alone, and then merged in the order of the parts.

    A part has rows of one process. Its queues are interleaved, and each is in index order. The
    aggregate and its states may be pickled and sent to another machine.
    """

    @property
    def columns(self) -> Sequence[str]:
        """The columns that `of_part` needs."""

    def empty(self) -> State:
        """Return the state of no rows."""

    def of_part(self, part: Columns) -> State:
        """Return the state of one part. Other aggregates share `part`, so leave it unchanged."""

    def merge(self, earlier: State, later: State) -> State:
        """Join the states of adjacent runs of parts. This may reuse both, and is associative."""


def aggregate(
    trace: StoredTrace,
    table: str,
    aggregates: Sequence[Aggregate[Any]],
    on_progress: Callable[[int], None] = lambda _: None,
    only: Sequence[Part] | None = None,
) -> list[Any]:
    """Return each aggregate's state for the whole table, or `only` some parts, read once.

    The work is shared among this machine's cores, or else the workers of `trace.scheduler`. The
    same states are merged in the same order either way. `on_progress` is told how many rows have
    been dealt with so far.
    """
    columns = [name for one in aggregates for name in one.columns]
    found = trace.parts(table) if only is None else only
    tasks = workers.runs_of(found, min(max(len(found) // _TASKS, _FEWEST_PARTS), _MOST_PARTS))
    work = partial(_of_parts, aggregates, parts.select(table, columns))
    states, done = [one.empty() for one in aggregates], 0
    total, things = sum(part.rows for part in found), TABLES[table].plural
    phases.advance(0, total, things)
    for later, task in zip(workers.run(work, tasks, trace.scheduler), tasks, strict=True):
        states = _merged(aggregates, states, later)
        for part in task:
            done += part.rows
            on_progress(done)
        phases.advance(done, total, things)
    return states


def _of_parts(
    aggregates: Sequence[Aggregate[Any]], schema: pa.Schema, task: Sequence[Part]
) -> list[Any]:
    # Once glibc has freed a block this large, it keeps smaller ones for reuse. Until then it hands
    # each part's arrays back to the kernel, and a fifth of the time goes on page faults.
    np.empty(_KEPT_BYTES, np.uint8)
    states = [one.empty() for one in aggregates]
    for part in task:
        rows = part.columns(schema)
        states = _merged(aggregates, states, [one.of_part(rows) for one in aggregates])
    return states


def _merged(
    aggregates: Sequence[Aggregate[Any]], earlier: list[Any], later: list[Any]
) -> list[Any]:
    return [one.merge(*pair) for one, *pair in zip(aggregates, earlier, later, strict=True)]
