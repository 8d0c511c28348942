"""Rules about who sets the pace: a host that outruns the GPU, or a GPU that waits for launches.

Both depend on the GPU's speed, so neither is judged on a simulated one.
"""

from collections.abc import Iterator

import numpy as np

from rocproxy.analysis.findings.block import Block
from rocproxy.analysis.findings.finding import MANY, Finding
from rocproxy.analysis.findings.rows import UNKNOWN, Is, Mask
from rocproxy.analysis.findings.rule import Job, Rule, share, total, who
from rocproxy.analysis.findings.tally import Tally
from rocproxy.analysis.statistics import Integers
from rocproxy.text import duration

_FULL = 0.9

_STRETCH = 16  # gaps between dispatches
_LONGEST_GAP_NS = 200_000  # in a longer one, the host does more than launch
_LATENCY_NS = 20_000  # a packet that was sent earlier than this was there in time
_BOUND_SHARE = 0.1


def _count_full(block: Block, tally: Tally) -> None:
    if block.slots:
        tally.mark("at_full", block, block["depth"] >= int(_FULL * block.slots))


def _judge_full(job: Job) -> Iterator[Finding]:
    if found := [one for one in job.senders if one["at_full"] >= MANY]:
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
            "head of the queue waits for. If the thread has other work, raise HIP's "
            "ROC_AQL_QUEUE_SIZE.",
            **who(found, "at_full"),
        )


def _count_bound(block: Block, tally: Tally) -> None:
    dispatches = block.are(Is.DISPATCH)
    pairs = block.after(dispatches)[1:] & dispatches[1:]
    if np.count_nonzero(pairs) < _STRETCH:
        return
    if "end" in block:
        bound, waits = _by_times(block, pairs)
        tally.counts["bound_ns"] += int(np.r_[0, waits * (bound[1:] & bound[:-1])][block.own].sum())
    else:
        bound = _by_depth(block, pairs)
    tally.mark("bound", block, bound, reach=_STRETCH)


def _by_times(block: Block, pairs: Mask) -> tuple[Mask, Integers]:
    """Return the dispatches in stretches that mostly wait, and the wait after each row."""
    start, end = block["start"], block["end"]
    gaps = (start[1:] - end[:-1]).clip(0)
    pairs = pairs & (end[:-1] != UNKNOWN) & (end[1:] != UNKNOWN) & (gaps <= _LONGEST_GAP_NS)
    # Where the source has no submit times, `time` is `start`, and every gap counts.
    waits = gaps * (pairs & (block["time"][1:] + _LATENCY_NS > end[:-1]))
    mostly = 2 * _sums(waits) > start[_STRETCH:] - start[:-_STRETCH]
    return _covered(mostly & (_sums(pairs) == _STRETCH)), waits


def _by_depth(block: Block, pairs: Mask) -> Mask:
    """Return the dispatches in stretches that always find the queue empty."""
    quick = np.diff(block["time"]) <= _LONGEST_GAP_NS
    return _covered(_sums(pairs & quick & (block["depth"][1:] == 0)) == _STRETCH)


def _sums(values: Integers | Mask) -> Integers:
    running: Integers = np.concatenate([[0], values.cumsum()])
    return running[_STRETCH:] - running[:-_STRETCH]


def _covered(firsts: Mask) -> Mask:
    """Return the rows of the stretches that begin at `firsts`."""
    margin = np.zeros(_STRETCH, bool)
    begun = np.concatenate([[False], margin, firsts, margin]).cumsum()
    return begun[_STRETCH + 1 :] > begun[: -_STRETCH - 1]


def _judge_bound(job: Job) -> Iterator[Finding]:
    found = [
        one for one in job.senders if one["bound"] >= max(MANY, _BOUND_SHARE * one["dispatches"])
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
        cost=5,
        advice="These kernels are shorter than a launch. Fuse them, give each more work, or "
        "replay them as a graph. Faster kernels gain nothing here.",
        **who(found, "bound"),
    )


FULL_QUEUE = Rule("full_queue", _count_full, _judge_full, [["depth"], ["queue_state"]])
LAUNCH_BOUND = Rule("launch_bound", _count_bound, _judge_bound, [["gpu_times", "depth"]])
