"""The rule about a few ranks that do other work than the rest, or take longer over it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from rocproxy.analysis.findings.block import Block
from rocproxy.analysis.findings.evidence import Evidence
from rocproxy.analysis.findings.finding import Finding, Spot
from rocproxy.analysis.findings.rows import Is
from rocproxy.analysis.findings.rule import Rule
from rocproxy.analysis.findings.senders import SenderCounts, total
from rocproxy.analysis.findings.tally import Example, PatternTally
from rocproxy.text import duration, shorten_kernel
from rocproxy.trace import Trace

_LOSSES = ["lost", "paused", "before_delay", "after_duration", "dropped", "missing"]
_LEAST_RANKS = 3
_LEAST_DIFFERENCE, _DIFFERENT_SHARE = 10, 0.2
_SLOWER, _LEAST_DELAY_NS = 1.25, 1_000_000
_COPIES = ""  # the key under which copies are counted among the kernels' names


def _count(block: Block, tally: PatternTally) -> None:
    launches = block.are(Is.LAUNCH)[block.own]
    if not launches.any():
        return
    codes, names = block.kernels
    counts = np.bincount(codes[block.own][launches]).tolist()
    tally.kernels.update({name: n for name, n in zip(names, counts, strict=False) if n})
    first = block.own.start + int(launches.argmax())
    last = block.own.stop - 1 - int(launches[::-1].argmax())
    tally.offer("launches", Example(0, block.spot(first, last)))


def _judge(evidence: Evidence) -> Iterator[Finding]:
    ranks: dict[int, list[SenderCounts]] = {rank: [] for rank in _whole_ranks(evidence.trace)}
    ranks |= {ours[0].rank: ours for ours in evidence.grouped("rank") if ours[0].rank in ranks}
    if len(ranks) >= _LEAST_RANKS and (found := _other_work(ranks) or _slower(ranks)):
        yield found


def _whole_ranks(trace: Trace) -> list[int]:
    """Return the ranks that have finished, and whose packets were all recorded."""
    queues, processes = trace.queues, trace.processes
    partial = queues["rank"][(queues[_LOSSES].sum(axis=1) > 0) | ~queues["proxied"]]
    running = [launch.rank for launch in trace.launches if not launch.finished]
    if None in running:
        return []
    return sorted({*processes["rank"].dropna().tolist()} - {*partial.dropna(), *running})


def _other_work(ranks: dict[int, list[SenderCounts]]) -> Finding | None:
    sent = {rank: _sent(senders) for rank, senders in ranks.items()}
    # A kernel that fewer than half of the ranks launch has a median of zero, and needs no column.
    senders = Counter(name for counts in sent.values() for name in counts)
    common = [name for name, count in senders.items() if 2 * count >= len(ranks)]
    table = np.array([[counts[name] for name in common] for counts in sent.values()], np.int64)
    medians = np.sort(table, axis=0)[len(ranks) // 2]
    rare = np.array([counts.total() for counts in sent.values()]) - table.sum(axis=1)
    apart = pd.Series(np.abs(table - medians).sum(axis=1) + rare, [*ranks])
    odd = apart[apart >= max(_LEAST_DIFFERENCE, _DIFFERENT_SHARE * medians.sum())]
    if not 0 < 2 * len(odd) < len(ranks):
        return None
    rank = odd.index.tolist()[odd.argmax()]
    usual = Counter(dict(zip(common, medians.tolist(), strict=True)))
    name = max([*usual, *sent[rank]], key=lambda name: abs(sent[rank][name] - usual[name]))
    what = f"launches of {shorten_kernel(name or 'unnamed kernels', 60)}"
    return Finding(
        name=ODD_RANK.name,
        title="A rank unlike the others",
        evidence=f"Rank {rank} has {sent[rank][name]:,} {'copies' if name == _COPIES else what}, "
        f"where the median of {len(ranks):,} ranks is {usual[name]:,}. In all it differs by "
        f"{odd[rank]:,} from the usual {usual.total():,} launches and copies.",
        size=int(odd.sum()),
        unit="launches and copies",
        cost=20,
        advice="If the ranks should do the same, check how the work is divided, and what only "
        "this rank does, such as output: at each collective, all wait for the last.",
        example=_example(rank, ranks[rank], name or None),
        ranks=odd.index.tolist(),
    )


def _sent(senders: list[SenderCounts]) -> Counter[str | None]:
    sent: Counter[str | None] = Counter()
    for sender in senders:
        sent.update(sender.tally.kernels)
    if copies := total(senders, "async_copies"):
        sent[_COPIES] = copies
    return sent


def _slower(ranks: dict[int, list[SenderCounts]]) -> Finding | None:
    times = pd.Series({rank: total(senders, "kernel_ns") for rank, senders in ranks.items()})
    usual = int(times.median())
    odd = times[times >= max(_SLOWER * usual, usual + _LEAST_DELAY_NS)]
    if not usual or odd.empty:
        return None
    rank = odd.index.tolist()[odd.argmax()]
    return Finding(
        name=ODD_RANK.name,
        title="A rank unlike the others",
        evidence=f"The kernels of rank {rank} run for {duration(odd[rank])}, where the median of "
        f"{len(ranks):,} ranks is {duration(usual)}.",
        size=int((odd - usual).sum()),
        unit="ns",
        time_ns=int((odd - usual).sum()),
        advice="Check whether its share of the data is larger, and whether its GPU is shared or "
        "throttled. If the time is in a collective's kernel, it is this rank that waits.",
        example=_example(rank, ranks[rank], None),
        ranks=odd.index.tolist(),
    )


def _example(rank: int, senders: list[SenderCounts], kernel: str | None) -> Spot:
    """Return an example from the rank's queue with the most launches of `kernel`, or of any."""
    launching = [one for one in senders if one["launches"]]
    if not launching:
        return Spot(rank=rank, kernel=kernel)
    queue = max(launching, key=lambda one: (one.tally.kernels[kernel], one["launches"]))
    return replace(queue.example("launches"), kernel=kernel, range=None, site=None)


ODD_RANK = Rule(name="odd_rank", count_block=_count, judge=_judge)
