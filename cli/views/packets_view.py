"""Shows packets as they are read. Rows go to standard output, and remarks to standard error."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import click
import pandas as pd

from rocproxy.analysis.axis import process_starts
from rocproxy.analysis.selection import Filter, select
from rocproxy.analysis.summary.emptiness import explain_emptiness
from rocproxy.text import duration, plural, printable
from rocproxy.trace import Trace
from rocproxy.trace.aql import format_name
from rocproxy.trace.derived import has_stand_ins, submit_times

from .call_sites_view import call_site_lines
from .calls.listing import absence, call_width, print_json, show_verdict, with_progress
from .terminal import Terminal

_KIND_WIDTH = 13
_NAME_WIDTH = 36
_ONE_LINE_FROM = 76  # columns
_INDENT = "    "
_CONDITIONS = {0: "==", 1: "!=", 2: "<", 3: ">="}
_SCOPE_LETTERS = {"none": "-", "agent": "A", "system": "S", "reserved": "?"}
_SYNC = "Sync: B = barrier bit, then the acquire and release fences (A = agent, S = system)."
_GRIDS = "Grids are in work-items; wg = workgroup."


def show_json(trace: Trace, wanted: Filter, limit: int | None, raw: bool) -> None:
    """Print one JSON array, with a packet on each line."""
    _show_verdict(trace, wanted, raw)
    batches = _batches(trace, wanted, limit, raw)
    if has_stand_ins("packets", trace.lacks):
        batches = (rows.assign(time=submit_times(rows, trace.lacks)) for rows in batches)
    print_json("packets", batches)


def show_list(trace: Trace, wanted: Filter, limit: int | None, raw: bool, full_names: bool) -> None:
    """Print a line for each packet."""
    remarks = _show_verdict(trace, wanted, raw)
    listing = _Listing(trace, Terminal(full_names=full_names))
    found = 0
    # One more than is shown, to learn whether there are more.
    for batch in _batches(trace, wanted, limit and limit + 1, raw):
        listing.show(batch.iloc[: limit and limit - found], with_heading=not found)
        found += len(batch)
    total = plural(trace.count("packets"), "packet")
    if not found:
        remarks.sentence(explain_emptiness(trace) or f"No match among the trace's {total}.")
        return
    remarks.blank()
    remarks.sentence(_GRIDS if "headers" in trace.lacks else f"{_SYNC} {_GRIDS}")
    if "submit_times" in trace.lacks:
        remarks.sentence("Time is when the GPU started it, and Index counts only the rows here.")
    elif "some_submit_times" in trace.lacks:
        remarks.sentence("Where a packet's submission is unknown, Time is when the GPU started it.")
    if limit and found > limit:
        remarks.sentence(f"More follow: -n 0 lists them all. The trace has {total}.")


def _show_verdict(trace: Trace, wanted: Filter, raw: bool) -> Terminal:
    if raw:
        trace.require_bytes()  # before anything is printed
    remarks = show_verdict(trace)
    if (wanted.calls or wanted.apis or wanted.streams) and (reason := absence(trace)):
        remarks.sentence(reason)
    return remarks


def _batches(trace: Trace, wanted: Filter, limit: int | None, raw: bool) -> Iterator[pd.DataFrame]:
    return with_progress(trace, "packets", partial(select, trace, wanted, limit=limit, raw=raw))


class _Row(NamedTuple):
    packet: dict[Any, Any]
    start: str
    kernel: str
    """Empty for a packet that is no dispatch."""
    details: str


class _Listing:
    """Prints packets in columns, whose widths are fixed before any row is read."""

    def __init__(self, trace: Trace, terminal: Terminal) -> None:
        self._terminal = terminal
        self._kernels: dict[str, str] = {}
        self._started = process_starts(trace)
        indices = trace.queues["submitted"].fillna(trace.queues["recorded"])
        self._widths = {
            "Queue": len(str(max(trace.queues["queue"], default=0))),
            "Index": len(str(max(indices, default=0))),
            "Time/ms": 10,
        }
        if trace.timed:
            self._widths["Duration"] = 8
        if trace.count("calls"):
            self._widths |= {"Stream": 6, "Call": call_width(trace)}
        if trace.processes["rank"].notna().any():
            self._widths = {"Rank": 4, **self._widths}

    def show(self, packets: pd.DataFrame, with_heading: bool) -> None:
        if with_heading:
            heading = self._start({name: name for name in self._widths}, "Sync")
            self._terminal.lines(self._laid_out(heading, "Kind", "Details"), "bold")
        rows = [self._row(packet) for packet in packets.to_dict("records")]
        self._name_kernels([row for row in rows if row.kernel])
        lines = [line for row in rows for line in self._lines(row)]
        if lines:
            click.echo("\n".join(lines))

    def _name_kernels(self, dispatches: list[_Row]) -> None:
        """Shorten the names that are new, against all so far. A name once shown stays as it is."""
        new = {row.kernel: None for row in dispatches if row.kernel not in self._kernels}
        if not new:
            return
        beside = ((len(row.start + row.details) + _KIND_WIDTH + 3, row) for row in dispatches)
        used = max(
            (taken for taken, row in beside if taken + len(row.kernel) > self._terminal.width),
            default=0,
        )
        # The name matters most, so the line may wrap to keep it readable.
        used = min(used, self._terminal.width - _NAME_WIDTH)
        short, taken = (
            self._terminal.kernels([*self._kernels, *new], used),
            {*self._kernels.values()},
        )
        for name in new:
            self._kernels[name] = printable(name if short[name] in taken else short[name])

    def _start(self, numbers: dict[str, Any], sync: str) -> str:
        cells = (
            f"{numbers[name]:>{max(width, len(name))}}" for name, width in self._widths.items()
        )
        return f"{' '.join(cells)}  {sync:4}  "

    def _laid_out(self, start: str, kind: str, details: str) -> list[str]:
        if self._terminal.width >= _ONE_LINE_FROM:
            return [f"{start}{kind:{_KIND_WIDTH}} {details}".rstrip()]
        lines = [start.rstrip(), f"{_INDENT}{kind} {details}".rstrip()]
        return [piece for line in lines for piece in self._terminal.wrap(line, hang=0)]

    def _row(self, packet: dict[Any, Any]) -> _Row:
        started = self._started.setdefault(packet["process"], packet["time"])
        numbers = {
            "Rank": "-" if packet["rank"] is None else packet["rank"],
            "Queue": packet["queue"],
            "Index": packet["index"],
            "Time/ms": f"{(packet['time'] - started) / 1e6:.3f}",
            "Duration": "-" if packet["end"] is None else duration(packet["end"] - packet["start"]),
            "Stream": "-" if packet["stream"] is None else packet["stream"],
            "Call": "-" if packet["call"] is None else packet["call"],
        }
        start = self._start(numbers, _sync(packet))
        details = " ".join(_details(packet))
        if isinstance(packet["api"], str) and not isinstance(packet["site"], str):
            details = f"{details}  by {printable(packet['api'])}".lstrip()
        name = ""
        if packet["kind"] == "dispatch":
            known = isinstance(packet["kernel"], str)
            name = packet["kernel"] if known else f"kernel at {packet['kernel_object']:#x}"
        return _Row(packet, start, name, details)

    def _lines(self, row: _Row) -> Iterator[str]:
        packet, start, kernel, details = row
        if kernel:
            details = f"{self._kernels[kernel]}  {details}"
        yield from self._laid_out(start, packet["kind"], details)
        if isinstance(packet["site"], str):
            yield from call_site_lines(self._terminal, packet)
        if "raw" in packet:
            raw = bytes.fromhex(packet["raw"])
            step = 32 if self._terminal.width >= _ONE_LINE_FROM else 16
            yield from (_INDENT + raw[at : at + step].hex(" ", 4) for at in range(0, 64, step))


def _sync(packet: dict[str, Any]) -> str:
    if packet["header"] is None:
        return ""
    fences = _SCOPE_LETTERS[packet["acquire"]] + _SCOPE_LETTERS[packet["release"]]
    return f"{'B' if packet['barrier'] else '-'} {fences}"


def _details(packet: dict[str, Any]) -> Iterator[str]:
    kind = packet["kind"]
    if kind == "dispatch":
        if packet["grid_x"] is not None:
            yield f"grid={shape(packet, 'grid')} wg={shape(packet, 'workgroup')}"
        yield from (f"{name}={packet[name]}" for name in ("lds", "scratch") if packet[name])
    elif undecoded := format_name(kind, packet["header"], packet["vendor_format"]):
        yield undecoded
    if waits := [f"{handle:#x}" for slot in range(5) if (handle := packet[f"dep_signal_{slot}"])]:
        yield f"waits={','.join(waits)}"
    if packet["wait_mask"] is not None:
        condition = _CONDITIONS.get(packet["wait_condition"], "?")
        yield f"until (value & {packet['wait_mask']:#x}) {condition} {packet['wait_value']}"
    if packet["completion_signal"]:
        yield f"signals={packet['completion_signal']:#x}"


def shape(packet: dict[str, Any], name: str) -> str:
    """Return a dispatch's `grid` or `workgroup` as "64" or "64x2"."""
    sizes = "x".join(str(packet[f"{name}_{axis}"]) for axis in "xyz")
    return sizes.removesuffix("x1").removesuffix("x1")
