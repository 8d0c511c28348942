"""The rule about small kernels that run one after another on one queue, and could use more."""

from collections.abc import Iterator

import numpy as np

from rocproxy.analysis.findings.block import Block
from rocproxy.analysis.findings.evidence import Evidence, SenderCounts, place_of, share, total
from rocproxy.analysis.findings.finding import MANY, Finding
from rocproxy.analysis.findings.rows import SMALL_GRID, UNKNOWN, Is
from rocproxy.analysis.findings.rule import Rule
from rocproxy.analysis.findings.tally import PatternTally

_ONE_QUEUE_SHARE = 0.95
_SMALL_SHARE = 0.5
_THREAD_SHARE = 0.1
_UNUSED_QUEUES = 3  # HIP makes up to two for itself: the null stream's, and one for graphs


def _count(block: Block, tally: PatternTally) -> None:
    launches = block.are(Is.LAUNCH)
    if not (count := block.count(launches)):
        return
    tally.mark(
        "in_turn", block, launches & block.are(Is.ORDERED) & block.are(Is.SMALL), extra_rows=1
    )
    threads = block["tid"][block.own]
    if (threads == threads[0]).all():
        tally.threads[int(threads[0])] += count
    else:
        tids, counts = np.unique(threads[launches[block.own]], return_counts=True)
        tally.threads.update(dict(zip(tids.tolist(), counts.tolist(), strict=True)))


def _threads(queue: SenderCounts) -> int:
    """Return how many threads launch into a queue, or 1 if one thread sends nearly everything."""
    counts = [count for tid, count in queue.tally.threads.items() if tid != UNKNOWN]
    busy = [count for count in counts if count >= MANY // 5]
    return len(busy) if sum(busy) - max(busy, default=0) >= _THREAD_SHARE * queue["launches"] else 1


def _judge(evidence: Evidence) -> Iterator[Finding]:
    reasons = []
    for ours in evidence.grouped("process", "gpu"):
        queues = [one for one in ours if one.queue is not None]
        main = max(ours, key=lambda one: one["launches"])
        if main["launches"] < _ONE_QUEUE_SHARE * total(ours, "launches"):
            continue
        if main["in_turn"] < max(MANY, _SMALL_SHARE * main["launches"]):
            continue
        if (threads := _threads(main)) > 1:
            reasons.append((main, f"{threads:,} threads share it"))
        elif (unused := sum(not one["dispatches"] for one in queues)) >= _UNUSED_QUEUES:
            reasons.append((main, f"{unused:,} other queues of its GPU run nothing"))
    if not reasons:
        return
    found = [queue for queue, _ in reasons]
    size = total(found, "in_turn")
    yield Finding(
        name=SERIALISED.name,
        title="Work serialised on one queue",
        evidence=f"{share(size, total(found, 'launches'), 'launches')} have at most "
        f"{SMALL_GRID:,} work-items, too few to fill a GPU, and run one after another on one "
        f"queue, while {max(reasons, key=lambda one: one[0]['in_turn'])[1]}.",
        size=size,
        unit="launches",
        advice="If some of these kernels are independent, launch them on streams of their own "
        "(hipStreamNonBlocking, or hipStreamPerThread). If they are on several streams already, "
        "raise GPU_MAX_HW_QUEUES: HIP shares that many queues, by default 4, among all streams.",
        **place_of(found, "in_turn"),
    )


SERIALISED = Rule(name="serialised_queue", count_block=_count, judge=_judge, needs=["headers"])
