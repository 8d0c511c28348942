"""The aggregate that counts one table by the gate's keys, for the whole run or for each step."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from rocproxy.analysis.extents import Extents, Spans
from rocproxy.analysis.statistics import Integers
from rocproxy.gate import keys
from rocproxy.gate.counting import steps
from rocproxy.trace import Trace
from rocproxy.trace.compute import arrays
from rocproxy.trace.compute.columns import Columns
from rocproxy.trace.compute.groups import Groups

TRAITS = {
    "packets": ["kind", "symbol", "acquire", "release", "barrier"],
    "copies": ["direction"],
    "shmem": ["source", "command"],
}


@dataclass
class _Open:
    """A process's steps to which parts besides those `seen` may add."""

    rank: int
    seen: Spans
    steps: defaultdict[int, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))


@dataclass
class StepAmounts:
    """Amounts by rank and key. Without a range, the whole run is the first step."""

    first: Counter[tuple[int, str]] = field(default_factory=Counter)
    later: Counter[tuple[int, str, int]] = field(default_factory=Counter)
    """How many of the other steps had each amount."""
    ignored: set[str] = field(default_factory=set)
    open: dict[int, _Open] = field(default_factory=dict)


@dataclass(frozen=True)
class CountedRows:
    """The rows of a part that count. A row comes once for each step that holds it."""

    rows: Integers
    steps: Integers
    groups: Integers
    keys: list[list[str]]
    """Those that count each group, the most telling first. An ignored group has none."""
    ignored: set[str]


class Counting:
    """The aggregate of a StepAmounts."""

    def __init__(
        self,
        trace: Trace,
        table: str,
        its_steps: steps.Steps | None,
        ignore: Sequence[str],
        kernels: Mapping[str, str],
    ) -> None:
        self.table, self._steps, self._ignore, self._kernels = table, its_steps, ignore, kernels
        self._extents = Extents(trace, table, "time", "time") if its_steps else None
        self._verdicts: dict[str, bool] = {}
        named_by = {"symbol": "kernel"} if "symbols" in trace.lacks else {}
        self._traits = [named_by.get(trait, trait) for trait in TRAITS[table]]
        self.columns = ["rank", *self._traits, *(steps.COLUMNS if its_steps else ())]
        self.columns += ["bytes"] * (table != "packets")

    def held(self, part: Columns) -> CountedRows:
        """Return what counts of a part."""
        groups = Groups(part, self._traits)
        if self._steps:
            numbers, rows = self._steps.holding(part.frame)
        else:
            numbers, rows = np.zeros(len(part), np.int64), np.arange(len(part))
        codes, ignored = groups.codes()[rows], set[str]()
        occurs = np.bincount(codes, minlength=len(groups.sizes)).tolist()
        its_keys = [
            self._counted(_keys(self.table, traits), ignored) if size else []
            for traits, size in zip(groups.labels(), occurs, strict=True)
        ]
        return CountedRows(rows, numbers, codes, its_keys, ignored)

    def empty(self) -> StepAmounts:
        return StepAmounts()

    def of_part(self, part: Columns) -> StepAmounts:
        held, rank = self.held(part), int(part.numbers("rank")[0])
        amounts = StepAmounts(ignored=held.ignored)
        names, numbers, codes, sizes = _cells(held, part)
        is_first = self._steps.is_first[numbers] if self._steps else np.ones(len(codes), np.bool_)
        for code, amount in zip(codes[is_first].tolist(), sizes[is_first].tolist(), strict=True):
            amounts.first[rank, names[code]] += amount
        if self._extents and (seen := self._extents.of(part)):
            process = part.process
            still = amounts.open[process] = _Open(rank, seen)
            settled = self._settled(process, seen, numbers)
            cells = np.platform([numbers, codes, sizes], 1)
            for number, code, amount in cells[~is_first & ~settled].tolist():
                still.steps[number][names[code]] = amount
            done = Columns(pa.table({"code": codes, "amount": sizes})).where(~is_first & settled)
            for (code, amount), size in Groups(done, ["code", "amount"]).counts().items():
                amounts.later[rank, names[code], amount] = size
        return amounts

    def merge(self, earlier: StepAmounts, later: StepAmounts) -> StepAmounts:
        earlier.first.update(later.first)
        earlier.later.update(later.later)
        earlier.ignored |= later.ignored
        for process, more in later.open.items():
            still = earlier.open.setdefault(process, more)
            if still is not more:
                still.seen += more.seen
                for number, amounts in more.steps.items():
                    still.steps[number].update(amounts)
                self._close(earlier, process, still)
        return earlier

    def _close(self, amounts: StepAmounts, process: int, still: _Open) -> None:
        numbers = np.fromiter(still.steps, np.int64)
        for number in numbers[self._settled(process, still.seen, numbers)].tolist():
            amounts.later.update((still.rank, *cell) for cell in still.steps.pop(number).items())

    def _settled(self, process: int, seen: Spans, numbers: Integers) -> arrays.Mask:
        assert self._steps and self._extents
        starts, ends = self._steps.starts[numbers], self._steps.ends[numbers]
        return self._extents.settled(process, seen, starts, ends)

    def _counted(self, its_keys: list[str], ignored: set[str]) -> list[str]:
        # An ignored kernel must leave the totals too, or ignoring it would achieve nothing.
        if self._is_ignored(its_keys[0]):
            ignored.add(its_keys[0])
            return []
        ignored.update(filter(self._is_ignored, its_keys))
        return [key for key in its_keys if key not in ignored]

    def _is_ignored(self, key: str) -> bool:
        if key not in self._verdicts:
            self._verdicts[key] = any(keys.matches(one, key, self._kernels) for one in self._ignore)
        return self._verdicts[key]


