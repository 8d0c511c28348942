"""Counts one table for each step, in memory that does not grow with the number of steps.

A step is one occurrence of the baseline's range. Once no unread part can add to a step, only the
fact that one more step had these amounts is kept.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from rocproxy.analysis.counts import is_size
from rocproxy.analysis.extents import Extents, Spans
from rocproxy.analysis.statistics import Integers
from rocproxy.gate.counting.rows import ChosenRows, RowChooser
from rocproxy.gate.counting.steps import CountedSteps
from rocproxy.trace import Trace
from rocproxy.trace.compute import arrays
from rocproxy.trace.compute.columns import Columns
from rocproxy.trace.compute.groups import Groups

_NO_KEY = -1


@dataclass
class _UnfinishedSteps:
    """The steps of a process that may get more rows from parts other than those `seen`."""

    rank: int
    seen: Spans
    steps: defaultdict[int, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))


@dataclass
class StepAmounts:
    """What the steps of each rank sent."""

    first: Counter[tuple[int, str]] = field(default_factory=Counter)
    """The amounts of the first step, by rank and key."""
    later: Counter[tuple[int, str, int]] = field(default_factory=Counter)
    """The number of later steps, by rank, key and amount."""
    ignored: set[str] = field(default_factory=set)
    unfinished: dict[int, _UnfinishedSteps] = field(default_factory=dict)
    """By process."""


class StepCounter:
    """The aggregate that gives StepAmounts."""

    def __init__(self, trace: Trace, chooser: RowChooser, steps: CountedSteps) -> None:
        self._chooser, self._steps, self.columns = chooser, steps, chooser.columns
        self._extents = Extents(trace, chooser.counter.table, "time", "time")

    def empty(self) -> StepAmounts:
        return StepAmounts()

    def of_part(self, part: Columns) -> StepAmounts:
        chosen, rank = self._chooser.choose(part), int(part.numbers("rank")[0])
        state = StepAmounts(ignored=chosen.ignored)
        keys, steps, codes, amounts = _amounts_by_step_and_key(chosen, part)
        is_first = self._steps.is_first[steps]
        for code, amount in zip(codes[is_first].tolist(), amounts[is_first].tolist(), strict=True):
            state.first[rank, keys[code]] += amount
        if seen := self._extents.of(part):
            unfinished = state.unfinished[part.process] = _UnfinishedSteps(rank, seen)
            finished = self._are_finished(part.process, seen, steps)
            entries = np.stack([steps, codes, amounts], 1)
            for step, code, amount in entries[~is_first & ~finished].tolist():
                unfinished.steps[step][keys[code]] = amount
            done = Columns(pa.table({"code": codes, "amount": amounts})).where(~is_first & finished)
            for (code, amount), size in Groups(done, ["code", "amount"]).counts().items():
                state.later[rank, keys[code], amount] = size
        return state

    def merge(self, earlier: StepAmounts, later: StepAmounts) -> StepAmounts:
        earlier.first.update(later.first)
        earlier.later.update(later.later)
        earlier.ignored |= later.ignored
        for process, more in later.unfinished.items():
            unfinished = earlier.unfinished.setdefault(process, more)
            if unfinished is not more:
                unfinished.seen += more.seen
                for step, amounts in more.steps.items():
                    unfinished.steps[step].update(amounts)
                self._move_finished(earlier, process)
        return earlier

    def _move_finished(self, state: StepAmounts, process: int) -> None:
        unfinished = state.unfinished[process]
        steps = np.fromiter(unfinished.steps, np.int64)
        for step in steps[self._are_finished(process, unfinished.seen, steps)].tolist():
            for key, amount in unfinished.steps.pop(step).items():
                state.later[unfinished.rank, key, amount] += 1

    def _are_finished(self, process: int, seen: Spans, steps: Integers) -> arrays.Mask:
        starts, ends = self._steps.starts[steps], self._steps.ends[steps]
        return self._extents.settled(process, seen, starts, ends)


def _amounts_by_step_and_key(
    chosen: ChosenRows, part: Columns
) -> tuple[list[str], Integers, Integers, Integers]:
    """Return the keys that occur, and three aligned arrays: step, position in the keys, amount."""
    keys = [*dict.fromkeys(key for group_keys in chosen.keys for key in group_keys)]
    if not keys:
        none = np.empty(0, np.int64)
        return keys, none, none, none

    # First add up the rows, and their bytes, for each pair of a step and a group.
    pair_of_row = chosen.steps * len(chosen.keys) + chosen.groups
    pairs, rows = _sum_by(pair_of_row, 1)
    sizes = rows
    if "bytes" in part:
        _, sizes = _sum_by(pair_of_row, part.numbers("bytes")[chosen.rows])
    steps, groups = np.divmod(pairs, len(chosen.keys))

    # Then give each pair's sum to every key of its group.
    code_of = {key: code for code, key in enumerate(keys)}
    width = max(map(len, chosen.keys))
    padded = [[code_of[key] for key in its] + [_NO_KEY] * (width - len(its)) for its in chosen.keys]
    codes = np.array(padded)[groups]
    adds_bytes = np.array([is_size(key) for key in keys])
    amounts = np.where(adds_bytes[codes], sizes[:, None], rows[:, None])
    is_key = codes != _NO_KEY
    labels, totals = _sum_by((steps[:, None] * len(keys) + codes)[is_key], amounts[is_key])
    return keys, labels // len(keys), labels % len(keys), totals


def _sum_by(labels: Integers, amounts: Integers | int) -> tuple[Integers, Integers]:
    """Return the distinct labels, and the sum of the amounts of each."""
    picks, distinct = arrays.factorize(labels)
    sums = np.zeros(len(distinct), np.int64)
    np.add.at(sums, picks.astype(np.intp), amounts)
    return distinct, sums
