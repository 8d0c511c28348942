"""Says which ranks, steps and stretch of time a report is of."""

import math
from decimal import Decimal

from rocproxy.analysis.axis import Axis, Window
from rocproxy.errors import TraceError
from rocproxy.text import numbered, printable
from rocproxy.trace import Trace, load

_UNITS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


def describe_subset(trace: Trace) -> list[str]:
    """Return a phrase for each way in which the trace was narrowed, such as "rank 3"."""
    phrases = []
    if any(problem.cause == "other_ranks" for problem in trace.problems) and (own := _ranks(trace)):
        phrases.append(numbered("rank", own))
    if trace.selection is not None:
        phrases.append(printable(str(trace.selection)))
    if trace.window and (stretch := _stretch(*_on_axis(trace, Axis(trace.path)))):
        phrases.append(stretch)
    return phrases


def check_window(trace: Trace) -> None:
    """Raise TraceError, with the span of the run, if the trace's window lies outside it."""
    if not trace.window or trace.count("packets") or trace.count("copies"):
        return
    axis = Axis(trace.path)
    start, end = _on_axis(trace, axis)
    if span := axis.span(load(trace.path, ranks=_ranks(trace) or None)):
        first, last = span
        if (start is not None and start > last) or (end is not None and end <= first):
            raise TraceError(
                f"The window {_stretch(start, end)} is outside the run, which goes "
                f"{_stretch(first, last)}. Times count from the start of recording."
            )


def _ranks(trace: Trace) -> list[int]:
    return sorted({row["rank"] or 0 for row in trace.rows("processes", ["rank"])})


def _on_axis(trace: Trace, axis: Axis) -> Window:
    assert trace.window
    shift = axis.shift(next(iter(trace.processes["process"]), None))
    start, end = (
        int(bound) + shift if bound is not None and math.isfinite(bound) else None
        for bound in (trace.window.start, trace.window.end)
    )
    return start, end


def _stretch(start: int | None, end: int | None) -> str:
    if end is None:
        return "" if start is None else f"from {_moment(start)} on"
    return f"up to {_moment(end)}" if start is None else f"from {_moment(start)} to {_moment(end)}"


def _moment(nanoseconds: int) -> str:
    """Return a time with all its digits, as --window takes it."""
    unit = next((unit for unit, length in _UNITS.items() if abs(nanoseconds) >= length), "s")
    return f"{Decimal(nanoseconds) / _UNITS[unit]:f} {unit}"
