"""Repeated steps, found from the order of kernels alone, and those that could be a graph."""

import zlib
from collections.abc import Hashable, Iterator
from dataclasses import asdict, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from rocproxy.analysis.findings.block import Block
from rocproxy.analysis.findings.causes import Cause, calls_by_cause
from rocproxy.analysis.findings.evidence import Evidence
from rocproxy.analysis.findings.finding import MANY, OFTEN, Advice, Finding
from rocproxy.analysis.findings.loops import Step, steps_of
from rocproxy.analysis.findings.repeats import SHORTEST_RUN, Cycle, cycles
from rocproxy.analysis.findings.rows import SMALL_GRID, UNKNOWN, Is
from rocproxy.analysis.findings.rule import Rule
from rocproxy.analysis.findings.senders import SenderCounts, place_of, total
from rocproxy.analysis.findings.tally import Example, PatternTally
from rocproxy.analysis.statistics import Integers
from rocproxy.text import duration, plural
from rocproxy.trace.compute.arrays import Mask
from rocproxy.trace.compute.groups import runs_by

_WARM_UP_REPEATS = 2
_GRAPH_KERNELS = 5  # a graph of fewer saves little, unless it holds several steps
_LONG_LOOP = 1000  # launches
_LAUNCH_NS = 10_000  # about what a launch costs the host
_SMALL_SHARE = 0.95
_BACKLOG = 64  # packets; a host that is this far ahead does not hold the GPU up

_GRAPH_ADVICE = Advice(
    hip="If their arguments stay the same, capture one step (hipStreamBeginCapture) and replay it "
    "(hipGraphLaunch), with any synchronisation outside the graph. Or fuse the kernels.",
    python="If the shapes stay the same, capture one step and replay it (torch.cuda.graph, CuPy's "
    "Stream.begin_capture, or the library's JIT). Or give each launch more work: fuse operations, "
    "or use a larger batch.",
)


def _count(block: Block, tally: PatternTally) -> None:
    launches = np.flatnonzero(block.are(Is.LAUNCH))
    if not len(launches):
        return
    replayed = _replayed(block)
    for stream, rows in _by_stream(block, launches):
        _count_stream(block, tally, stream, rows, replayed)


def _by_stream(block: Block, rows: Integers) -> Iterator[tuple[int | None, Integers]]:
    """Yield each stream's share of `rows`. Streams with too few for a step are searched as one."""
    if "stream" not in block:
        yield None, rows
        return
    streams = block["stream"][rows]
    if (streams != streams[0]).any():
        _, codes, counts = np.unique(streams, return_inverse=True, return_counts=True)
        streams = np.where(counts[codes] < SHORTEST_RUN, UNKNOWN, streams)
    order, firsts = runs_by(streams)
    if order is not None:
        rows, streams = rows[order], streams[order]
    for first, end in pairwise([*firsts.tolist(), len(rows)]):
        yield None if streams[first] == UNKNOWN else int(streams[first]), rows[first:end]


def _count_stream(
    block: Block, tally: PatternTally, stream: int | None, rows: Integers, replayed: Mask
) -> None:
    codes, names = block.kernels
    kernels = codes.take(rows)
    low, high = rows.searchsorted((block.own.start, block.own.stop)).tolist()
    for cycle in cycles(kernels):
        if not (runs := _own_runs(cycle, low, high)):
            continue
        first = next(start for start, end in cycle.runs if end > low)
        step = tuple(names[code] for code in kernels[first : first + cycle.length].tolist())
        if None in step:
            continue
        key, own = _key(step), np.concatenate([rows[start:end] for start, end in runs])
        tally.steps.setdefault(key, step)
        tally.step_streams.setdefault(key, set()).add(stream)
        tally.counts[key] += len(own)
        tally.counts[key, "launches", stream] += len(own)
        tally.counts[key, "replayed", stream] += int(np.count_nonzero(replayed[own]))
        _count_pace(block, tally, key, own)
        spot = block.spot(int(rows[first]), int(rows[first + cycle.length - 1]))
        span = block["index"][own[[0, -1]]].tolist()
        spot = replace(spot, first_index=span[0], last_index=span[1])
        warm = rows[min(first + _WARM_UP_REPEATS * cycle.length, len(rows)) - 1]
        start, warm_start, end = block["time"][[own[0], warm, own[-1]]].tolist()
        tally.offer(key, Example(0, spot, (start, end)))
        tally.offer((key, "warm"), Example(0, spot, (warm_start, end)))


