"""Rules about who sets the pace: a host that outruns the GPU, or a GPU that waits for launches.

Both depend on the GPU's speed, so neither is judged on a simulated one.
"""

from collections.abc import Iterator

import numpy as np

from rocproxy.analysis.findings.block import Block
from rocproxy.analysis.findings.evidence import Evidence
from rocproxy.analysis.findings.finding import MANY, Finding
from rocproxy.analysis.findings.rows import UNKNOWN, Is
from rocproxy.analysis.findings.rule import Rule
from rocproxy.analysis.findings.senders import place_of, share, total
from rocproxy.analysis.findings.tally import PatternTally
from rocproxy.analysis.statistics import Integers
from rocproxy.text import duration
from rocproxy.trace.compute.arrays import Mask

_FULL = 0.9

_STRETCH = 16  # gaps between dispatches; a power of two
_LONGEST_GAP_NS = 200_000  # a longer gap means that the host does other work too
_LATENCY_NS = 20_000  # a packet sent this long before the GPU was free did not hold it up
_BOUND_SHARE = 0.1


def _count_full(block: Block, tally: PatternTally) -> None:
    if block.slots:
        tally.mark("at_full", block, block["depth"] >= int(_FULL * block.slots))


def _judge_full(evidence: Evidence) -> Iterator[Finding]:
    if found := [one for one in evidence.senders if one["at_full"] >= MANY]:
        size, slots = total(found, "at_full"), max(found, key=lambda one: one["at_full"]).slots
        yield Finding(
            name=FULL_QUEUE.name,
            title="A full queue",
            evidence=f"{share(size, total(found, 'packets'), 'packets')} found at least "
            f"{_FULL:.0%} of the queue's {slots:,} slots taken.",
            size=size,
            unit="packets",
            advice="The GPU sets the pace, and launches block until a slot is free. Faster "
            "launches gain nothing: speed up or fuse the kernels, or see what a barrier at the "
            "head of the queue waits for. If the thread has other work, raise "
            "ROC_AQL_QUEUE_SIZE.",
            **place_of(found, "at_full"),
        )


def _count_bound(block: Block, tally: PatternTally) -> None:
    dispatches = block.are(Is.DISPATCH)
    pairs = block.after(dispatches)[1:] & dispatches[1:]  # one for each gap between rows
    if np.count_nonzero(pairs) < _STRETCH:
        return
    if "end" in block:
        pairs, waits = _waits(block, pairs)
        waited, start = np.concatenate([[0], waits]).cumsum(), block["start"]
        # Over a stretch, this rises if the queue waits for more than half of the time.
        lead = 2 * waited - start
        begins = (lead[_STRETCH:] > lead[:-_STRETCH]) & _all_of_stretch(pairs)
    else:
        quick = np.diff(block["time"]) <= _LONGEST_GAP_NS
        begins = _all_of_stretch(pairs & quick & (block["depth"][1:] == 0))
    if not begins.any():
        return
    # Mark every gap that lies in a stretch, and then the dispatches on both sides of it.
    margin = np.zeros(_STRETCH - 1, bool)
    gaps = ~_all_of_stretch(~np.concatenate([margin, begins, margin]))
    after_gap, before_gap = np.concatenate([[False], gaps]), np.concatenate([gaps, [False]])
    tally.mark("bound", block, after_gap | before_gap, extra_rows=_STRETCH)
    if "end" in block:
        tally.counts["bound_ns"] += int(np.where(gaps, waits, 0)[block.own].sum())


def _waits(block: Block, pairs: Mask) -> tuple[Mask, Integers]:
    """Return the pairs that are timed and close, and how long the GPU waited within each."""
    start, end = block["start"], block["end"]
    gaps, timed = start[1:] - end[:-1], end != UNKNOWN
    pairs = pairs & timed[:-1] & timed[1:] & (gaps <= _LONGEST_GAP_NS)
    # Where the source has no submit times, `time` is `start`, and every gap counts.
    sent_late = end[:-1] - block["time"][1:] < _LATENCY_NS
    return pairs, np.where(pairs & (gaps > 0) & sent_late, gaps, 0)


def _all_of_stretch(mask: Mask) -> Mask:
    """For each window of _STRETCH consecutive values, return whether all are true."""
    for power in range(_STRETCH.bit_length() - 1):
        mask = mask[1 << power :] & mask[: -(1 << power)]
    return mask


def _judge_bound(evidence: Evidence) -> Iterator[Finding]:
    found = [
        one
        for one in evidence.senders
        if one["bound"] >= max(MANY, _BOUND_SHARE * one["dispatches"])
    ]
    if not found:
        return
    size = total(found, "bound")
    what = "each finds the queue empty, so the GPU takes them as fast as they come"
    if waited := total(found, "bound_ns"):
        what = f"the queue waits longer between kernels than they run: {duration(waited)} in all"
    yield Finding(
        name=LAUNCH_BOUND.name,
        title="Launch-bound stretches",
        evidence=f"{share(size, total(found, 'dispatches'), 'dispatches')} are in stretches where "
        f"{what}.",
        size=size,
        unit="dispatches",
        time_ns=waited or None,
        cost=5,
        explained_by=["graph_candidate"],
        advice="These kernels are shorter than a launch. Fuse them, give each more work, or "
        "replay them as a graph. Faster kernels gain nothing here.",
        **place_of(found, "bound"),
    )


FULL_QUEUE = Rule(
    name="full_queue", count_block=_count_full, judge=_judge_full, needs=["depth", "queue_state"]
)
LAUNCH_BOUND = Rule(
    name="launch_bound",
    count_block=_count_bound,
    judge=_judge_bound,
    needs=["some_packets"],
    needs_one_of=["gpu_times", "depth"],
)
