"""Edges from the packet or copy that completes a signal to those that wait for it.

Signals are reused, so a waiter is tied to the last producer of its signal that was submitted before
it. The next one is taken instead if there is no such producer, or if GPU times show that the waiter
outlasted the next one too. A signal that only the host sets gives no edge. In a part of a run, a
waiter with no earlier producer may have had one that was left out, so only GPU times can tie it to
the next. There is no edge where work that the trace lacks, as in a pause, may be the true producer.

An edge has `process` and `signal`, and for `producer_` and `waiter_` each: `queue` (COPY for a
copy), `index`, `time`, `start` and `end` (-1 if unknown), and `row`, the position among the packets
or the copies as they were given.
"""

from collections.abc import Callable, Iterable, Iterator
from heapq import merge

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rocproxy.analysis import holes
from rocproxy.trace import Trace
from rocproxy.trace.compute.columns import Columns
from rocproxy.trace.tables.schema import DEP_SIGNALS, NEVER

COPY = -1
COPY_COLUMNS = ["process", "index", "time", "start", "end", "completion_signal", *DEP_SIGNALS]
PACKET_COLUMNS = ["queue", *COPY_COLUMNS]

_UNKNOWN = -1
# The problems of a trace that can hide an earlier use of a signal.
_HIDING = {"outside_window", "before_delay", *holes.CAUSES}
# The most waits to keep for signals that have no producer yet. Most of those signals never get
# one, because the host sets them.
_MOST_OPEN_WAITS = 1 << 16
_PLACE = ("queue", "index", "row", "time", "start", "end")
_USE = np.dtype([("signal", "u8"), *((name, "i8") for name in ("process", *_PLACE, "produces"))])

Uses = NDArray[np.void]


def scan_edges(
    trace: Trace, tracked: Callable[[Iterable[Columns]], Iterable[Columns]] = iter
) -> Iterator[pd.DataFrame]:
    """Yield a trace's edges, part by part. `row` counts in the order of `Trace.scan`.

    The parts of `packets` and of `copies` pass through `tracked`, which can report progress.
    """
    packets = tracked(trace.scan_columns("packets", PACKET_COLUMNS))
    copies = tracked(trace.scan_columns("copies", COPY_COLUMNS))
    partial = any(problem.cause in _HIDING for problem in trace.problems)
    missing = holes.Holes(trace)
    for edges in edges_of_parts(packets, copies, partial=partial):
        yield edges[~_is_doubtful(edges, missing)]


def _is_doubtful(edges: pd.DataFrame, missing: holes.Holes) -> NDArray[np.bool_]:
    """Say of each edge whether work that the trace lacks may be the waiter's true producer."""
    produced, completed, waited, released = (
        edges[name].to_numpy()
        for name in ("producer_time", "producer_end", "waiter_time", "waiter_end")
    )
    first, last = np.minimum(produced, waited), np.maximum.reduce([produced, waited, released])
    # A signal is not reused while its producer is still running.
    was_running: NDArray[np.bool_] = (produced <= waited) & (waited < completed)
    return missing.between(edges["process"].to_numpy(), first, last) & ~was_running


def edges_of_parts(
    packets: Iterable[Columns], copies: Iterable[Columns], *, partial: bool = False
) -> Iterator[pd.DataFrame]:
    """Yield the edges among parts that come by process, and then roughly by time."""
    held = np.empty(0, _USE)
    before = (_UNKNOWN, 0)
    for begins, uses in merge(_parts(packets), _parts(copies), key=lambda part: part[0]):
        same_process = begins[0] == before[0]
        # Neighbouring parts overlap a little in time, so the previous part's uses are kept.
        edges, held = _match(held, before[1] if same_process else NEVER, partial)
        yield edges
        held, before = np.concatenate([held, uses]) if same_process else uses, begins
    yield _match(held, NEVER, partial)[0]


def _parts(parts: Iterable[Columns]) -> Iterator[tuple[tuple[int, int], Uses]]:
    """Yield the process and first time of each part that uses signals, and those uses."""
    first_row = 0
    for part in parts:
        if len(uses := _uses(part, first_row)):
            yield (int(uses["process"][0]), int(uses["time"].min())), uses
        first_row += len(part)


def _uses(rows: Columns, first_row: int) -> Uses:
    """Return one record for each signal that a row waits for or completes."""
    columns = [rows.numbers(name) for name in DEP_SIGNALS]
    # A packet that names a signal twice waits for it once.
    for slot, column in enumerate(columns):
        for earlier in columns[:slot]:
            columns[slot] = column = np.where(column == earlier, 0, column)
    signals = np.stack([*columns, rows.numbers("completion_signal")])
    slots, positions = np.nonzero(signals)
    uses = np.empty(len(slots), _USE)
    uses["signal"], uses["produces"] = signals[slots, positions], slots == len(DEP_SIGNALS)
    uses["row"], uses["queue"] = first_row + positions, COPY
    for name in ("process", "queue", "index", "time", "start", "end"):
        if name in rows:
            uses[name] = rows.numbers(name, _UNKNOWN)[positions]
    return uses


def _match(uses: Uses, horizon: int, partial: bool) -> tuple[pd.DataFrame, Uses]:
    """Return the edges that no use after `horizon` can change, and the uses still needed."""
    uses = uses[np.lexsort([uses[key] for key in ("produces", "row", "time", "signal", "process")])]
    produces = uses["produces"] == 1
    producers, waits = uses[produces], uses[~produces]
    following = np.cumsum(produces)[~produces]
    padded = np.concatenate([producers, np.zeros(1, _USE)])
    last, coming = padded[following - 1], padded[following]
    has_last, has_coming = _same_signal(last, waits), _same_signal(coming, waits)

    # A queue cannot get to a later packet while it waits, and a copy does not wait for itself.
    blocked = (coming["queue"] == waits["queue"]) & (
        (waits["queue"] != COPY) | (coming["row"] == waits["row"])
    )
    timed = (coming["end"] != _UNKNOWN) & (waits["end"] != _UNKNOWN)
    is_first_use = np.zeros_like(has_last) if partial else ~has_last
    fits = np.where(timed, coming["end"] <= waits["end"], is_first_use)
    takes_coming = has_coming & ~blocked & fits
    settled = (waits["time"] < horizon) & (
        (has_coming & (coming["time"] < horizon)) | (has_last & (waits["end"] < horizon))
    )
    tied = (settled | (horizon == NEVER)) & (takes_coming | has_last)
    edges = _edges(np.where(takes_coming, coming, last)[tied], waits[tied])

    superseded = _same_signal(padded[1:], producers) & (padded[1:]["time"] < horizon)
    old = waits["time"] < horizon
    overdue = waits[~settled & old]
    overdue = overdue[np.argsort(overdue["time"])[-_MOST_OPEN_WAITS:]]
    return edges, np.concatenate([producers[~superseded], overdue, waits[~old]])


def _same_signal(these: Uses, those: Uses) -> NDArray[np.bool_]:
    same: NDArray[np.bool_] = these["signal"] == those["signal"]
    same &= these["process"] == those["process"]
    return same


def _edges(producers: Uses, waiters: Uses) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "process": waiters["process"],
            "signal": waiters["signal"],
            **{f"producer_{name}": producers[name] for name in _PLACE},
            **{f"waiter_{name}": waiters[name] for name in _PLACE},
        }
    )
