"""Repeated steps, found from the order of kernels alone, and those that could be a graph."""

import zlib
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import asdict, dataclass, replace

import numpy as np
import pandas as pd

from rocproxy.analysis.findings.block import Block
from rocproxy.analysis.findings.evidence import Evidence, SenderCounts, place_of
from rocproxy.analysis.findings.finding import MANY, Finding
from rocproxy.analysis.findings.repeats import Cycle, cycles
from rocproxy.analysis.findings.rows import Is
from rocproxy.analysis.findings.rule import Rule
from rocproxy.analysis.findings.tally import Example, PatternTally
from rocproxy.text import plural
from rocproxy.trace.compute.arrays import Mask

_GRAPH_REPEATS = 10


def _count(block: Block, tally: PatternTally) -> None:
    rows = np.flatnonzero(block.are(Is.LAUNCH))
    if not len(rows):
        return
    codes, names = block.kernels
    kernels = codes.take(rows)
    low, high = rows.searchsorted((block.own.start, block.own.stop)).tolist()
    replayed = _replayed(block)
    for cycle in cycles(kernels):
        if not (runs := _own_runs(cycle, low, high)):
            continue
        first = next(start for start, end in cycle.runs if end > low)
        step = tuple(names[code] for code in kernels[first : first + cycle.length].tolist())
        if None in step:
            continue
        key = _key(step)
        tally.steps.setdefault(key, step)
        tally.counts[key] += sum(end - start for start, end in runs)
        if replayed.any():
            counts = (np.count_nonzero(replayed[rows[start:end]]) for start, end in runs)
            tally.counts[key, "replayed"] += int(sum(counts))
        spot = block.spot(int(rows[first]), int(rows[first + cycle.length - 1]))
        span = block["index"][rows[[runs[0][0], runs[-1][1] - 1]]].tolist()
        tally.offer(key, Example(0, replace(spot, first_index=span[0], last_index=span[1])))


def _own_runs(cycle: Cycle, low: int, high: int) -> list[tuple[int, int]]:
    """Return a cycle's runs, clipped to the positions from `low` to before `high`."""
    runs = []
    for start, end in cycle.runs:
        # Only whole steps count. A run that continues in another block is rounded down later,
        # when its pieces have been added up.
        if low <= start and end <= high:
            runs.append((start, end - (end - start) % cycle.length))
        elif max(start, low) < min(end, high):
            runs.append((max(start, low), min(end, high)))
    return [(start, end) for start, end in runs if start < end]


def _key(step: tuple[str | None, ...]) -> Hashable:
    """Return a hash of a step that is the same in every process, whichever kernel comes first."""
    sums = {name: zlib.crc32(str(name).encode(errors="replace")) for name in set(step)}
    ring = np.array([sums[name] for name in (*step, *step[:1], *(step * 2)[1:2])], np.uint64)
    triples = (ring[:-2] * np.uint64(0x9E3779B1) + ring[1:-1]) * np.uint64(0x85EBCA77) + ring[2:]
    return len(step), int((triples * (triples >> np.uint64(29))).sum())


def _replayed(block: Block) -> Mask:
    """Return a mask of the kernels that a graph launched."""
    if "site" in block or not block.are(Is.BARRIER_VALUE).any():
        return block.are(Is.REPLAYED)
    # From ROCm 6.3 on, a graph ends in a barrier-value and a barrier-AND, neither with a fence.
    plain = ~block.are(Is.SYSTEM)
    ends = block.are(Is.BARRIER_VALUE) & plain & block.before(block.are(Is.SYNC) & plain)
    firsts, lasts = block.runs(block.are(Is.DISPATCH))
    graphs = block.before(ends)[lasts]
    return block.spans(firsts[graphs], lasts[graphs])


@dataclass(frozen=True)
class _Step:
    """A step, and all the queues that repeat it."""

    key: Hashable
    senders: list[SenderCounts]

    @property
    def kernels(self) -> tuple[str | None, ...]:
        return max(self.senders, key=lambda one: one[self.key]).tally.steps[self.key]

    def repeats(self, name: Hashable) -> list[int]:
        length = len(self.senders[0].tally.steps[self.key])
        return [one[name] // length for one in self.senders]

    @property
    def launches(self) -> int:
        return sum(self.repeats(self.key)) * len(self.kernels)


def _steps(senders: list[tuple[Hashable, SenderCounts]]) -> list[_Step]:
    by_key = defaultdict(list)
    for key, sender in senders:
        by_key[key].append(sender)
    steps = [_Step(key, ours) for key, ours in by_key.items()]
    return sorted(steps, key=lambda step: -step.launches)


def _judge(evidence: Evidence) -> Iterator[Finding]:
    steps = _steps(
        [
            (key, one)
            for one in evidence.senders
            for key, kernels in one.tally.steps.items()
            if len(kernels) > 1
            and one[key] >= max(MANY, _GRAPH_REPEATS * len(kernels))
            and 2 * one[key, "replayed"] < one[key]
        ]
    )
    if not steps:
        return
    step, size = steps[0], sum(one.launches for one in steps)
    text = (
        f"The same {len(step.kernels):,} kernels are launched in the same order "
        f"{max(step.repeats(step.key)):,} times."
    )
    if len(steps) > 1:
        verb = "are" if len(steps) > 2 else "is"
        text += f" There {verb} {plural(len(steps) - 1, 'more such step')}."
    yield Finding(
        name=GRAPH_CANDIDATE.name,
        title="A repeated step that could be a graph",
        evidence=text,
        size=size,
        unit="launches",
        cost=2,
        advice="If the kernels are short and their arguments stay the same, capture one step "
        "(hipStreamBeginCapture) and replay it (hipGraphLaunch), with any synchronisation outside "
        "the graph. Before ROCm 6.3, only --stacks tells whether this is a graph already.",
        **place_of(step.senders, step.key),
    )


def steps_table(evidence: Evidence) -> pd.DataFrame:
    """Return a row for each distinct step, the one with the most launches first."""
    rows = []
    for step in _steps([(key, one) for one in evidence.senders for key in one.tally.steps]):
        where, repeats = place_of(step.senders, step.key), step.repeats(step.key)
        replays = step.repeats((step.key, "replayed"))[repeats.index(max(repeats))]
        counts = {"length": len(step.kernels), "repeats": max(repeats), "replays": replays}
        rows.append(
            {**counts, "launches": step.launches, "kernels": [*step.kernels]}
            | asdict(where["example"])
            | {"queues": where["queues"], "ranks": where["ranks"]}
        )
    dtypes = dict.fromkeys(["length", "repeats", "replays", "launches"], "int64")
    dtypes |= {"kernels": "object"}
    dtypes |= dict.fromkeys(["process", "rank", "queue", "first_index", "last_index"], "Int64")
    dtypes |= dict.fromkeys(["start", "end"], "Int64")
    dtypes |= dict.fromkeys(["kernel", "range", "site", "queues", "ranks"], "object")
    return pd.DataFrame(rows, columns=[*dtypes], dtype=object).astype(dtypes)


GRAPH_CANDIDATE = Rule(name="graph_candidate", count_block=_count, judge=_judge, needs=["names"])
