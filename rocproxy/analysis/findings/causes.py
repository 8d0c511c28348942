"""Gives each group of costly calls to one finding, so that one cause is reported once."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from rocproxy.analysis.findings.call_survey import Action, CallGroup, CallTotals, ProcessCalls
from rocproxy.analysis.findings.evidence import Evidence
from rocproxy.analysis.findings.finding import MANY, OFTEN, place_in_words
from rocproxy.analysis.findings.loops import Loop
from rocproxy.analysis.findings.senders import FindingPlace
from rocproxy.text import duration, plural, size

_LAUNCHES_PER_GRAPH = 16  # a guess: calls do not say how large a graph is
_LAUNCHES_PER_SYNC = 4
_SYNCS_PER_STEP = 2  # one in each step is how a program paces itself
_RARE_LAUNCHES = 200  # a call that comes once in more launches, and not in most steps, is cheap
_LEAST_IN_LOOP = 7  # intervals; so many are left of ten steps after the warm-up
_LEAST_INTERVALS = 3  # of one group
_BUNCH = 2.5  # tiny copies in one interval, on average
_TINY_SHARE = 0.5
_MOST_LISTED = 3

_COPIES = (Action.READ_BACK, Action.UPLOAD, Action.MOVE)


class Cause(Enum):
    """Why some calls cost time."""

    STALL = auto()
    PAGEABLE = auto()
    TINY = auto()
    ALLOCATION = auto()


@dataclass(frozen=True)
class Calls:
    """A group of calls in one process."""

    process: int | None
    group: CallGroup
    totals: CallTotals


def calls_by_cause(evidence: Evidence) -> defaultdict[Cause, list[Calls]]:
    """Return the calls that are worth a finding."""
    found = defaultdict(list)
    for process, groups in evidence.calls.items():
        for cause, group in _causes(groups, evidence.loops.get(process)):
            found[cause].append(Calls(process, group, groups[group]))
    return found


def _causes(groups: ProcessCalls, loop: Loop | None) -> Iterator[tuple[Cause, CallGroup]]:
    def calls(*actions: Action) -> int:
        return sum(totals.calls for group, totals in groups.items() if group.action in actions)

    launches = calls(Action.LAUNCH) + _LAUNCHES_PER_GRAPH * calls(Action.GRAPH_LAUNCH)
    least = _LEAST_IN_LOOP if loop else MANY
    often = max(least, min(launches / _RARE_LAUNCHES, loop.repeats / 2 if loop else launches))
    needless_syncs = max(
        2 * OFTEN if loop else MANY,
        min(launches / _LAUNCHES_PER_SYNC, _SYNCS_PER_STEP * loop.repeats if loop else launches),
    )
    left = dict(groups)

    def claim(
        wanted: Callable[[CallGroup, CallTotals], bool], *, intervals: float = 0, count: float = 0
    ) -> list[CallGroup]:
        """Take the wanted groups that are left, if together they recur or are numerous enough."""
        chosen = [
            group
            for group, totals in left.items()
            if wanted(group, totals)
            and (totals.intervals >= _LEAST_INTERVALS if intervals else totals.in_steps)
        ]
        sums = sum((left[group] for group in chosen), CallTotals())
        if sums.intervals < intervals or sums.in_steps < count:
            return []
        for group in chosen:
            del left[group]
        return chosen

    copies = sum(totals.in_steps for group, totals in groups.items() if group.action in _COPIES)
    # A single copy in each step has nothing to be gathered with, but an upload can be an argument.
    many_tiny = max(MANY, _TINY_SHARE * copies)
    several_in_step = max(many_tiny, 2 * loop.repeats if loop else 0)
    claims = [
        (Cause.STALL, claim(_is_blocking_read, intervals=often)),
        (Cause.TINY, claim(_is_bunched, count=MANY)),
        (Cause.PAGEABLE, claim(_is_pageable, intervals=often)),
        (Cause.STALL, claim(_waits_in_passing, intervals=often)),
        (Cause.STALL, claim(_is_synchronisation, intervals=needless_syncs)),
        (Cause.TINY, claim(_is_tiny, count=several_in_step)),
        (Cause.TINY, claim(_is_tiny_upload, count=many_tiny)),
        (Cause.ALLOCATION, claim(_is_allocation, intervals=often)),
    ]
    if launches < OFTEN:  # the program does little but copy
        claims.append((Cause.PAGEABLE, claim(lambda group, _: group.pageable, count=MANY)))
    return ((cause, group) for cause, chosen in claims for group in chosen)


def _is_blocking_read(group: CallGroup, totals: CallTotals) -> bool:
    # Pinned memory is the cure for a large copy that was meant to be asynchronous.
    meant_to_wait = group.is_tiny_copy or "Async" not in group.api or _is_waited_for(totals)
    return group.action is Action.READ_BACK and group.blocking and meant_to_wait


def _is_waited_for(totals: CallTotals) -> bool:
    return 2 * totals.synchronized > totals.calls


def _is_tiny(group: CallGroup, _: CallTotals) -> bool:
    return group.is_tiny_copy


def _is_tiny_upload(group: CallGroup, _: CallTotals) -> bool:
    return group.is_tiny_copy and group.action is Action.UPLOAD


def _is_bunched(group: CallGroup, totals: CallTotals) -> bool:
    return group.is_tiny_copy and totals.in_steps >= _BUNCH * totals.intervals


def _is_pageable(group: CallGroup, _: CallTotals) -> bool:
    return group.pageable


def _waits_in_passing(group: CallGroup, totals: CallTotals) -> bool:
    return group.action is not Action.SYNCHRONIZE and (group.blocking or _is_waited_for(totals))


def _is_synchronisation(group: CallGroup, _: CallTotals) -> bool:
    return group.action is Action.SYNCHRONIZE


def _is_allocation(group: CallGroup, _: CallTotals) -> bool:
    return group.action is Action.ALLOCATE


def summed(found: Iterable[Calls]) -> CallTotals:
    """Return the totals of some groups."""
    return sum((one.totals for one in found), CallTotals())


def by_line(found: Iterable[Calls]) -> list[list[Calls]]:
    """Return the groups by what they do, function and site, those with the most time first."""
    lines = defaultdict(list)
    for one in found:
        lines[one.group.action, one.group.api, one.group.site].append(one)
    return sorted(lines.values(), key=lambda line: -summed(line).time_ns)


def place_of_calls(evidence: Evidence, found: Sequence[Calls]) -> FindingPlace:
    """Return where some calls were made, with an example from the line with the most time."""
    main = max(by_line(found)[0], key=lambda one: one.totals.calls)
    processes = frozenset(one.process for one in found)
    return FindingPlace(
        example=replace(
            main.totals.example, process=main.process, rank=evidence.rank(main.process)
        ),
        queues=[],
        ranks=sorted(rank for rank in {*map(evidence.rank, processes)} if rank is not None),
        processes=processes,
    )


def time_in_words(evidence: Evidence, time_ns: int) -> str:
    """Return a measured time, marked if it comes from the simulator."""
    return duration(time_ns) + (" (simulated GPU)" if evidence.trace.simulated else "")


def lines_in_words(found: Iterable[Calls]) -> str:
    """Return a sentence that says which calls these are, and where."""
    lines = by_line(found)
    texts = [_line_in_words(line, with_time=len(lines) > 1) for line in lines[:_MOST_LISTED]]
    if rest := [one for line in lines[_MOST_LISTED:] for one in line]:
        texts.append(f"and {plural(summed(rest).calls, 'other call')}")
    return f"{'; '.join(texts)}."


def _line_in_words(line: list[Calls], *, with_time: bool) -> str:
    group, totals = line[0].group, summed(line)
    text = group.api + (f" at {place_in_words(group.site)}" if group.site else "")
    amount = ""
    if totals.bytes:
        is_even = totals.bytes == totals.calls * totals.most_bytes
        amount = f" {'' if is_even else 'about '}{size(totals.bytes / totals.calls)}"
    text += {
        Action.READ_BACK: f" reads back{amount}",
        Action.UPLOAD: f" uploads{amount}",
        Action.MOVE: f" copies{amount} on the device",
        Action.ALLOCATE: f" allocates{amount}",
    }.get(group.action, "")
    if _is_waited_for(totals):
        text += " with a synchronisation"
    text += f", {plural(totals.calls, 'time')}"
    return f"{text} ({duration(totals.time_ns)})" if with_time else text
