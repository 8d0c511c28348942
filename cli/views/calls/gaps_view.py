"""Shows the longest gaps, each with what the host was in."""

from typing import Any

import pandas as pd

from rocproxy.analysis.axis import process_starts
from rocproxy.analysis.calls.gaps import define_gaps
from rocproxy.text import clip, duration
from rocproxy.trace import Trace

from ..terminal import Terminal
from .answers_view import owner_columns

_MOST_GAPS = 5
_LONG_NS = 10_000_000  # A shorter gap is shown only if something is known about it.
_LONGEST_RANGE = 80


def show(terminal: Terminal, trace: Trace, gaps: pd.DataFrame, top: int | None) -> None:
    """Print the longest gaps, or with no `top` all that the summary has."""
    is_explained = gaps["cause"].notna() | gaps["range"].notna()
    shown = gaps[is_explained | (gaps["duration"] >= _LONG_NS)].iloc[: top and min(top, _MOST_GAPS)]
    if shown.empty:
        return
    started = process_starts(trace)
    rows = shown.astype(object).where(shown.notna(), None).to_dict("records")
    table = owner_columns(trace, shown)
    table["Gap"] = [duration(gap["duration"]) for gap in rows]
    table["Time/ms"] = [
        f"{(gap['start'] - started[gap['process']]) / 1e6:.3f}"
        if gap["process"] in started
        else "-"
        for gap in rows
    ]
    terminal.blank()
    terminal.outline([f"  Longest gaps, {define_gaps(trace, shown)}"], "bold")
    names = [_what(gap) for gap in rows]
    terminal.table(table, names=names, title="The host was in", gap=False, wrapped=True)


def _what(gap: dict[Any, Any]) -> str:
    said = str(gap["explanation"])
    if gap["cause"] and gap["cause_ns"] < 0.9 * gap["duration"]:
        said += f" ({duration(gap['cause_ns'])})"
    if gap["range"]:
        inside = f"range {clip(gap['range'], _LONGEST_RANGE)}"
        return f"{inside}: {said}" if gap["cause"] else inside
    return said
