"""A trace's copies by direction, and its fills, as tables."""

from collections import defaultdict

import pandas as pd

from rocproxy.analysis.transfers import Moved, Transfers, total_of
from rocproxy.trace.tables.copies import DIRECTIONS


def by_direction(transfers: Transfers) -> pd.DataFrame:
    """Return `Summary.copies`."""
    sums: defaultdict[str | None, Moved] = defaultdict(Moved)
    for way, moved in transfers.items():
        if way.verb == "copy":
            sums[way.direction] += moved
    seen = [direction for direction in (*DIRECTIONS, None) if sums[direction].count]
    table = _table("copies", [sums[direction] for direction in seen])
    table.insert(0, "direction", [direction or "unknown" for direction in seen])
    return table


def fills_of(transfers: Transfers) -> pd.DataFrame:
    """Return `Summary.fills`."""
    fills = total_of(transfers, "fill")
    return _table("fills", [fills] if fills.count else []).drop(columns="untimed")


def moved_in(table: pd.DataFrame, noun: str) -> Moved:
    """Return the count and the size of all that one of those tables holds."""
    return Moved(*(int(table[column].sum()) for column in (noun, "bytes", "unsized")))


def _table(noun: str, rows: list[Moved]) -> pd.DataFrame:
    table = pd.DataFrame([vars(row) for row in rows], columns=[*vars(Moved())], dtype="int64")
    is_sized, is_timed = table["unsized"] < table["count"], table["timed"] > 0
    for column, is_known in (
        ("bytes", is_sized),
        ("timed_bytes", is_timed & (table.pop("timed_unsized") == 0)),
        ("total_ns", is_timed),
    ):
        table[column] = table[column].astype("Int64").where(is_known)
    return table.rename(columns={"count": noun})
