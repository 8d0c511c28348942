"""Compares two traces rank by rank, or the ranks of one trace with each other."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product, zip_longest

import numpy as np
import pandas as pd

from rocproxy import phases
from rocproxy.analysis.diff import notes
from rocproxy.analysis.diff.align import Budget, common_head
from rocproxy.analysis.diff.counts import SUBJECTS, Count, changed_counts
from rocproxy.analysis.diff.lanes import NO_LANE, Lane, packets_at, same_order
from rocproxy.analysis.diff.packets import NO_RANK, Numbers, Packet
from rocproxy.analysis.diff.script import Script, edit_script
from rocproxy.analysis.diff.sides import BINS, Rank, Side, ranks_of
from rocproxy.analysis.diff.steps import comparable_steps
from rocproxy.analysis.diff.times import compare_times
from rocproxy.analysis.transfers import blind_spots
from rocproxy.errors import TraceError
from rocproxy.text import numbered, plural
from rocproxy.trace import Trace
from rocproxy.trace.problems import SPARE_WHOLE_STEPS, Problem

_MOST_WEIGHED = 64  # With more unmatched lanes than this on a side, they are paired by length.


@dataclass(frozen=True)
class Sequence:
    """Two lanes that differ, first at position `departure`."""

    a: Lane
    b: Lane
    departure: int
    script: Script
    packet_a: Packet | None
    packet_b: Packet | None
    """Each lane's packet at the departure, or None if the lane has ended there."""


@dataclass(frozen=True)
class Group:
    """Ranks that differ in the same way. The sequences are the first rank's, earliest first."""

    ranks: list[int]
    counts: list[Count]
    sequences: list[Sequence]


@dataclass
class Diff:
    """How B differs from A. Among ranks, A is the first of `same_ranks`."""

    a: Side
    b: Side
    notes: list[str]
    same_ranks: list[int] = field(default_factory=list)
    groups: list[Group] = field(default_factory=list)
    times: pd.DataFrame | None = None
    """By `symbol`: `timed`, `total_ns` and `mean_ns` for each side, and `change_ns`."""

    @property
    def verdict(self) -> str:
        """`different`, `same`, or `unknown` if incomplete traces agree. Times are ignored."""
        if self.groups:
            return "different"
        return "unknown" if doubts(self.a.trace) or doubts(self.b.trace) else "same"


def doubts(trace: Trace) -> list[Problem]:
    """Return the problems of one side of a Diff that bear on what was compared."""
    spared = () if trace.selection is None else SPARE_WHOLE_STEPS
    return [problem for problem in trace.problems if problem.cause not in spared]


def compare(trace_a: Trace, trace_b: Trace) -> Diff:
    """Compare each rank of `trace_b` with the same rank of `trace_a`."""
    _require_intact(trace_a)
    _require_intact(trace_b)
    (trace_a, trace_b), on_steps = comparable_steps([trace_a, trace_b])
    unknown = trace_a.lacks | trace_b.lacks | (blind_spots(trace_a) ^ blind_spots(trace_b))
    a, b = Side("A", trace_a, unknown), Side("B", trace_b, unknown)
    diff = Diff(a, b, [*on_steps, *notes.of_pair(a, b)])
    if paired := a.adopt_symbols(b):
        diff.notes.append(
            f"Paired {plural(paired, 'kernel')} whose generated name differs only in an id, a line "
            "or a counter. They are shown under B's names."
        )
    recorded_once = [
        what
        for what, subject in SUBJECTS.items()
        if subject.needs
        and notes.uses(trace_a, subject.needs) != notes.uses(trace_b, subject.needs)
    ]
    (ranks_a, ranks_b), bins = ranks_of([a, b], left_out=recorded_once)
    if len(ranks_a) == len(ranks_b) == 1 and NO_RANK in {*ranks_a, *ranks_b}:
        ranks_b = dict(zip(ranks_a, ranks_b.values(), strict=True))
    for name, only in (("A", ranks_a.keys() - ranks_b), ("B", ranks_b.keys() - ranks_a)):
        if numbers := sorted(only - {NO_RANK}):
            diff.notes.append(f"Only {name} has {numbered('rank', numbers)}.")
    absent = Rank()
    numbers = sorted({*ranks_a, *ranks_b})
    _fill(diff, {n: (ranks_a.get(n, absent), ranks_b.get(n, absent)) for n in numbers}, bins)
    if trace_a.timed and trace_b.timed:
        phases.begin("Adding up GPU times")
        diff.times = compare_times(a, b)
    return diff


