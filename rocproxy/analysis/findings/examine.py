"""Counts what the rules need from a trace, and has the rules judge it."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rocproxy.analysis.aggregate import aggregate
from rocproxy.analysis.findings.block import Block
from rocproxy.analysis.findings.copy_survey import CopySurvey
from rocproxy.analysis.findings.evidence import Evidence
from rocproxy.analysis.findings.finding import table
from rocproxy.analysis.findings.rows import Is
from rocproxy.analysis.findings.rule import judge, unusable_in
from rocproxy.analysis.findings.rules import RULES, barriers, idle, steps
from rocproxy.analysis.findings.senders import SenderCounts
from rocproxy.analysis.findings.survey import Survey, SurveyState
from rocproxy.analysis.findings.tally import PatternTally
from rocproxy.trace import Trace


@dataclass(frozen=True)
class Examination:
    """The results of all rules for a trace. docs/findings.md describes the columns."""

    findings: pd.DataFrame
    """finding, title, evidence, size, unit, time_ns, where, advice, and the place of one example"""
    not_judged: pd.DataFrame
    """finding, reason: the rules that this trace cannot answer"""
    steps: pd.DataFrame
    """length, repeats, replays, launches, kernels, and the place of one example"""
    idle: pd.DataFrame
    """queue, process, rank, gpu, cause, gaps, idle_ns. Needs `--timing` on a real GPU."""


def findings(trace: Trace) -> pd.DataFrame:
    """Return what to fix in the traced program, the most important first."""
    return examine(trace).findings


def examine(trace: Trace) -> Examination:
    """Return the findings of a trace, its repeated steps, and its idle time by cause."""
    rules = survey(trace)
    [progress] = aggregate(trace, "packets", [rules])
    [copies] = aggregate(trace, "copies", [copy_survey(trace, rules, progress)])
    return conclude(gather(trace, rules, progress, copies))


def survey(trace: Trace) -> Survey:
    """Return the Aggregate that counts `packets` for the rules. Pass its state to `gather`."""
    kept, unusable = ["index", "time", "tid", "kernel"], unusable_in(trace)
    # Simulated times and depths are left out of the blocks, so that no rule can use them.
    if "gpu_times" not in unusable:
        kept += ["start", "end"]
    if "depth" not in unusable:
        kept.append("depth")
    if trace.count("ranges"):
        kept.append("range")
    if trace.count("stacks"):
        kept.append("site")
    if "calls" not in unusable:
        kept.append("stream")
    counters = [
        rule.count_block for rule in RULES if rule.count_block and not rule.why_not_judged(trace)
    ]
    queues = trace.queues
    ended = queues[queues["settled"] & (queues["surplus"] == 0)]
    return Survey(
        counters=[_count_packets, *counters],
        kept=kept,
        slots={queue: size for queue, size in _rows(queues, "queue", "size") if size},
        ends={
            queue: first + submitted
            for queue, first, submitted in _rows(ended, "queue", "first_index", "submitted")
        },
        imported_calls=trace.parts("calls") if trace.imported and "end" in kept else (),
    )


def copy_survey(trace: Trace, rules: Survey, progress: SurveyState) -> CopySurvey:
    """Return the Aggregate that counts `copies`, once the survey of `packets` has finished."""
    windows: defaultdict[int | None, dict[Hashable, tuple[int, int]]] = defaultdict(dict)
    for one in _queues(trace, rules.tallies(progress)):
        for pattern in barriers.CAUSED_BY_COPIES:
            if (example := one.tally.examples.get(pattern)) and example.times:
                windows[one.process][pattern, one.queue] = example.times
    texts = [name for name in ("range", "site") if name in rules.kept]
    return CopySurvey(windows, texts, with_calls="stream" in rules.kept)


def gather(
    trace: Trace, rules: Survey, progress: SurveyState, copies: dict[int, PatternTally]
) -> Evidence:
    """Put together what `survey` and `copy_survey` have counted."""
    senders = [*_queues(trace, rules.tallies(progress)), *_copying_processes(trace, copies)]
    return Evidence(trace, senders)


def conclude(evidence: Evidence) -> Examination:
    """Judge the evidence. Rules may read other tables too."""
    trace = evidence.trace
    not_judged = [(rule.name, reason) for rule in RULES if (reason := rule.why_not_judged(trace))]
    not_judged += barriers.not_judged(evidence)
    return Examination(
        findings=table(judge(RULES, evidence)),
        not_judged=pd.DataFrame(not_judged, columns=["finding", "reason"]),
        steps=steps.steps_table(evidence),
        idle=idle.idle_table(evidence),
    )


def _count_packets(block: Block, tally: PatternTally) -> None:
    tally.counts["packets"] += block.own.stop - block.own.start
    tally.counts["dispatches"] += block.count(block.are(Is.DISPATCH))
    tally.counts["launches"] += block.count(block.are(Is.LAUNCH))
    if "end" in block:
        # A packet without times has UNKNOWN in both columns, and so adds nothing.
        times = block["end"][block.own] - block["start"][block.own]
        tally.counts["kernel_ns"] += int(np.where(block.are(Is.LAUNCH)[block.own], times, 0).sum())


def _queues(trace: Trace, tallies: dict[int, PatternTally]) -> Iterator[SenderCounts]:
    rows = _rows(trace.queues, "queue", "process", "rank", "gpu", "size")
    known = {queue: facts for queue, *facts in rows}
    # An idle queue has no tally, and in a live trace a new one has no row yet.
    for queue in sorted({*known, *tallies}):
        process, rank, gpu, slots = known.get(queue, [None] * 4)
        yield SenderCounts(queue, process, rank, gpu, slots, tallies.get(queue) or PatternTally())


def _copying_processes(trace: Trace, copies: dict[int, PatternTally]) -> Iterator[SenderCounts]:
    ranks = dict(_rows(trace.processes, "process", "rank"))
    for process, tally in copies.items():
        yield SenderCounts(None, process, ranks.get(process), None, None, tally)


def _rows(frame: pd.DataFrame, *columns: str) -> Iterator[Any]:
    values = ([None if one is pd.NA else one for one in frame[name].tolist()] for name in columns)
    return zip(*values, strict=True)
