"""The report's overview and timeline as outputs of a notebook's cell."""

import html
import os
from dataclasses import dataclass

from rocproxy.analysis.summary.totals import Summary, summarize
from rocproxy.report.page import render
from rocproxy.report.tracks import MAX_ROWS
from rocproxy.trace import Trace, load


@dataclass(frozen=True, repr=False)
class TimelineView:
    """Shows as a timeline in a notebook."""

    trace: Trace
    max_rows: int

    def _repr_html_(self) -> str:
        return _frame("timeline", render(self.trace, None, self.max_rows, framed=True)[0])

    def __repr__(self) -> str:
        return f"<Timeline of {self.trace!r}>"


@dataclass(frozen=True, repr=False)
class SummaryView:
    """Shows as totals, findings and tables in a notebook. `data` has them as DataFrames."""

    trace: Trace
    data: Summary

    def _repr_html_(self) -> str:
        return _frame("summary", render(self.trace, self.data, None, framed=True)[0])

    def __repr__(self) -> str:
        return f"<Summary of {self.trace!r}>"


def summary(trace: Trace | str | os.PathLike[str]) -> SummaryView:
    """Return the totals, findings and tables of a trace or its folder, for a notebook to show."""
    opened = _opened(trace)
    return SummaryView(opened, summarize(opened))


def timeline(trace: Trace | str | os.PathLike[str], *, max_rows: int = MAX_ROWS) -> TimelineView:
    """Return the timeline of a trace or its folder, for a notebook to show.

    A table with more than `max_rows` rows is aggregated.
    """
    return TimelineView(_opened(trace), max_rows)


def _opened(trace: Trace | str | os.PathLike[str]) -> Trace:
    return trace if isinstance(trace, Trace) else load(trace)


def _frame(title: str, page: str) -> str:
    # A frame keeps styles, names and keys apart from the notebook's, and from other outputs'.
    return (
        f'<iframe title="rocproxy {title}" style="width: 100%; height: 640px; border: 0" '
        f'srcdoc="{html.escape(page)}"></iframe>'
    )
