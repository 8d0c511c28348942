"""Picks calls out of a trace, reading no more of it than the caller asks for."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

import pandas as pd

from rocproxy.trace import Trace
from rocproxy.trace.hip_errors import NOT_READY, RCCL_IN_PROGRESS
from rocproxy.trace.tables.calls import RCCL_PREFIX


@dataclass(frozen=True, kw_only=True)
class CallFilter:
    """A call must match every field that is set, and any one of that field's values."""

    kinds: Collection[str] = ()
    apis: Collection[str] = ()
    """Plain text to find in the function's name."""
    streams: Collection[int] = ()
    calls: Collection[int] = ()
    ranks: Collection[int] = ()
    blocking: bool = False
    failed: bool = False

    def apply(self, calls: pd.DataFrame) -> pd.DataFrame:
        """Return the rows of `calls` that match."""
        keep = pd.Series(True, calls.index)
        for column, values in (
            (calls["kind"], self.kinds),
            (calls["stream"], self.streams),
            (calls["call"], self.calls),
            (calls["rank"].fillna(0), self.ranks),  # A program without a launcher is rank 0.
        ):
            if values:
                keep &= column.isin(values)
        if self.apis:
            keep &= containing(calls["api"], self.apis)
        if self.blocking:
            keep &= calls["blocking"]
        if self.failed:
            keep &= ~calls["result"].fillna(0).isin([0, NOT_READY])
            is_rccl = containing(calls["api"], [RCCL_PREFIX])
            keep &= ~(is_rccl & calls["result"].isin([RCCL_IN_PROGRESS]))
        return calls[keep]


def containing(names: "pd.Series[str]", texts: Collection[str]) -> "pd.Series[bool]":
    """Say of each row of a column of text whether it contains any of `texts`."""
    return names.isin([name for name in names.cat.categories if any(t in name for t in texts)])


def select_calls(
    trace: Trace,
    wanted: CallFilter,
    *,
    limit: int | None = None,
    on_progress: Callable[[int], None] = lambda _: None,
) -> Iterator[pd.DataFrame]:
    """Yield the first `limit` calls that match, in batches that are never empty.

    They come process by process, and each thread's in order. `on_progress` is told how many calls
    have been read so far.
    """
    done = 0
    for part in trace.scan("calls"):
        done += len(part)
        on_progress(done)
        batch = wanted.apply(part).sort_values("call", kind="stable").iloc[:limit]
        if len(batch):
            yield batch
        if limit is not None and (limit := limit - len(batch)) == 0:
            return
