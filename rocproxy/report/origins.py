"""Keeps the line and the call behind each bin, which has no row of its own on the page."""

import numpy as np
import pandas as pd

from rocproxy.analysis.statistics import Integers
from rocproxy.report.events import UNKNOWN, codes_of
from rocproxy.report.names import Names
from rocproxy.trace.tables import TABLES

Origin = tuple[int | None, ...]  # the numbers of its site and its function among the names


class Origins:
    """Numbers the distinct pairs of a call site and a HIP function."""

    def __init__(self, names: Names) -> None:
        self._names = names
        self._numbers: dict[Origin, int] = {(None, None): 0}

    @staticmethod
    def columns(table: str) -> list[str]:
        """Return the columns of a table that `numbers` reads."""
        return ["site", "api"] if "site" in TABLES[table].schema.names else []

    def numbers(self, table: str, rows: pd.DataFrame, wanted: Integers) -> Integers:
        """Return the number of the origin of each of the `wanted` rows."""
        columns = [rows[name] for name in self.columns(table)]
        if not columns:
            return np.zeros(len(wanted), np.int64)
        sites, apis = (codes_of(column)[wanted] for column in columns)
        _, firsts, codes = np.unique((sites << 32) + apis, return_index=True, return_inverse=True)
        numbers = []
        for pair in zip(sites[firsts].tolist(), apis[firsts].tolist(), strict=True):
            origin = tuple(
                None if code == UNKNOWN else self._names.number(column.cat.categories[code])
                for column, code in zip(columns, pair, strict=True)
            )
            numbers.append(self._numbers.setdefault(origin, len(self._numbers)))
        return np.array(numbers)[codes]

    def content(self) -> list[Origin]:
        """Return the origins, in the order of their numbers."""
        return [*self._numbers]
