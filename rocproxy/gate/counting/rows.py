"""Which rows of a table the gate counts: those inside its range, less what it ignores."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rocproxy.analysis.counts import KeyCounter, Keys
from rocproxy.analysis.statistics import Integers
from rocproxy.gate import keys
from rocproxy.gate.counting.steps import STEP_COLUMNS, CountedSteps
from rocproxy.trace.compute.columns import Columns
from rocproxy.trace.compute.groups import Groups


@dataclass(frozen=True)
class ChosenRows:
    """The rows of a part that count. A row comes once for each step that holds it."""

    rows: Integers
    steps: Integers
    groups: Integers
    """Each row's position in `keys`. Rows of one group count towards the same keys."""
    keys: list[Keys]
    """The keys of each group. An ignored group has none."""
    ignored: set[str]


class RowChooser:
    """Applies a baseline's `range` and `ignore` to the rows of one table."""

    def __init__(
        self,
        table: str,
        lacks: Collection[str],
        steps: CountedSteps | None,
        ignore: Sequence[str],
        kernels: Mapping[str, str],
    ) -> None:
        self.counter = KeyCounter(table, lacks)
        self.columns = [*self.counter.columns, *(STEP_COLUMNS if steps else ())]
        self._steps, self._ignore, self._kernels = steps, ignore, kernels
        self._matched: dict[str, bool] = {}

    def choose(self, part: Columns) -> ChosenRows:
        """Return the rows of a part that count. Without a range, all are in step 0."""
        groups = Groups(part, self.counter.key_columns)
        if self._steps:
            steps, rows = self._steps.holding(part, self.counter.table)
        else:
            steps, rows = np.zeros(len(part), np.int64), np.arange(len(part))
        codes, ignored = groups.codes()[rows], set[str]()
        sizes = np.bincount(codes, minlength=len(groups.sizes)).tolist()
        group_keys = [
            self.unignored(self.counter.keys(values), ignored) if size else ()
            for values, size in zip(groups.labels(), sizes, strict=True)
        ]
        return ChosenRows(rows, steps, codes, group_keys, ignored)

    def unignored(self, row_keys: Keys, ignored: set[str]) -> Keys:
        """Return those of a row's keys that count, and add the matched ones to `ignored`."""
        # An ignored kernel must leave the totals too, or ignoring it would achieve nothing.
        if self._is_ignored(row_keys[0]):
            ignored.add(row_keys[0])
            return ()
        ignored.update(filter(self._is_ignored, row_keys))
        return tuple(key for key in row_keys if key not in ignored)

    def _is_ignored(self, key: str) -> bool:
        if key not in self._matched:
            self._matched[key] = any(keys.matches(one, key, self._kernels) for one in self._ignore)
        return self._matched[key]
