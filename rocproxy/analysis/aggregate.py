"""Runs aggregates over a table, part by part, so that memory does not grow with the trace."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

import pandas as pd

from rocproxy.trace import Trace

State = TypeVar("State")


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

    def of_part(self, part: pd.DataFrame) -> State:
        """Return the state of one part. Other aggregates share `part`, so leave it unchanged."""

    def merge(self, earlier: State, later: State) -> State:
        """Join the states of adjacent runs of parts. This may reuse both, and is associative."""


def aggregate(
    trace: Trace,
    table: str,
    aggregates: Sequence[Aggregate[Any]],
    on_progress: Callable[[int], None] = lambda _: None,
) -> list[Any]:
    """Return each aggregate's state for the whole table, which is read once.

    `on_progress` is told how many rows have been dealt with so far.
    """
    states, done = [one.empty() for one in aggregates], 0
    for part in trace.scan(table, [name for one in aggregates for name in one.columns]):
        states = [
            one.merge(state, one.of_part(part))
            for one, state in zip(aggregates, states, strict=True)
        ]
        done += len(part)
        on_progress(done)
    return states