def compare_ranks(trace: Trace) -> Diff:
    """Compare each rank with the largest group of equal ranks."""
    _require_intact(trace)
    [trace], on_steps = comparable_steps([trace])
    side = Side("the trace", trace, trace.lacks)
    diff = Diff(side, side, [*on_steps, *notes.of_one("the trace", side)])
    [ranks], bins = ranks_of([side])
    unranked = ranks.pop(NO_RANK, None)
    if "ranks" in trace.lacks:
        raise TraceError(f"{trace.path} was imported without ranks. Import it with --as-ranks.")
    if len(ranks) < 2:
        raise TraceError(
            f"{trace.path} has fewer than two ranks. Record a job under its launcher, or compare "
            "two traces with `rocproxy diff A B`."
        )
    if unranked and unranked.counts:
        diff.notes.append("Processes without a rank are left out.")
    sizes = Counter(rank.signature for rank in ranks.values())
    usual = max(ranks.values(), key=lambda rank: sizes[rank.signature])
    _fill(diff, {number: (usual, rank) for number, rank in ranks.items()}, bins)
    if 2 * len(diff.same_ranks) <= len(ranks):
        diff.notes.append("No majority of the ranks agree, so A is just one of the largest groups.")
    return diff


def _fill(diff: Diff, pairs: dict[int, tuple[Rank, Rank]], bins: Numbers) -> None:
    """Compare each pair of ranks, and add the results to `diff`."""
    phases.begin("Aligning")
    alike = defaultdict(list)
    for number, (a, b) in pairs.items():
        alike[a.signature, b.signature].append(number)
    budgets = Budget(), Budget()
    # The rarest come first, because the reader is looking for the odd rank.
    for numbers in sorted(alike.values(), key=len):
        a, b = pairs[numbers[0]]
        counts = changed_counts(a.counts, b.counts)
        lanes = [] if same_order(a.lanes, b.lanes) else _pair(a.lanes, b.lanes, bins)
        sequences = _sequences(lanes, *budgets)
        if counts or sequences:
            diff.groups.append(Group(numbers, counts, sequences))
        else:
            diff.same_ranks += numbers
    diff.same_ranks.sort()


def _sequences(pairs: list[tuple[Lane, Lane]], aligning: Budget, folding: Budget) -> list[Sequence]:
    """Compare pairs of lanes. The departures are in the order of B's clock, then those of A's."""
    departures = [common_head(a.tokens, b.tokens) for a, b in pairs]
    # For a lane that has ended before its departure, the last packet tells the time.
    places = [
        (lane, min(departure, len(lane) - 1))
        for pair, departure in zip(pairs, departures, strict=True)
        for lane in pair
        if len(lane)
    ]
    nearest = dict(zip((lane for lane, _ in places), packets_at(places), strict=True))

    def time_of(sequence: Sequence) -> tuple[bool, int]:
        only_in_a = sequence.b is NO_LANE
        return only_in_a, nearest[sequence.a if only_in_a else sequence.b]["time"]

    sequences: list[Sequence] = []
    for (a, b), departure in zip(pairs, departures, strict=True):
        phases.advance(len(sequences), len(pairs), "sequences")
        packets = [nearest[lane] if departure < len(lane) else None for lane in (a, b)]
        script = edit_script(a.tokens, b.tokens, aligning, folding)
        sequences.append(Sequence(a, b, departure, script, *packets))
    phases.advance(len(sequences), len(pairs), "sequences")
    return sorted(sequences, key=time_of)


def _pair(all_a: list[Lane], all_b: list[Lane], bins: Numbers) -> list[tuple[Lane, Lane]]:
    """Pair the lanes that have no equal on the other side, the most alike first."""
    a, b = dict(enumerate(_unmatched(all_a, all_b))), dict(enumerate(_unmatched(all_b, all_a)))
    pairs = []
    if 1 < max(len(a), len(b)) <= _MOST_WEIGHED:
        mix_a, mix_b = ([_mix(lane, bins) for lane in side.values()] for side in (a, b))
        weighed = [(_distance(mix_a[i], mix_b[j]), i, j) for i, j in product(a, b)]
        for _, i, j in sorted(weighed):
            if i in a and j in b:
                pairs.append((a.pop(i), b.pop(j)))
    return pairs + list(zip_longest(a.values(), b.values(), fillvalue=NO_LANE))


def _unmatched(lanes: list[Lane], others: list[Lane]) -> Iterator[Lane]:
    spare = Counter(lane.digest for lane in others)
    for lane in sorted(lanes, key=lambda lane: -len(lane)):
        spare[lane.digest] -= 1
        if spare[lane.digest] < 0:
            yield lane


def _mix(lane: Lane, bins: Numbers) -> np.ndarray:
    """Count a lane's packets in a fixed number of bins, however many distinct ones it has."""
    return np.bincount(bins[lane.tokens], minlength=BINS)


def _distance(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.abs(a - b).sum() / (a + b).sum())


def _require_intact(trace: Trace) -> None:
    """Refuse a trace whose files are damaged, because the lost rows would look like a change."""
    for problem in trace.problems:
        if problem.cause in ("damaged_parts", "missing_rows", "extra_rows"):
            raise TraceError(f"Cannot compare {trace.path}. {problem.message}")
