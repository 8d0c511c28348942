"""Counts packets by the place in the program that sent them."""

from collections import Counter
from typing import Any

import pandas as pd

from rocproxy.analysis.counts import TOTALS, totals_of
from rocproxy.analysis.statistics import largest_first
from rocproxy.trace.compute.columns import Columns
from rocproxy.trace.compute.groups import Groups

_KEYS = ["api", "site", "function", "file", "line"]
_Sites = dict[tuple[Any, ...], Counter[str]]


class CallSites:
    """The aggregate of packets by call site. Those without a stack share one site of nulls."""

    columns = ("stack", "kind", *_KEYS)

    def empty(self) -> _Sites:
        return {}

    def of_part(self, part: Columns) -> _Sites:
        # A part holds one process, so within it a stack's number determines the site.
        sites, groups = self.empty(), Groups(part, ["stack", "kind"])
        for label, size in zip(groups.labels(["kind", *_KEYS]), groups.sizes.tolist(), strict=True):
            sites.setdefault(label[1:], Counter()).update(totals_of(label[0], size))
        return sites

    def merge(self, earlier: _Sites, later: _Sites) -> _Sites:
        for site, counts in later.items():
            earlier.setdefault(site, Counter()).update(counts)
        return earlier

    @staticmethod
    def table(sites: _Sites) -> pd.DataFrame:
        """Return api, site, function, file, line, packets, dispatches and barriers."""
        rows = [(*site, *(counts[name] for name in TOTALS)) for site, counts in sites.items()]
        table = pd.DataFrame(rows, columns=[*_KEYS, *TOTALS], dtype=object)
        table = table.astype({"line": "Int32", **dict.fromkeys(TOTALS, "int64")})
        return largest_first(table, "packets")
