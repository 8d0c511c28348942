"""Rules about the kernels themselves: their scratch, their workgroups, and when they are loaded."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rocproxy.analysis.findings.block import Block
from rocproxy.analysis.findings.call_survey import Action
from rocproxy.analysis.findings.causes import Calls, place_of_calls, summed, time_in_words
from rocproxy.analysis.findings.evidence import Evidence
from rocproxy.analysis.findings.finding import MANY, OFTEN, Advice, Finding
from rocproxy.analysis.findings.rows import Is
from rocproxy.analysis.findings.rule import Rule
from rocproxy.analysis.findings.senders import FindingPlace, SenderCounts, place_of
from rocproxy.analysis.findings.tally import Example, PatternTally
from rocproxy.distinct import distinct_names
from rocproxy.text import plural

_HUGE_SCRATCH = 4096  # bytes for each work-item; one such launch is worth a finding
_HUGE_GRID = 65536
_UNNAMED = "a kernel with no name"
_NAME_WIDTH = 60
_MOST_LISTED = 3
_LOAD_US = 1000

_SCRATCH_ADVICE = Advice(
    hip="Scratch lies in device memory, and the runtime reserves it for every wavefront. Shrink "
    "the kernel's local arrays or index them with constants. If registers spill, give it "
    "__launch_bounds__.",
    python="Scratch lies in device memory, and the runtime reserves it for every wavefront. Shrink "
    "the local arrays in the kernel's source, or the tile size of a generated kernel.",
    opencl="Scratch lies in device memory, and the runtime reserves it for every wavefront. Shrink "
    "the kernel's private arrays or index them with constants. If registers spill, give it "
    "reqd_work_group_size.",
)
_WORKGROUP_ADVICE = Advice(
    hip="Launch blocks of 64 to 256 threads. Check that the grid and the block are not swapped.",
    python="If the kernel is yours, launch it with a block of 64 to 256 threads. If it is "
    "generated, let the library tune it, or pad the arrays to a multiple of 64.",
    opencl="Pass clEnqueueNDRangeKernel a local size of 64 to 256, and round the global size up "
    "to a multiple of it.",
)
_LOAD_ADVICE = Advice(
    hip="Load modules before the loop and keep them. HIP loads compiled-in code at its first "
    "launch, so launch such a kernel once beforehand, or set HIP_ENABLE_DEFERRED_LOADING=0.",
    python="A new shape, type or constant makes the library compile or load a kernel. Keep those "
    "the same from step to step, create kernels outside the loop, and warm up every variant.",
    opencl="Call clBuildProgram and clCreateKernel before the loop, and keep the kernels.",
)


class _Launches(NamedTuple):
    """The key under which a kernel's launches are counted, if `column` has a bad value."""

    column: str
    kernel: str | None
    value: int


def _count(block: Block, tally: PatternTally, trait: Is, column: str) -> None:
    rows = block.own.start + np.flatnonzero((block.are(trait) & block.are(Is.LAUNCH))[block.own])
    if not len(rows):
        return
    codes, names = block.kernels
    values = block[column][rows].astype(np.int64)
    _, firsts, groups = np.unique(
        values * len(names) + codes[rows], return_index=True, return_inverse=True
    )
    counts, grids = np.bincount(groups), np.bincount(groups, block["grid"][rows])
    lasts = np.zeros(len(firsts), np.int64)
    np.maximum.at(lasts, groups, block["index"][rows])
    for group, first in enumerate(firsts.tolist()):
        row = int(rows[first])
        key = _Launches(column, names[codes[row]], int(values[first]))
        tally.counts[key] += int(counts[group])
        tally.counts[key, "work_items"] += int(grids[group])
        tally.offer(key, Example(0, replace(block.spot(row, row), last_index=int(lasts[group]))))


def _count_scratch(block: Block, tally: PatternTally) -> None:
    _count(block, tally, Is.MUCH_SCRATCH, "scratch")


def _count_workgroups(block: Block, tally: PatternTally) -> None:
    _count(block, tally, Is.SMALL_WORKGROUPS, "workgroup")


class _Kernels:
    """The kernels that `_count` has counted for one column, over all queues."""

    def __init__(self, evidence: Evidence, column: str) -> None:
        self.launches: Counter[_Launches] = Counter()
        self.work_items: Counter[_Launches] = Counter()
        self._senders: defaultdict[_Launches, list[SenderCounts]] = defaultdict(list)
        for sender in evidence.senders:
            for key in sender.tally.examples:
                if isinstance(key, _Launches) and key.column == column:
                    self.launches[key] += sender[key]
                    self.work_items[key] += sender[key, "work_items"]
                    self._senders[key].append(sender)

    def place(self, keys: list[_Launches]) -> FindingPlace:
        """Return where some of the kernels ran, with an example of the first."""
        return place_of([one for key in keys for one in self._senders[key]], keys[0])

    def in_words(self, keys: list[_Launches], value: str) -> str:
        """List some of the kernels. `value` is the format of their value."""
        names = distinct_names((key.kernel or _UNNAMED for key in keys[:_MOST_LISTED]), _NAME_WIDTH)
        texts = [
            f"{names[key.kernel or _UNNAMED]} has {value.format(key.value)}, in "
            + plural(self.launches[key], "launch", "launches")
            for key in keys[:_MOST_LISTED]
        ]
        if rest := sum(self.launches[key] for key in keys[_MOST_LISTED:]):
            texts.append(f"and {plural(rest, 'more launch', 'more launches')}")
        return "; ".join(texts)


