"""Shows calls as they are read. Rows go to standard output, and remarks to standard error."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import click
import pandas as pd

from rocproxy.analysis.axis import process_starts
from rocproxy.analysis.calls import CallFilter, select_calls
from rocproxy.text import duration, plural, size
from rocproxy.trace import Trace
from rocproxy.trace.hip_errors import NOT_READY, failure_of

from ..terminal import Terminal
from .listing import absence, call_width, print_json, show_verdict, with_progress

_API_WIDTH = 24
_ROOMY = 100  # the terminal width from which handles are shown
_SITE_INDENT = 7


def show_json(trace: Trace, wanted: CallFilter, limit: int | None) -> None:
    """Print one JSON array, with a call on each line."""
    remarks = show_verdict(trace)
    if reason := absence(trace):
        remarks.sentence(reason)
    print_json("calls", _batches(trace, wanted, limit))


def show_list(trace: Trace, wanted: CallFilter, limit: int | None, full_names: bool) -> None:
    """Print a line for each call."""
    remarks, listing = show_verdict(trace), _Listing(trace, Terminal(full_names=full_names))
    found = 0
    # One more than is shown, to learn whether there are more.
    for batch in _batches(trace, wanted, limit and limit + 1):
        listing.show(batch.iloc[: limit and limit - found], with_heading=not found)
        found += len(batch)
    total = plural(trace.count("calls"), "call")
    if not trace.count("calls"):
        remarks.sentence(absence(trace) or "No HIP call was seen.")
    elif not found:
        remarks.sentence(f"No match among the trace's {total}.")
    else:
        remarks.blank()
        remarks.sentence("`rocproxy packets --call N` lists the packets that a call sent.")
    if limit and found > limit:
        remarks.sentence(f"More follow: -n 0 lists them all. The trace has {total}.")


def _batches(trace: Trace, wanted: CallFilter, limit: int | None) -> Iterator[pd.DataFrame]:
    return with_progress(trace, "calls", partial(select_calls, trace, wanted, limit=limit))


class _Listing:
    """Prints calls in columns, whose widths are fixed before any row is read."""

    def __init__(self, trace: Trace, terminal: Terminal) -> None:
        self._terminal, processes = terminal, trace.processes
        self._started = process_starts(trace)
        self._no_end = "end unknown" if "call_ends" in trace.lacks else "never returned"
        self._widths = {"Call": call_width(trace), "Thread": 7, "Time/ms": 10}
        self._widths |= {"Duration": 8, "Stream": 6}
        if processes["rank"].notna().any():
            self._widths = {"Rank": 4, **self._widths}
        elif len(processes) > 1:
            self._widths = {"PID": 7, **self._widths}

    def show(self, calls: pd.DataFrame, with_heading: bool) -> None:
        if with_heading:
            headings = {name: name for name in self._widths}
            self._terminal.lines(self._laid_out(headings, "Function", "Details"), "bold")
        rows = calls.astype(object).where(calls.notna(), None).to_dict("records")
        if lines := [line for call in rows for line in self._lines(call)]:
            click.echo("\n".join(lines))

    def _laid_out(self, numbers: Mapping[str, Any], api: str, details: str) -> list[str]:
        cells = (
            f"{'-' if numbers[name] is None else numbers[name]:>{max(width, len(name))}}"
            for name, width in self._widths.items()
        )
        line = f"{' '.join(cells)}  {api:{_API_WIDTH}} {details}".rstrip()
        return self._terminal.wrap(line, hang=_SITE_INDENT)

    def _lines(self, call: dict[Any, Any]) -> Iterator[str]:
        started = self._started.setdefault(call["process"], call["start"])
        numbers = {
            "Rank": call["rank"],
            "PID": call["pid"],
            "Call": call["call"],
            "Thread": call["tid"],
            "Time/ms": f"{(call['start'] - started) / 1e6:.3f}",
            "Duration": None if call["duration"] is None else duration(call["duration"]),
            "Stream": call["stream"],
        }
        if self._terminal.width < _ROOMY:
            call["handle"] = None
        yield from self._laid_out(numbers, call["api"], ", ".join(_details(call, self._no_end)))
        if call["site"]:
            site = self._terminal.kernel(call["site"], _SITE_INDENT)
            yield from self._terminal.wrap(f"    at {site}")


def _rccl_details(call: dict[str, Any]) -> Iterator[str]:
    if call["datatype"]:
        yield f"{call['reduction'] or ''} {call['datatype']}".lstrip()
    if call["peer"] is not None:
        word = {"send": "to", "receive": "from"}.get(call["operation"], "root")
        yield f"{word} {call['peer']}"
    if call["comm_rank"] is not None:
        yield f"rank {call['comm_rank']} of {call['comm_size']}"
    if call["communicator"]:
        yield f"communicator {call['communicator']}"
    if call["by_rccl"]:
        yield "by RCCL"


def _details(call: dict[str, Any], no_end: str) -> Iterator[str]:
    if call["bytes"] is not None:
        yield f"{size(call['bytes'])} {call['direction'] or ''}".rstrip()
    elif call["direction"]:
        yield call["direction"]
    if call["host_memory"]:
        yield call["host_memory"]
    if call["gpu"] is not None and call["kind"] == "allocate":
        yield f"GPU {call['gpu']}"
    yield from _rccl_details(call)
    if call["handle"] and not call["communicator"]:
        yield f"{call['handle']:#x}"
    if (call["polls"] or 0) > 1:
        yield plural(call["polls"], "poll")
    yield from (flag for flag in ("blocking", "captured") if call[flag])
    result = call["result"]
    if call["end"] is None:
        yield no_end
    elif result == NOT_READY:
        yield "not ready"
    elif failure := failure_of(call["api"], result):
        yield f"failed with {failure}"
    if call["range"]:
        yield f"in range {call['range']}"
