"""Chooses the rules that a trace can answer, and draws their conclusions."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from rocproxy.analysis.aggregate import aggregate
from rocproxy.analysis.findings.block import Block
from rocproxy.analysis.findings.copy_survey import CopySurvey
from rocproxy.analysis.findings.finding import table
from rocproxy.analysis.findings.rows import Is
from rocproxy.analysis.findings.rule import Evidence, Rule, SenderCounts
from rocproxy.analysis.findings.rules import (
    barriers,
    idle,
    odd_rank,
    one_queue,
    pace,
    steps,
    tiny_copies,
)
from rocproxy.analysis.findings.survey import Survey, SurveyState
from rocproxy.analysis.findings.tally import PatternTally
from rocproxy.analysis.shmem.rules import SHMEM_RULES
from rocproxy.analysis.shmem.summary import shmem_findings_of
from rocproxy.trace import Trace
from rocproxy.trace.imported import in_words

RULES = (
    barriers.SYNC_AFTER_EACH_LAUNCH,
    barriers.SYSTEM_FENCES,
    barriers.BARRIER_RUNS,
    tiny_copies.TINY_COPIES,
    pace.FULL_QUEUE,
    pace.LAUNCH_BOUND,
    steps.GRAPH_CANDIDATE,
    one_queue.SERIALISED,
    odd_rank.ODD_RANK,
    idle.IDLE_TIME,
)

_SHAPED_BY_THE_GPU = frozenset({"gpu_times", "depth"})
_LOSSES = ["lost", "paused", "before_delay", "after_duration", "dropped", "missing"]


@dataclass(frozen=True)
class Examination:
    """What the rules make of a trace. docs/findings.md describes the columns."""

    findings: pd.DataFrame
    """finding, title, evidence, size, unit, where, advice, and the place of one example"""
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
    return conclude(trace, rules, progress, copies)


def survey(trace: Trace) -> Survey:
    """Return the Aggregate of `packets` whose state `conclude` takes."""
    kept = ["index", "time", "tid", "kernel"]
    # A rule cannot use simulated times, because no block has them.
    for name, columns in (("gpu_times", ["start", "end"]), ("depth", ["depth"])):
        kept += columns * (name not in _unknown(trace))
    kept += ["range"] * bool(trace.count("ranges")) + ["site"] * bool(trace.count("stacks"))
    queues = trace.queues
    ended = queues[queues["settled"] & (queues["surplus"] == 0)]
    return Survey(
        counters=[_count_packets, *(rule.count for rule in RULES if not _why_not(trace, rule))],
        kept=kept,
        slots={queue: size for queue, size in _rows(queues, "queue", "size") if size},
        ends={queue: a + b for queue, a, b in _rows(ended, "queue", "first_index", "submitted")},
    )


def copy_survey(trace: Trace, rules: Survey, progress: SurveyState) -> CopySurvey:
    """Return the Aggregate of `copies` whose state `conclude` takes, given that of `packets`."""
    windows: defaultdict[int | None, dict[Hashable, tuple[int, int]]] = defaultdict(dict)
    for one in _queues(trace, rules.tallies(progress)):
        for pattern in barriers.BESIDE_COPIES:
            if (example := one.tally.examples.get(pattern)) and example.times:
                windows[one.process][pattern, one.queue] = example.times
    return CopySurvey(windows, [name for name in ("range", "site") if name in rules.kept])


def conclude(
    trace: Trace, rules: Survey, progress: SurveyState, copies: dict[int, PatternTally]
) -> Examination:
    """Judge what `survey` and `copy_survey` have counted. This reads `shmem` too."""
    senders = [*_queues(trace, rules.tallies(progress)), *_copiers(trace, copies)]
    job = Evidence(senders, _whole_ranks(trace))
    reasons = {rule.name: _why_not(trace, rule) for rule in RULES}
    found = [one for rule in RULES if not reasons[rule.name] for one in rule.judge(job)]
    not_judged = [(name, reason) for name, reason in reasons.items() if reason]
    if "shmem" in trace.lacks:
        not_judged += [(name, f"the source lacks {in_words(['shmem'])}") for name in SHMEM_RULES]
    return Examination(
        findings=table([*found, *shmem_findings_of(trace)]),
        not_judged=pd.DataFrame(not_judged, columns=["finding", "reason"]),
        steps=steps.steps_table(job),
        idle=idle.idle_table(job),
    )


def _count_packets(block: Block, tally: PatternTally) -> None:
    tally.counts["packets"] += block.own.stop - block.own.start
    tally.counts["dispatches"] += block.count(block.are(Is.DISPATCH))
    tally.counts["launches"] += block.count(block.are(Is.LAUNCH))
    if "end" in block:
        times = block["end"][block.own] - block["start"][block.own]  # unknown ones cancel
        tally.counts["kernel_ns"] += int((times * block.are(Is.LAUNCH)[block.own]).sum())


def _unknown(trace: Trace) -> frozenset[str]:
    """Return what the trace cannot tell of a real run, by the names of `imported.LACKS`."""
    if trace.simulated:
        return trace.lacks | _SHAPED_BY_THE_GPU
    return trace.lacks if trace.timed else trace.lacks | {"gpu_times"}


def _why_not(trace: Trace, rule: Rule) -> str | None:
    unknown = _unknown(trace)
    missing = {name for choice in rule.needs if unknown.issuperset(choice) for name in choice}
    if not missing:
        return None
    if trace.simulated and missing & _SHAPED_BY_THE_GPU:
        return "judging needs the speed of a real GPU"
    return f"the source lacks {in_words(missing)}" if trace.imported else "judging needs --timing"


def _queues(trace: Trace, tallies: dict[int, PatternTally]) -> Iterator[SenderCounts]:
    rows = _rows(trace.queues, "queue", "process", "rank", "gpu", "size")
    known = {queue: facts for queue, *facts in rows}
    # An idle queue has no tally, and in a live trace a new one has no row yet.
    for queue in sorted({*known, *tallies}):
        process, rank, gpu, slots = known.get(queue, [None] * 4)
        yield SenderCounts(queue, process, rank, gpu, slots, tallies.get(queue) or PatternTally())


def _copiers(trace: Trace, copies: dict[int, PatternTally]) -> Iterator[SenderCounts]:
    ranks = dict(_rows(trace.processes, "process", "rank"))
    for process, tally in copies.items():
        yield SenderCounts(None, process, ranks.get(process), None, None, tally)


def _rows(frame: pd.DataFrame, *columns: str) -> Iterator[Any]:
    values = ([None if one is pd.NA else one for one in frame[name].tolist()] for name in columns)
    return zip(*values, strict=True)


def _whole_ranks(trace: Trace) -> list[int]:
    queues, processes = trace.queues, trace.processes
    partial = queues["rank"][(queues[_LOSSES].sum(axis=1) > 0) | ~queues["proxied"]]
    running = [launch.rank for launch in trace.launches if not launch.finished]
    if None in running:
        return []
    return sorted({*processes["rank"].dropna().tolist()} - {*partial.dropna(), *running})
