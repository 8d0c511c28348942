"""Why a queue ran no kernel between the end of one dispatch and the start of the next."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from rocproxy.analysis.findings.block import Block
from rocproxy.analysis.findings.finding import MANY, Finding
from rocproxy.analysis.findings.rows import UNKNOWN, Is, Mask
from rocproxy.analysis.findings.rule import Job, Rule, total, who
from rocproxy.analysis.findings.tally import Tally
from rocproxy.analysis.statistics import Integers
from rocproxy.text import duration

_PAUSE_NS = 10_000_000
_IDLE_SHARE = 0.25

# Each cause in words, and what to try if it is the largest.
_CAUSES = {
    "pause": (
        "pauses of the host of 10 ms or more",
        "The host does something else, such as loading or compiling. If that is not just "
        "start-up, profile the host there, or give the GPU work first.",
    ),
    "sync": (
        "the host after a synchronisation",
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
}


def _count(block: Block, tally: Tally) -> None:
    rows = np.flatnonzero(block.are(Is.DISPATCH))
    earlier, later = rows[:-1], rows[1:]
    start, end, time = block["start"][later], block["end"][rows], block["time"][later]
    free = np.maximum.accumulate(end)[:-1]
    known = (end[:-1] != UNKNOWN) & (end[1:] != UNKNOWN)
    known &= np.diff(block["index"][rows]) == later - earlier  # nothing went unrecorded
    known &= (later >= block.own.start) & (later < block.own.stop)
    tally.counts["span_ns"] += int(((end[1:] - free).clip(0) * known).sum())
    gaps = (start - free).clip(0) * known
    unsent = (time - free).clip(0, gaps)

    def between(mask: Mask) -> Mask:
        return np.diff(mask.cumsum(dtype=np.int32)[rows]) > 0

    paused = unsent >= _PAUSE_NS
    synced = between(block.are(Is.BARRIER) & block.are(Is.SIGNALLING))
    # A barrier that the host itself waits for is over before the next packet is sent.
    waits = between(block.are(Is.WAITING) & ~block.are(Is.SYNC))
    waits |= between(block.are(Is.WAITING)) & (unsent == 0)
    barred = (later - earlier > 1) & (unsent == 0)
    sent = gaps - unsent
    causes: dict[str, Integers] = {
        "pause": unsent * paused,
        "sync": unsent * (~paused & synced),
        "host": unsent * (~paused & ~synced),
        "dependency": sent * waits,
        "barrier": sent * (~waits & barred),
        "latency": sent * (~waits & ~barred),
    }
    for cause, times in causes.items():
        if idle := int(times.sum()):
            tally.counts[cause] += idle
            tally.counts[cause, "gaps"] += int(np.count_nonzero(times))
            longest = int(times.argmax())
            spot = block.spot(int(later[longest]), int(later[longest]))
            spot = replace(spot, start=int(free[longest]), end=int(start[longest]))
            tally.show(cause, int(times[longest]), spot)


def _judge(job: Job) -> Iterator[Finding]:
    # A side queue is idle while the GPU works, so only the busiest of each GPU is judged.
    busiest = [
        max(ours, key=lambda one: one["span_ns"] - sum(one[cause] for cause in _CAUSES))
        for ours in job.grouped("process", "gpu")
    ]
    found = [
        one
        for one in busiest
        if one["dispatches"] >= MANY
        and sum(one[cause] for cause in _CAUSES) > _IDLE_SHARE * one["span_ns"]
    ]
    if not found:
        return
    times = {cause: ns for cause in _CAUSES if (ns := total(found, cause))}
    causes, idle = sorted(times, key=lambda cause: -times[cause]), sum(times.values())
    listed = ", ".join(f"{duration(times[cause])} for {_CAUSES[cause][0]}" for cause in causes)
    span = total(found, "span_ns")
    yield Finding(
        name=IDLE_TIME.name,
        title="Idle time",
        evidence=f"The busiest queue of a GPU ran no kernel for {duration(idle)} of "
        f"{duration(span)} ({idle / span:.0%}): {listed}.",
        size=idle,
        unit="ns",
        cost=1e-3,
        advice=_CAUSES[causes[0]][1],
        **who(found, causes[0]),
    )


def idle_table(job: Job) -> pd.DataFrame:
    """Return queue, process, rank, gpu, cause, gaps and idle_ns."""
    rows = [
        (one.queue, one.process, one.rank, one.gpu, cause, one[cause, "gaps"], one[cause])
        for one in job.senders
        for cause in _CAUSES
        if one[cause]
    ]
    dtypes = dict.fromkeys(["queue", "process", "rank", "gpu"], "Int64")
    dtypes |= {"cause": "object", "gaps": "int64", "idle_ns": "int64"}
    return pd.DataFrame(rows, columns=[*dtypes], dtype=object).astype(dtypes)


IDLE_TIME = Rule("idle_time", _count, _judge, [["gpu_times"], ["submit_times"]])