def _count_pace(block: Block, tally: PatternTally, key: Hashable, rows: Integers) -> None:
    """Count what tells whether a step's launches cost more than its kernels."""
    tally.counts[key, "small"] += int(np.count_nonzero(block.are(Is.SMALL)[rows]))
    if "depth" in block:
        tally.counts[key, "behind"] += int(np.count_nonzero(block["depth"][rows] >= _BACKLOG))
    if "end" in block:
        starts, ends = block["start"][rows], block["end"][rows]
        tally.counts[key, "timed"] += int(np.count_nonzero(ends != UNKNOWN))
        tally.counts[key, "kernel_ns"] += int((ends - starts).sum())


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
    has_apis = "site" in block or ("stream" in block and (block["stream"] != UNKNOWN).any())
    if has_apis or not block.are(Is.BARRIER_VALUE).any():
        return block.are(Is.REPLAYED)
    # From ROCm 6.3 on, a graph ends in a barrier-value and a barrier-AND, neither with a fence.
    plain = ~block.are(Is.SYSTEM)
    ends = block.are(Is.BARRIER_VALUE) & plain & block.before(block.are(Is.SYNC) & plain)
    firsts, lasts = block.runs(block.are(Is.DISPATCH))
    graphs = block.before(ends)[lasts]
    return block.spans(firsts[graphs], lasts[graphs])


def _launches_are_the_cost(step: Step) -> bool:
    if step.repeats < OFTEN or step.launches < MANY or len(step.kernels) == 1:
        return False
    if len(step.kernels) < _GRAPH_KERNELS and step.repeats * len(step.kernels) < _LONG_LOOP:
        return False
    if 2 * step.by_stream("replayed").total() >= step.by_stream().total():
        return False
    if 2 * max(step.total("behind"), total(step.senders, "synced")) >= step.launches:
        return False
    if timed := step.total("timed"):
        return step.total("kernel_ns") <= _LAUNCH_NS * timed
    return step.total("small") >= _SMALL_SHARE * step.launches


def _candidates(evidence: Evidence) -> list[Step]:
    simulators = [launch.simulator or {} for launch in evidence.trace.launches]
    if any(1000 * one.get("kernel_us", 0) > _LAUNCH_NS for one in simulators):
        return []  # the user has said that the kernels are long
    # Such calls cost more than the launches do, and a graph cannot hold them.
    causes = calls_by_cause(evidence)
    held_up = {one.process for cause in causes if cause is not Cause.TINY for one in causes[cause]}
    queues: dict[Hashable, list[SenderCounts]] = {}
    for ours in evidence.grouped("process"):
        if ours[0].process in held_up or evidence.kernels[ours[0].process].is_opencl:
            continue
        for step in filter(_launches_are_the_cost, steps_of(ours)):
            queues.setdefault(step.key, []).extend(step.senders)
    return [Step(key, senders) for key, senders in queues.items()]


def _judge(evidence: Evidence) -> Iterator[Finding]:
    if not (steps := _candidates(evidence)):
        return
    step = max(steps, key=lambda one: one.launches)
    text = f"The same {len(step.kernels):,} kernels are launched in order {step.repeats:,} times, "
    if timed := step.total("timed"):
        text += f"and run for only {duration(step.total('kernel_ns') / timed)} on average."
    else:
        text += f"and are too small to fill a GPU (at most {SMALL_GRID:,} work-items)."
    if len(steps) > 1:
        verb = "are" if len(steps) > 2 else "is"
        text += f" There {verb} {plural(len(steps) - 1, 'more such step')}."
    place = place_of(step.senders, step.key)
    process = place["example"].process
    advice = evidence.advise(_GRAPH_ADVICE, process)
    if process not in evidence.calls and not evidence.trace.count("stacks"):
        advice += " Without HIP's calls, the trace may not show that this is a graph already."
    yield Finding(
        name=GRAPH_CANDIDATE.name,
        title="A repeated step that could be a graph",
        evidence=text,
        size=sum(one.launches for one in steps),
        unit="launches",
        cost=2,
        advice=advice,
        **place,
    )


def steps_table(evidence: Evidence) -> pd.DataFrame:
    """Return a row for each distinct step, the one with the most launches first."""
    rows = []
    for step in steps_of(evidence.senders):
        where, repeats = place_of(step.senders, step.key), step.by_stream()
        replays = step.by_stream("replayed")[repeats.most_common(1)[0][0]]
        counts = {"length": len(step.kernels), "repeats": step.repeats, "replays": replays}
        streams = {one for sender in step.senders for one in sender.tally.step_streams[step.key]}
        rows.append(
            {**counts, "launches": step.launches, "kernels": [*step.kernels]}
            | asdict(where["example"])
            | {"queues": where["queues"], "ranks": where["ranks"]}
            | {"streams": sorted(one for one in streams if one is not None)}
        )
    dtypes = dict.fromkeys(["length", "repeats", "replays", "launches"], "int64")
    dtypes |= {"kernels": "object"}
    dtypes |= dict.fromkeys(["process", "rank", "queue", "first_index", "last_index"], "Int64")
    dtypes |= dict.fromkeys(["start", "end"], "Int64")
    dtypes |= dict.fromkeys(["kernel", "range", "site", "queues", "ranks", "streams"], "object")
    return pd.DataFrame(rows, columns=[*dtypes], dtype=object).astype(dtypes)


GRAPH_CANDIDATE = Rule(
    name="graph_candidate", count_block=_count, judge=_judge, needs=["names", "some_packets"]
)
