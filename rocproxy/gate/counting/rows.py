"""Which rows of a table the gate counts: those inside its range, less what it ignores."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rocproxy.analysis.counts import Keys
from rocproxy.analysis.statistics import Integers
from rocproxy.gate import keys
from rocproxy.gate.counting.row_keys import Row, RowKeys
from rocproxy.gate.counting.steps import CountedSteps
from rocproxy.trace.compute.columns import Columns
from rocproxy.trace.compute.groups import Groups
from rocproxy.trace.files.step_spans import StepSpans


@dataclass(frozen=True)
class ChosenRows:
    """The rows of a part that count. A row comes once for each step or gap that holds it."""

    rows: Integers
    spans: Integers
    groups: Integers
    """Each row's position in `keys`. Rows of one group count towards the same keys."""
    keys: list[Keys]
    """The keys of each group. An ignored group has none."""
    examples: list[Row]
    """The values that the rows of each group share."""
    ignored: set[str]
    ignored_calls: Integers
    """The span of each call, copy or fill of which something is ignored, as all RCCL's are."""


class RowChooser:
    """Applies a baseline's `range` and `ignore` to the rows of one table."""

    def __init__(
        self,
        row_keys: RowKeys,
        steps: CountedSteps | None,
        ignore: Sequence[str],
        kernels: Mapping[str, str],
    ) -> None:
        self.row_keys, self.table, self.steps = row_keys, row_keys.table, steps
        self.columns = ["process", "rank", *row_keys.columns]
        if steps:
            self.columns += StepSpans.columns(self.table)
        self._ignore, self._kernels = ignore, kernels if ignore else {}
        self._matched: dict[str, bool] = {}

    def choose(self, part: Columns) -> ChosenRows:
        """Return the rows of a part that count. Without a range, all are in span 0."""
        if self.steps:
            spans, rows = self.steps.holding(part, self.table)
        else:
            spans, rows = np.zeros(len(part), np.int64), np.arange(len(part))
        columns = self.row_keys.key_columns
        groups = Groups(part, columns)
        codes = groups.codes() * 2 + (part.known("call") if "call" in part else 0)
        is_used = np.bincount(codes[rows], minlength=1) > 0
        labels = groups.labels()
        examples: list[Row] = [
            dict(zip(columns, labels[code // 2], strict=True))
            | {"has_call": code % 2 == 1, "process": part.process}
            for code in np.flatnonzero(is_used).tolist()
        ]
        group_keys = [self.row_keys.keys(row) for row in examples]
        numbers = (is_used.cumsum() - 1)[codes[rows]]
        is_call = np.array([_is_rccls_own(row) for row in examples], np.bool_)
        if not self._ignore:
            left_out = spans[is_call[numbers]] if is_call.any() else spans[:0]
            return ChosenRows(rows, spans, numbers, group_keys, examples, set(), left_out)
        matched = [[*filter(self._is_ignored, its)] for its in group_keys]
        is_call |= np.array([any(map(keys.is_of_calls, its)) for its in matched], np.bool_)
        ignored = {key for its in matched for key in its}
        counted = [self._unignored(its) for its in group_keys]
        return ChosenRows(rows, spans, numbers, counted, examples, ignored, spans[is_call[numbers]])

    def _unignored(self, row_keys: Keys) -> Keys:
        # An ignored kernel must leave the totals too, or ignoring it would achieve nothing.
        if row_keys and self._is_ignored(row_keys[0]) and not keys.is_work(row_keys[0]):
            return ()
        return tuple(key for key in row_keys if not self._is_ignored(key))

    def _is_ignored(self, key: str) -> bool:
        if key not in self._matched:
            # The pieces of an ignored copy go with it, and so does the work of an ignored kernel.
            names = [key, re.sub(r"^pieces\.", "copies.", key)]
            if keys.is_work(key):
                names.append(f"kernels.{keys.kernel_of(key)}")
            self._matched[key] = any(
                keys.matches(one, name, self._kernels) for one in self._ignore for name in names
            )
        return self._matched[key]


def _is_rccls_own(row: Row) -> bool:
    """Say whether a row is a HIP call by RCCL that can send packets."""
    return bool(row.get("by_rccl")) and row["kind"] != "poll"
