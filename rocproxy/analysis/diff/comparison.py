"""Compares two traces rank by rank, or the ranks of one trace with each other."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product, zip_longest

import numpy as np
import pandas as pd

from rocproxy.analysis.diff import notes
from rocproxy.analysis.diff.align import Budget, Series
from rocproxy.analysis.diff.script import Script, edit_script
from rocproxy.analysis.diff.sides import COMPARED, NO_RANK, Lane, Rank, Side
from rocproxy.errors import TraceError
from rocproxy.text import numbered
from rocproxy.trace import Trace

_NO_LANE = Lane(np.empty(0, np.intp), np.empty(0, np.uint64))
_MOST_WEIGHED = 64  # lanes a side, beyond which they are paired by length


@dataclass(frozen=True)
class Count:
    """A count that differs. A kernel's `name` is its symbol."""

    what: str
    name: str
    a: int
    b: int


@dataclass(frozen=True)
class Sequence:
    """Two lanes that differ, first at position `departure`."""

    a: Lane
    b: Lane
    departure: int
    script: Script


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
    """symbol, timed, total_ns and mean_ns with _a and _b, and change_ns; the largest first"""

    @property
    def verdict(self) -> str:
        """`different`, `same`, or `unknown` if incomplete traces agree. Times have no say."""
        if self.groups:
            return "different"
        return "same" if self.a.trace.complete and self.b.trace.complete else "unknown"


def compare(trace_a: Trace, trace_b: Trace) -> Diff:
    """Compare each rank of `trace_b` with the same rank of `trace_a`."""
    unknown = trace_a.lacks | trace_b.lacks
    a, b = Side(trace_a, unknown), Side(trace_b, unknown)
    diff = Diff(a, b, list(notes.of_pair(a, b)))
    compared = [column for column in COMPARED if not (a.lacks(column) or b.lacks(column))]
    ranks_a, ranks_b = a.ranks(compared), b.ranks(compared)
    if len(ranks_a) == len(ranks_b) == 1 and NO_RANK in {*ranks_a, *ranks_b}:
        ranks_b = dict(zip(ranks_a, ranks_b.values(), strict=True))
    for feature, prefix in (("shmem", "shmem"), ("shmem_api", "shmem_host")):
        if notes.uses(trace_a, feature) != notes.uses(trace_b, feature):
            _drop_counts([*ranks_a.values(), *ranks_b.values()], prefix)
    for name, only in (("A", ranks_a.keys() - ranks_b), ("B", ranks_b.keys() - ranks_a)):
        if numbers := sorted(only - {NO_RANK}):
            diff.notes.append(f"Only {name} has {numbered('rank', numbers)}.")
    absent = Rank()
    numbers = sorted({*ranks_a, *ranks_b})
    _fill(diff, {n: (ranks_a.get(n, absent), ranks_b.get(n, absent)) for n in numbers})
    if trace_a.timed and trace_b.timed:
        diff.times = _times(a, b)
    return diff


def compare_ranks(trace: Trace) -> Diff:
    """Compare each rank with the most common kind of rank."""
    side = Side(trace, trace.lacks)
    diff = Diff(side, side, list(notes.of_one("the trace", side)))
    ranks = side.ranks([column for column in COMPARED if not side.lacks(column)])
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
    _fill(diff, {number: (usual, rank) for number, rank in ranks.items()})
    if 2 * len(diff.same_ranks) <= len(ranks):
        diff.notes.append("No majority of the ranks agree, so A is just one of the largest groups.")
    return diff


def _drop_counts(ranks: list[Rank], prefix: str) -> None:
    for rank in ranks:
        for key in [key for key in rank.counts if key[0].startswith(prefix)]:
            del rank.counts[key]


def _fill(diff: Diff, pairs: dict[int, tuple[Rank, Rank]]) -> None:
    alike = defaultdict(list)
    for number, (a, b) in pairs.items():
        alike[a.signature, b.signature].append(number)
    budgets = Budget(), Budget()
    # The rarest come first, as the odd rank is what the reader looks for.
    for numbers in sorted(alike.values(), key=len):
        a, b = pairs[numbers[0]]
        counts = [
            Count(*key, a.counts[key], b.counts[key])
            for key in dict.fromkeys([*a.counts, *b.counts])
            if a.counts[key] != b.counts[key]
        ]
        lanes = [] if a.same_order(b) else _pair(a.lanes, b.lanes)
        sequences = [_sequence(*pair, *budgets) for pair in lanes]
        sequences.sort(key=lambda sequence: _departure_time(diff, sequence))
        if counts or sequences:
            diff.groups.append(Group(numbers, counts, sequences))
        else:
            diff.same_ranks += numbers
    diff.same_ranks.sort()


def _departure_time(diff: Diff, sequence: Sequence) -> tuple[bool, int]:
    """B's clock orders the departures. Lanes that B lacks come last."""
    side, lane = (diff.b, sequence.b) if len(sequence.b.rows) else (diff.a, sequence.a)
    row = lane.rows[min(sequence.departure, len(lane.rows) - 1)]
    return lane is sequence.a, int(side.packets["time"].to_numpy()[row])


def _sequence(a: Lane, b: Lane, aligning: Budget, folding: Budget) -> Sequence:
    tokens = pd.factorize(np.concatenate([a.hashes, b.hashes]))[0].astype(np.int32)
    in_a, in_b = tokens[: len(a.rows)], tokens[len(a.rows) :]
    departure = Series(in_a).common(0, Series(in_b), 0)
    return Sequence(a, b, departure, edit_script(in_a, in_b, aligning, folding))


def _pair(all_a: list[Lane], all_b: list[Lane]) -> list[tuple[Lane, Lane]]:
    """Pair the lanes that have no equal on the other side, the most alike first."""
    a, b = dict(enumerate(_unmatched(all_a, all_b))), dict(enumerate(_unmatched(all_b, all_a)))
    pairs = []
    if 1 < max(len(a), len(b)) <= _MOST_WEIGHED:
        mix_a, mix_b = [*map(_mix, a.values())], [*map(_mix, b.values())]
        weighed = [(_distance(mix_a[i], mix_b[j]), i, j) for i, j in product(a, b)]
        for _, i, j in sorted(weighed):
            if i in a and j in b:
                pairs.append((a.pop(i), b.pop(j)))
    return pairs + list(zip_longest(a.values(), b.values(), fillvalue=_NO_LANE))


def _unmatched(lanes: list[Lane], others: list[Lane]) -> Iterator[Lane]:
    spare = Counter(lane.digest for lane in others)
    for lane in sorted(lanes, key=lambda lane: -len(lane.rows)):
        spare[lane.digest] -= 1
        if spare[lane.digest] < 0:
            yield lane


def _mix(lane: Lane) -> np.ndarray:
    """Count a lane's packets in a fixed number of bins, however many distinct ones it has."""
    return np.bincount((lane.hashes >> np.uint64(54)).astype(np.intp), minlength=1024)


def _distance(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.abs(a - b).sum() / (a + b).sum())


def _times(a: Side, b: Side) -> pd.DataFrame:
    times = a.kernel_times().add_suffix("_a").join(b.kernel_times().add_suffix("_b"), how="outer")
    times["change_ns"] = times["total_ns_b"].fillna(0) - times["total_ns_a"].fillna(0)
    times = times.sort_values("change_ns", key=abs, ascending=False, kind="stable")
    return times.rename_axis("symbol").reset_index()
