"""Puts the window of a trace into words, and refuses one that lies outside the run."""

import math
from decimal import Decimal

from rocproxy.analysis.axis import Axis, Window
from rocproxy.errors import TraceError
from rocproxy.trace import Trace, load

_UNITS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


def describe_window(trace: Trace) -> str:
    """Return a phrase such as "from 1 s to 2 s", which is empty if the trace has no window."""
    return _stretch(*_on_axis(trace, Axis(trace.path))) if trace.window else ""


def check_window(trace: Trace) -> None:
    """Raise TraceError, with the span of the run, if the trace's window lies outside it."""
    if not trace.window or trace.count("packets") or trace.count("copies"):
        return
    axis = Axis(trace.path)
    start, end = _on_axis(trace, axis)
    if span := axis.span(load(trace.path, ranks=loaded_ranks(trace) or None)):
        first, last = span
        if (start is not None and start > last) or (end is not None and end <= first):
            raise TraceError(
                f"The window {_stretch(start, end)} is outside the run, which goes "
                f"{_stretch(first, last)}. Times count from the start of recording."
            )


def loaded_ranks(trace: Trace) -> list[int]:
    """Return the ranks whose processes are loaded. A program without a launcher is rank 0."""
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
