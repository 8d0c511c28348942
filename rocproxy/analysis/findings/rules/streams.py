"""Rules about work that could overlap, and runs in turn because it shares a queue."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from rocproxy.analysis.findings.block import Block
from rocproxy.analysis.findings.evidence import Evidence
from rocproxy.analysis.findings.finding import MANY, OFTEN, Advice, Finding
from rocproxy.analysis.findings.rows import SMALL_GRID, UNKNOWN, Is
from rocproxy.analysis.findings.rule import Rule
from rocproxy.analysis.findings.senders import SenderCounts, place_of, share, total
from rocproxy.analysis.findings.tally import PatternTally
from rocproxy.text import numbered, plural

_ONE_QUEUE_SHARE = 0.95
_SMALL_SHARE = 0.5
_THREAD_SHARE = 0.1
_MOST_QUEUES_LISTED = 4

_MORE_QUEUES = Advice(
    hip="HIP shares GPU_MAX_HW_QUEUES queues, by default 4, among all streams of one priority. If "
    "this work should overlap, raise that variable or use fewer streams.",
    python="HIP shares GPU_MAX_HW_QUEUES queues, by default 4, among all streams of one priority. "
    "If this work should overlap, use fewer streams, or raise that variable before the GPU "
    "library is imported.",
)
_OWN_STREAMS = Advice(
    hip="If the threads are independent, give each a stream of its own (hipStreamNonBlocking, or "
    "hipStreamPerThread).",
    python="If the threads are independent, give each a stream of its own: torch.cuda.Stream(), "
    "or cupy.cuda.Stream(non_blocking=True).",
)


def _count_sharing(block: Block, tally: PatternTally) -> None:
    """Count the launches that stand behind another stream's, with no wait between the two."""
    streams = block["stream"]
    if (streams == streams[0]).all():
        return
    rows = np.flatnonzero(block.are(Is.LAUNCH) | block.are(Is.ORDERING))
    streams = np.where(block.are(Is.LAUNCH)[rows], streams[rows], UNKNOWN)
    earlier, later = streams[:-1], streams[1:]
    switches = (earlier != later) & (earlier != UNKNOWN) & (later != UNKNOWN)
    # The wait may be among packets that were left out.
    switches &= np.diff(block["index"][rows]) == np.diff(rows)
    switches &= (rows[1:] >= block.own.start) & (rows[1:] < block.own.stop)
    behind = np.zeros(len(block), bool)
    behind[rows[1:][switches]] = True
    tally.mark("behind", block, behind)
    numbers, counts = np.unique([earlier[switches], later[switches]], return_counts=True)
    tally.sharing.update(dict(zip(numbers.tolist(), counts.tolist(), strict=True)))


def _sharing(queue: SenderCounts) -> list[int]:
    """Return the streams that keep taking turns in a queue."""
    return sorted(stream for stream, turns in queue.tally.sharing.items() if turns >= OFTEN)


def _judge_sharing(evidence: Evidence) -> Iterator[Finding]:
    found = [one for one in evidence.senders if len(_sharing(one)) > 1]
    if not found:
        return
    size, place = total(found, "behind"), place_of(found, "behind")
    process = place["example"].process
    ours = [one for one in found if one.process == process]
    texts = [f"queue {one.queue} has {numbered('stream', _sharing(one))}" for one in ours]
    listed = "; ".join(texts[:_MOST_QUEUES_LISTED])
    if more := len(texts[_MOST_QUEUES_LISTED:]):
        listed += f"; and {plural(more, 'more queue')}"
    yield Finding(
        name=STREAMS_SHARE_QUEUE.name,
        title="Streams that share a queue",
        evidence=f"{size:,} launches stand behind a kernel of another stream: {listed}.",
        size=size,
        unit="launches",
        cost=2,
        advice=evidence.advise(_MORE_QUEUES, process),
        **place,
    )


def _count_threads(block: Block, tally: PatternTally) -> None:
    launches = block.are(Is.LAUNCH)
    if not block.count(launches):
        return
    tally.mark(
        "in_turn", block, launches & block.are(Is.ORDERED) & block.are(Is.SMALL), extra_rows=1
    )
    codes, names = block.kernels
    own = launches[block.own]
    threads, codes = block["tid"][block.own][own], codes[block.own][own]
    is_one = (threads == threads[0]).all()
    for tid in (threads[:1] if is_one else np.unique(threads)).tolist():
        counts = np.bincount(codes if is_one else codes[threads == tid]).tolist()
        tally.threads.update({(tid, names[code]): n for code, n in enumerate(counts) if n})


def _workers(queue: SenderCounts) -> int:
    """Return how many threads launch the same kernels into a queue.

    Threads with different kernels are the stages of one chain, as a forward and a backward pass.
    """
    kernels: defaultdict[int, Counter[str | None]] = defaultdict(Counter)
    for (tid, name), count in queue.tally.threads.items():
        if tid != UNKNOWN:
            kernels[tid][name] = count
    main, *others = sorted(kernels.values(), key=lambda one: -one.total()) or [Counter()]
    alike = [one for one in others if one.total() >= OFTEN and one.keys() == main.keys()]
    is_shared = sum(one.total() for one in alike) >= _THREAD_SHARE * queue["launches"]
    return 1 + len(alike) * is_shared


def _judge_threads(evidence: Evidence) -> Iterator[Finding]:
    found = []
    for ours in evidence.grouped("process", "gpu"):
        main = max(ours, key=lambda one: one["launches"])
        has_all = main["launches"] >= _ONE_QUEUE_SHARE * total(ours, "launches")
        is_small = main["in_turn"] >= max(MANY, _SMALL_SHARE * main["launches"])
        if has_all and is_small and _workers(main) > 1:
            found.append(main)
    if not found:
        return
    size, place = total(found, "in_turn"), place_of(found, "in_turn")
    yield Finding(
        name=SERIALISED.name,
        title="Work serialised on one queue",
        evidence=f"{share(size, total(found, 'launches'), 'launches')} have at most "
        f"{SMALL_GRID:,} work-items, too few to fill a GPU, and run one after another on a queue "
        f"that {max(map(_workers, found)):,} threads share.",
        size=size,
        unit="launches",
        advice=evidence.advise(_OWN_STREAMS, place["example"].process),
        explained_by=[STREAMS_SHARE_QUEUE.name],
        **place,
    )


STREAMS_SHARE_QUEUE = Rule(
    name="streams_share_queue",
    count_block=_count_sharing,
    judge=_judge_sharing,
    needs=["calls", "barriers"],
)
SERIALISED = Rule(
    name="serialised_queue", count_block=_count_threads, judge=_judge_threads, needs=["headers"]
)
