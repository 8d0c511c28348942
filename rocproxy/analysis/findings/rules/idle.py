"""Why a queue ran no kernel between the end of one dispatch and the start of the next."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from rocproxy.analysis.findings.block import Block
from rocproxy.analysis.findings.evidence import Evidence
from rocproxy.analysis.findings.finding import MANY, Finding
from rocproxy.analysis.findings.rows import UNKNOWN, Is
from rocproxy.analysis.findings.rule import Rule
from rocproxy.analysis.findings.senders import SenderCounts, place_of, total
from rocproxy.analysis.findings.tally import Example, PatternTally
from rocproxy.analysis.statistics import Integers
from rocproxy.text import duration

_PAUSE_NS = 10_000_000
_RECURRING_PAUSES = 10
_IDLE_SHARE = 0.25

# Each cause in words, and what to try if it is the largest.
_CAUSES = {
    "pause": (
        "pauses of the host of 10 ms or more",
        "The host does something else, such as loading data. Profile it there, move that work "
        "to another thread, or give the GPU work first.",
    ),
    "sync": (
        "the host after a synchronisation or an event",
        "Synchronise less often, or send the next step before you wait for this one's results.",
    ),
    "host": (
        "the host between launches",
        "Move host work out from between the launches, fuse the kernels, or replay a graph.",
    ),
    "dependency": (
        "waits for a copy or another queue",
        "Start the copy or the other stream's work earlier, and wait for it just before its use.",
    ),
    "barrier": (
        "other barriers",
        "Record fewer events between the kernels.",
    ),
    "latency": (
        "launch latency",
        "The packets were there, and the GPU took this long to start them. Use fewer and longer "
        "kernels.",
    ),
    "queued": (
        "launch latency, or waits for a copy or another queue",
        "The kernels had been launched, and the source has no barriers to tell why they waited. "
        "Record with `rocproxy trace --timing` to see that.",
    ),
}

# The findings that say more exactly what is behind a cause.
_EXPLAINED_BY = {
    "sync": ("host_stalls", "sync_after_each_launch"),
    "host": ("launch_bound", "graph_candidate"),
    "latency": ("launch_bound", "graph_candidate"),
    "queued": ("launch_bound", "graph_candidate"),
}


def cause_in_words(cause: str) -> str:
    """Return a `cause` of `idle_table` as a phrase."""
    return _CAUSES[cause][0]


def _count(block: Block, tally: PatternTally) -> None:
    rows = np.flatnonzero(block.are(Is.DISPATCH))
    ends = block["end"].take(rows)
    # A gap is counted in the block that owns the dispatch after it.
    low, high = rows.searchsorted((block.own.start, block.own.stop)).tolist()
    low = max(low, 1)
    if high <= low:
        return
    earlier, later = rows[low - 1 : high - 1], rows[low:high]
    free = np.maximum.accumulate(ends[: high - 1])[low - 1 :]  # kernels can overlap
    known = (ends[low - 1 : high - 1] != UNKNOWN) & (ends[low:high] != UNKNOWN)
    if not block.adjacent.all():
        known &= block["index"][later] - block["index"][earlier] == later - earlier
    starts, is_imported = block["start"].take(later), block.are(Is.IMPORTED)[0]
    if is_imported:
        known &= block["time"].take(later) != starts  # which stands in for an unknown submission
    tally.counts["span_ns"] += int(np.maximum(ends[low:high] - free, 0).sum(where=known))
    gaps = np.where(known, np.maximum(starts - free, 0), 0)
    sent = block["sent_by" if "sent_by" in block else "time"].take(later)
    unsent = np.minimum(np.maximum(sent - free, 0), gaps)
    for found, times, at in _causes(block, earlier, later, unsent, gaps - unsent):
        # The imports that have GPU times have no barriers, which would show a wait.
        cause = "queued" if is_imported and found == "latency" else found
        if idle := int(times.sum()):
            tally.counts[cause] += idle
            tally.counts[cause, "gaps"] += int(np.count_nonzero(times))
            longest = int(times.argmax())
            gap = longest if at is None else at[longest]
            spot = block.spot(int(later[gap]), int(later[gap]))
            spot = replace(spot, start=int(free[gap]), end=int(starts[gap]))
            tally.offer(cause, Example(int(times[longest]), spot))


def _causes(
    block: Block, earlier: Integers, later: Integers, unsent: Integers, sent: Integers
) -> Iterator[tuple[str, Integers, Integers | None]]:
    """Yield each cause, its idle times, and the positions of their gaps (None means all gaps).

    Of each gap, `unsent` is the time before the host sent the later dispatch, and `sent` the time
    after. Both arrays are changed: a time is set to zero once it has a cause.
    """
    at = np.flatnonzero(unsent >= _PAUSE_NS)
    yield "pause", unsent[at], at
    in_time = unsent == 0
    unsent[at] = 0
    at = np.flatnonzero(later - earlier > 1)
    edges = np.column_stack([earlier[at] + 1, later[at]]).ravel()
    between = np.bitwise_or.reduceat(block["traits"], edges)[::2]
    # A barrier that the host waits for is over before the next packet is sent.
    last_waits = block.are(Is.WAITING)[later[at] - 1] & ~block.are(Is.SYNC)[later[at] - 1]
    waits = last_waits | (between & (1 << Is.WAITING) != 0) & in_time[at]
    synced = (between & (1 << Is.SIGNALLING) != 0) & ~last_waits
    for cause, times, gaps in (
        ("sync", unsent, at[synced]),
        ("dependency", sent, at[waits]),
        ("barrier", sent, at[~waits & in_time[at]]),
    ):
        yield cause, times[gaps], gaps
        times[gaps] = 0
    yield "host", unsent, None
    yield "latency", sent, None


def _idle(queue: SenderCounts) -> Counter[str]:
    """Return a queue's idle time by cause, without the few pauses of a program's start-up."""
    times = Counter({cause: queue[cause] for cause in _CAUSES if queue[cause]})
    if queue["pause", "gaps"] < _RECURRING_PAUSES:
        del times["pause"]
    return times


def _span(queue: SenderCounts) -> int:
    return queue["span_ns"] - queue["pause"] + _idle(queue)["pause"]


def _judge(evidence: Evidence) -> Iterator[Finding]:
    # A side queue is idle while the GPU works, so only the busiest of each GPU is judged.
    busiest = [
        max(ours, key=lambda one: one["kernel_ns"]) for ours in evidence.grouped("process", "gpu")
    ]
    found = [
        one
        for one in busiest
        if one["dispatches"] >= MANY and _idle(one).total() > _IDLE_SHARE * _span(one)
    ]
    if not found:
        return
    times, span = sum(map(_idle, found), Counter[str]()), sum(map(_span, found))
    causes, idle = times.most_common(), times.total()
    listed = ", ".join(f"{duration(ns)} for {cause_in_words(cause)}" for cause, ns in causes)
    text = (
        f"The busiest queue of a GPU ran no kernel for {duration(idle)} of {duration(span)} "
        f"({idle / span:.0%}): {listed}."
    )
    if rare := total(found, "pause") - times["pause"]:
        text += f" This leaves out {duration(rare)} in a few long pauses of the host."
    yield Finding(
        name=IDLE_TIME.name,
        title="Idle time",
        evidence=text,
        size=idle,
        unit="ns",
        time_ns=idle,
        explained_by=_EXPLAINED_BY.get(causes[0][0], ()),
        advice=_CAUSES[causes[0][0]][1],
        **place_of(found, causes[0][0]),
    )


def idle_table(evidence: Evidence) -> pd.DataFrame:
    """Return queue, process, rank, gpu, cause, gaps and idle_ns."""
    rows = [
        (one.queue, one.process, one.rank, one.gpu, cause, one[cause, "gaps"], one[cause])
        for one in evidence.senders
        for cause in _CAUSES
        if one[cause]
    ]
    dtypes = dict.fromkeys(["queue", "process", "rank", "gpu"], "Int64")
    dtypes |= {"cause": "object", "gaps": "int64", "idle_ns": "int64"}
    return pd.DataFrame(rows, columns=[*dtypes], dtype=object).astype(dtypes)


IDLE_TIME = Rule(
    name="idle_time",
    count_block=_count,
    judge=_judge,
    needs=["gpu_times", "submit_times", "some_packets"],
)