def _judge_scratch(evidence: Evidence) -> Iterator[Finding]:
    kernels = _Kernels(evidence, "scratch")
    keys = [key for key, n in kernels.launches.items() if n >= OFTEN or key.value >= _HUGE_SCRATCH]
    if keys:
        keys.sort(key=lambda key: -key.value * kernels.work_items[key])
        place = kernels.place(keys)
        yield Finding(
            name=SCRATCH_USE.name,
            title="Kernels that use scratch",
            evidence=f"{kernels.in_words(keys, '{:,} B of scratch for each work-item')}.",
            size=sum(kernels.launches[key] for key in keys),
            unit="launches",
            cost=50,
            advice=evidence.advise(_SCRATCH_ADVICE, place["example"].process),
            **place,
        )


def _judge_workgroups(evidence: Evidence) -> Iterator[Finding]:
    kernels = _Kernels(evidence, "workgroup")
    keys = [
        key
        for key, launches in kernels.launches.items()
        if launches >= OFTEN or kernels.work_items[key] >= _HUGE_GRID
    ]
    if keys:
        keys.sort(key=lambda key: -kernels.work_items[key] / key.value)
        place = kernels.place(keys)
        yield Finding(
            name=SMALL_WORKGROUPS.name,
            title="Small workgroups",
            evidence=f"{kernels.in_words(keys, 'a workgroup of {}')}. A workgroup takes a whole "
            "wavefront of 32 or 64 lanes, and the rest of them stay idle.",
            size=sum(kernels.launches[key] for key in keys),
            unit="launches",
            cost=10,
            advice=evidence.advise(_WORKGROUP_ADVICE, place["example"].process),
            **place,
        )


def _judge_loads(evidence: Evidence) -> Iterator[Finding]:
    if found := _loads_in_loop(evidence) or _loads_throughout(evidence):
        yield found


def _loads_in_loop(evidence: Evidence) -> Finding | None:
    late = {process: one for process, one in evidence.kernels.items() if one.late}
    process = max(late, key=lambda process: late[process].late, default=None)
    if process is None or not (first := late[process].first_late):
        return None
    size = sum(one.late for one in late.values())
    text = (
        f"The steps were already repeating when {plural(size, 'kernel was', 'kernels were')} loaded"
    )
    example = replace(first, process=process, rank=evidence.rank(process))
    # Code that is compiled into the program is loaded by a launch, and has no call of its own.
    calls = [one for each in late for one in _calls(evidence, each, Action.LATE_LOAD)]
    time_ns = summed(calls).time_ns if calls else None
    if time_ns is not None:
        call = place_of_calls(evidence, calls)["example"]
        example = replace(example, api=call.api, site=call.site, range=call.range)
        text += f". That took {time_in_words(evidence, time_ns)}, without any time to compile"
    return Finding(
        name=LATE_CODE_LOAD.name,
        title="Code loaded mid-run",
        evidence=f"{text}.",
        size=size,
        unit="kernels",
        time_ns=time_ns,
        cost=_LOAD_US / size,  # many kernels can come in one code object
        advice=evidence.advise(_LOAD_ADVICE, process),
        example=example,
        ranks=sorted(rank for rank in {*map(evidence.rank, late)} if rank is not None),
    )


def _loads_throughout(evidence: Evidence) -> Finding | None:
    """Find a program that makes a new kernel for each step, so that its launches never repeat."""
    found = []
    for ours in evidence.grouped("process"):
        calls = _calls(evidence, ours[0].process, Action.LOAD)
        intervals = summed(calls).intervals
        if intervals >= MANY and ours[0].process not in evidence.loops:
            launches = sum((one.tally.kernels for one in ours), Counter[str | None]())
            if max(launches.values(), default=0) >= intervals:
                found += calls
    if not found:
        return None
    totals, place = summed(found), place_of_calls(evidence, found)
    return Finding(
        name=LATE_CODE_LOAD.name,
        title="Code loaded mid-run",
        evidence=f"{totals.calls:,} code objects were loaded between launches. That took "
        f"{time_in_words(evidence, totals.time_ns)}, without any time to compile.",
        size=totals.calls,
        unit="code objects",
        time_ns=totals.time_ns,
        advice=evidence.advise(_LOAD_ADVICE, place["example"].process),
        **place,
    )


def _calls(evidence: Evidence, process: int | None, action: Action) -> list[Calls]:
    groups = evidence.calls.get(process, {}).items()
    return [Calls(process, group, one) for group, one in groups if group.action is action]


SCRATCH_USE = Rule(
    name="scratch_use", count_block=_count_scratch, judge=_judge_scratch, needs=["scratch"]
)
SMALL_WORKGROUPS = Rule(
    name="small_workgroups", count_block=_count_workgroups, judge=_judge_workgroups, needs=["grids"]
)
LATE_CODE_LOAD = Rule(name="late_code_load", judge=_judge_loads, needs=["loads"])