def _cells(held: CountedRows, part: Columns) -> tuple[list[str], Integers, Integers, Integers]:
    """Return the keys that occur, and a step, a key's position and an amount for each cell."""
    codes = {key: at for at, key in enumerate(dict.fromkeys(k for ks in held.keys for k in ks))}
    pairs = held.steps * len(held.keys) + held.groups
    distinct, counts = _sum_by(pairs, 1)
    sums = counts
    if "bytes" in part:
        _, sums = _sum_by(pairs, part.numbers("bytes")[held.rows])
    numbers, groups = np.divmod(distinct, len(held.keys))
    # The -1 that pads a group with fewer keys picks the extra False.
    by_sort = np.array([[*map(codes.get, ks), -1, -1, -1][:3] for ks in held.keys])[groups]
    is_size = np.array([*(keys.split(key)[0].endswith("bytes") for key in codes), False])
    amounts = np.where(is_size[by_sort], sums[:, None], counts[:, None])
    used, width = by_sort >= 0, max(len(codes), 1)
    cells, totals = _sum_by((numbers[:, None] * width + by_sort)[used], amounts[used])
    return [*codes], cells // width, cells % width, totals


def _sum_by(labels: Integers, amounts: Integers | int) -> tuple[Integers, Integers]:
    if not len(labels):
        return labels, labels
    picks, distinct = arrays.factorize(labels)
    sums = np.zeros(len(distinct), np.int64)
    np.add.at(sums, picks.astype(np.intp), amounts)
    return distinct, sums


def _keys(table: str, values: Sequence[object]) -> list[str]:
    traits = ["unknown" if value is None else value for value in values]
    if table == "copies":
        return [f"copies.{traits[0]}", f"bytes.{traits[0]}"]
    if table == "shmem":
        return [f"{group}.{traits[0]} {traits[1]}" for group in ("shmem", "shmem_bytes")]
    kind, symbol, acquire, release, barrier = traits
    header = keys.fence(str(kind), str(acquire), str(release), bool(barrier))
    return [f"kernels.{symbol}"] * (kind == "dispatch") + [f"kinds.{kind}", f"fences.{header}"]
