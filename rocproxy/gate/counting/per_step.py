"""Counts one table for each step, in memory that does not grow with its rows.

Once no unread part can add to a step, only the fact that one more step had these amounts is kept.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from rocproxy.analysis.aggregate import aggregate
from rocproxy.analysis.counts import split
from rocproxy.analysis.extents import Extents, Spans
from rocproxy.analysis.statistics import Integers
from rocproxy.gate.counting.observed import Seen
from rocproxy.gate.counting.rows import ChosenRows, RowChooser
from rocproxy.gate.counting.steps import CountedSteps
from rocproxy.gate.keys import BETWEEN
from rocproxy.trace import Trace
from rocproxy.trace.compute import arrays
from rocproxy.trace.compute.columns import Columns
from rocproxy.trace.tables import TABLES

_NO_KEY = -1
# Calls, copies and packets all add to these, so they are kept by span until each table is read.
_OF_SEVERAL_TABLES = ("copies", "bytes", "fills")


@dataclass
class _UnfinishedSpans:
    """The steps and gaps of a process that may get more rows from parts other than those `seen`."""

    rank: int
    seen: Spans
    amounts: defaultdict[int, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))


@dataclass(frozen=True)
class _Sums:
    """Aligned arrays: a span, a position in `keys`, and the amount of that key in that span."""

    keys: list[str]
    spans: Integers
    codes: Integers
    amounts: Integers

    def where(self, chosen: arrays.Mask) -> "_Sums":
        return _Sums(self.keys, self.spans[chosen], self.codes[chosen], self.amounts[chosen])

    def entries(self) -> Iterator[tuple[int, str, int]]:
        names = (self.keys[code] for code in self.codes.tolist())
        return zip(self.spans.tolist(), names, self.amounts.tolist(), strict=True)


@dataclass
class StepAmounts:
    """What the steps of each rank sent."""

    first: Counter[tuple[int, str, int]] = field(default_factory=Counter)
    """The amounts of the first steps, by rank, key and span."""
    later: dict[tuple[int, str, int], Seen] = field(default_factory=dict)
    """By rank, key and amount. The keys of gaps begin with BETWEEN."""
    largest: Counter[str] = field(default_factory=Counter)
    """The most that one row adds to each size."""
    streams: Counter[tuple[int, int, int, str, bool]] = field(default_factory=Counter)
    """Rows by rank, process, stream, key, and whether they are of a first step."""
    senders: set[tuple[int, int, int]] = field(default_factory=set)
    """Each process, stream and thread by which HIP sent something."""
    set_up: set[str] = field(default_factory=set)
    ignored: set[str] = field(default_factory=set)
    ignored_calls: Counter[tuple[int, int]] = field(default_factory=Counter)
    """By rank and span."""
    unfinished: dict[int, _UnfinishedSpans] = field(default_factory=dict)
    """By process."""
    transfers: defaultdict[tuple[int, str], list[_Sums]] = field(
        default_factory=lambda: defaultdict(list)
    )
    """By rank and key, for the later spans of _OF_SEVERAL_TABLES."""

    def update(self, other: "StepAmounts") -> None:
        """Add all but the unfinished spans of another state."""
        self.first.update(other.first)
        for (rank, key, _), seen in other.later.items():
            self.add(rank, key, seen)
        for key, size in other.largest.items():
            self.largest[key] = max(self.largest[key], size)
        self.streams.update(other.streams)
        self.senders |= other.senders
        self.set_up |= other.set_up
        self.ignored |= other.ignored
        self.ignored_calls.update(other.ignored_calls)
        for rank_and_key, sums in other.transfers.items():
            self.transfers[rank_and_key] += sums

    def add(self, rank: int, key: str, seen: Seen) -> None:
        """Add some later steps."""
        if before := self.later.get((rank, key, seen.amount)):
            earliest, latest = min(before.earliest, seen.earliest), max(before.latest, seen.latest)
            seen = Seen(seen.amount, before.steps + seen.steps, earliest, latest)
        self.later[rank, key, seen.amount] = seen


class StepCounter:
    """The aggregate that gives StepAmounts."""

    def __init__(self, trace: Trace, chooser: RowChooser) -> None:
        self._chooser, self._steps, self.columns = chooser, chooser.steps, chooser.columns
        if self._steps:
            time = TABLES[chooser.table].window[0]
            self._extents = Extents(trace, chooser.table, time, time)

    def empty(self) -> StepAmounts:
        return StepAmounts()

    def of_part(self, part: Columns) -> StepAmounts:
        chosen, rank = self._chooser.choose(part), int(part.numbers("rank")[0])
        state = StepAmounts(ignored=chosen.ignored)
        state.ignored_calls.update((rank, span) for span in chosen.ignored_calls.tolist())
        if not any(chosen.keys):
            sums = _Sums([], *np.empty((3, 0), np.int64))
        else:
            sums = _add_up(chosen, self._chooser.row_keys.sizes(part), state.largest)
            self._note_senders(chosen, rank, state)
        is_first = self._are_first(sums.spans)
        for span, key, amount in sums.where(is_first).entries():
            state.first[rank, key, span] = amount
        if self._steps and (seen := self._extents.of(part)):
            is_left = ~is_first
            for code, key in enumerate(sums.keys):
                if split(key)[0] in _OF_SEVERAL_TABLES:
                    own = sums.where(is_left & (sums.codes == code))
                    state.transfers[rank, key].append(replace(own, keys=[]))
                    is_left &= sums.codes != code
            unfinished = state.unfinished[part.process] = _UnfinishedSpans(rank, seen)
            finished = self._are_finished(self._steps, part.process, seen, sums.spans)
            for span, key, amount in sums.where(is_left & ~finished).entries():
                unfinished.amounts[span][key] = amount
            for key, alike in _histogram(sums.where(is_left & finished), self._steps):
                state.later[rank, key, alike.amount] = alike
        return state

    def merge(self, earlier: StepAmounts, later: StepAmounts) -> StepAmounts:
        earlier.update(later)
        for process, more in later.unfinished.items():
            unfinished = earlier.unfinished.setdefault(process, more)
            if unfinished is not more and self._steps:
                unfinished.seen += more.seen
                for span, amounts in more.amounts.items():
                    unfinished.amounts[span].update(amounts)
                self._move_finished(self._steps, earlier, process)
        return earlier

    def _note_senders(self, chosen: ChosenRows, rank: int, state: StepAmounts) -> None:
        row_keys = self._chooser.row_keys
        kinds = chosen.groups * 2 + self._are_first(chosen.spans)
        sizes = np.bincount(kinds, minlength=2 * len(chosen.keys)).reshape(-1, 2).tolist()
        for row, its_keys, (later, first) in zip(chosen.examples, chosen.keys, sizes, strict=True):
            if its_keys and row_keys.is_set_up(row):
                state.set_up.update(its_keys)
            if its_keys and (user := row_keys.stream_user(row, its_keys)):
                state.senders.add((row["process"], row["stream"], row["tid"]))
                for is_first, size in ((True, first), (False, later)):
                    if size:
                        state.streams[rank, row["process"], row["stream"], user, is_first] += size

    def _are_first(self, spans: Integers) -> arrays.Mask:
        return np.equal(self._steps.ordinals[spans] if self._steps else spans, 0)

    def _move_finished(self, steps: CountedSteps, state: StepAmounts, process: int) -> None:
        unfinished = state.unfinished[process]
        spans = np.fromiter(unfinished.amounts, np.int64)
        for span in spans[self._are_finished(steps, process, unfinished.seen, spans)].tolist():
            scope, ordinal = BETWEEN if steps.is_gap[span] else "", int(steps.ordinals[span])
            for key, amount in unfinished.amounts.pop(span).items():
                state.add(unfinished.rank, scope + key, Seen(amount, 1, ordinal, ordinal))

    def _are_finished(
        self, steps: CountedSteps, process: int, seen: Spans, spans: Integers
    ) -> arrays.Mask:
        return self._extents.settled(process, seen, steps.starts[spans], steps.ends[spans])


def count_steps(
    trace: Trace, choosers: Sequence[RowChooser], steps: CountedSteps | None
) -> StepAmounts:
    """Count the table of each chooser."""
    state = StepAmounts()
    for chooser in choosers:
        state.update(aggregate(trace, chooser.table, [StepCounter(trace, chooser)])[0])
    for (rank, key), pieces in state.transfers.items():
        spans, picks = np.unique(np.concatenate([one.spans for one in pieces]), return_inverse=True)
        amounts = np.zeros(len(spans), np.int64)
        np.add.at(amounts, picks, np.concatenate([one.amounts for one in pieces]))
        sums = _Sums([key], spans, np.zeros_like(spans), amounts)
        for scoped, seen in _histogram(sums, steps) if steps else ():
            state.add(rank, scoped, seen)
    return state


def _add_up(chosen: ChosenRows, sizes: dict[str, Integers], largest: Counter[str]) -> _Sums:
    """Return the amounts that are not zero. Note in `largest` the most that one row adds."""
    keys = [*dict.fromkeys(key for group_keys in chosen.keys for key in group_keys)]
    measure_of = {group: at for at, group in enumerate(sizes, 1)}
    measures = np.array([measure_of.get(split(key)[0], 0) for key in keys])

    # First add up the rows, and each of their sizes, for each pair of a span and a group.
    picks, pairs = arrays.factorize(chosen.spans * len(chosen.keys) + chosen.groups)
    picks = picks.astype(np.intp)
    sums, most = np.zeros((2, 1 + len(sizes), len(pairs)), np.int64)
    sums[0] = np.bincount(picks)
    for at, values in enumerate(sizes.values(), 1):
        if at in measures and (values := values[chosen.rows]).any():
            np.add.at(sums[at], picks, values)
            np.maximum.at(most[at], picks, values)
    spans, groups = np.divmod(pairs, len(chosen.keys))

    # Then give each pair's sums to the keys of its group.
    code_of = {key: code for code, key in enumerate(keys)}
    width = max(map(len, chosen.keys))
    padded = [[code_of[key] for key in its] + [_NO_KEY] * (width - len(its)) for its in chosen.keys]
    pair, place = np.nonzero(np.array(padded)[groups] != _NO_KEY)
    codes = np.array(padded)[groups[pair], place]
    most_by_key = np.zeros(len(keys), np.int64)
    np.maximum.at(most_by_key, codes, most[measures[codes], pair])
    largest.update({key: n for key, n in zip(keys, most_by_key.tolist(), strict=True) if n})
    picks, labels = arrays.factorize(spans[pair] * len(keys) + codes)
    amounts = np.zeros(len(labels), np.int64)
    np.add.at(amounts, picks.astype(np.intp), sums[measures[codes], pair])
    labels, amounts = labels[amounts != 0], amounts[amounts != 0]
    return _Sums(keys, labels // len(keys), labels % len(keys), amounts)


def _histogram(sums: _Sums, steps: CountedSteps) -> list[tuple[str, Seen]]:
    """Return the spans that have each amount of each key."""
    if not len(sums.spans):
        return []
    codes = sums.codes * 2 + steps.is_gap[sums.spans]
    order = np.lexsort([sums.amounts, codes])
    codes, amounts, ordinals = codes[order], sums.amounts[order], steps.ordinals[sums.spans[order]]
    starts = np.flatnonzero(np.append(True, (np.diff(codes) != 0) | (np.diff(amounts) != 0)))
    columns = (
        codes[starts],
        amounts[starts],
        np.diff(starts, append=len(codes)),
        np.minimum.reduceat(ordinals, starts),
        np.maximum.reduceat(ordinals, starts),
    )
    return [
        ((BETWEEN if code % 2 else "") + sums.keys[code // 2], Seen(*seen))
        for code, *seen in np.stack(columns, 1).tolist()
    ]
