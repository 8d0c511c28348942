"""The summary's parts on GPU times and copies."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from rocproxy.analysis.summary.timing import Timing
from rocproxy.analysis.summary.totals import Summary
from rocproxy.text import duration, size

from .terminal import Terminal, spelled

# The terminal widths from which the less important columns are shown.
_ROOM_FOR = {"Min": 72, "Max": 72, "Latency": 110, "Min latency": 80, "Max latency": 80}


def show_line(terminal: Terminal, summary: Summary, imported: bool) -> None:
    """Print a sentence on the times, if there are any."""
    if timing := summary.timing:
        style = "bold yellow" if timing.simulated or any(timing.untimed.values()) else "bold"
        terminal.sentence(_times(timing, imported), label="Times:", style=style)


def _times(timing: Timing, imported: bool) -> str:
    said = ["simulated, so they mean nothing."] if timing.simulated else []
    every = "dispatch and copy in the source" if imported else "dispatch, barrier and copy"
    said.append(timing.describe_untimed() or f"Every {every} has one.")
    if known := {name: duration(ns) for name, ns in timing.latency.items() if ns is not None}:
        said.append("Launch latency: {mean_ns} on average, {min_ns} to {max_ns}.".format(**known))
    return " ".join(said)


def kernel_columns(terminal: Terminal, shown: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    """Return what to print of some rows of `Timing.kernels`, and one more row for `others`."""
    if len(others):
        sums = others[["calls", "timed", "total_ns", "share"]].assign(all=0).groupby("all")
        shown = pd.concat([shown, sums.sum(min_count=1)], ignore_index=True)
    table = pd.DataFrame({"Calls": shown["calls"]})
    if (shown["timed"] < shown["calls"]).any():
        table["Timed"] = shown["timed"]
    _add(table, duration, Total=shown["total_ns"])
    table["Share"] = shown["share"]
    _add(table, duration, Mean=shown["mean_ns"], Min=shown["min_ns"], Max=shown["max_ns"])
    _add(table, duration, Latency=shown["latency_mean_ns"])
    return _fitted(terminal, table)


def show_copies(terminal: Terminal, summary: Summary) -> None:
    """Print the copies by direction."""
    copies = summary.copies
    if copies.empty:
        return
    table = copies[["direction", "copies", "bytes"]].rename(columns=str.capitalize)
    table["Bytes"] = table["Bytes"].where(copies["unsized"] == 0)
    if summary.timing:
        _add(table, duration, Time=copies["total_ns"])
        seconds = copies["total_ns"].where(copies["total_ns"] > 0) / 1e9
        _add(table, lambda rate: f"{size(rate)}/s", Rate=copies["timed_bytes"] / seconds)
    terminal.table(table)


def show_gpus(terminal: Terminal, timing: Timing, top: int | None) -> None:
    """Print how busy each process kept each of its GPUs."""
    several = timing.gpus["process"].nunique() > 1
    owner = {"rank": "Rank"} if timing.gpus["rank"].notna().any() else {"pid": "PID"}
    names = (owner if several else {}) | {"gpu": "GPU"}
    _show_busy(terminal, timing.gpus, names, top, "GPU")


def show_queues(terminal: Terminal, timing: Timing, top: int | None) -> None:
    """Print how busy each queue was, and its launch latency."""
    _show_busy(terminal, timing.queues, {"queue": "Queue"}, top, "queue")


def _show_busy(
    terminal: Terminal, rows: pd.DataFrame, names: dict[str, str], top: int | None, noun: str
) -> None:
    rows = rows.dropna(subset="busy_ns")
    if rows.empty:
        return
    shown = rows.nlargest(top or len(rows), "busy_ns").sort_index()
    table = shown[list(names)].rename(columns=names)
    _add(table, duration, Busy=shown["busy_ns"], Idle=shown["idle_ns"])
    table["In use"] = shown["busy_ns"] / (shown["busy_ns"] + shown["idle_ns"])
    if "latency_mean_ns" in shown:
        fields = ("mean", "min", "max")
        _add(table, duration, **{f"{x.title()} latency": shown[f"latency_{x}_ns"] for x in fields})
    terminal.table(_fitted(terminal, table))
    terminal.more(len(rows) - len(shown), noun)


def _add(table: pd.DataFrame, spell: Callable[[Any], str], **columns: "pd.Series[Any]") -> None:
    """Add columns of quantities with units."""
    for heading, values in columns.items():
        table[heading] = spelled(values, spell)


def _fitted(terminal: Terminal, table: pd.DataFrame) -> pd.DataFrame:
    fitting = [name for name in table.columns if _ROOM_FOR.get(name, 0) <= terminal.width]
    return table[fitting]
