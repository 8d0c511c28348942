"""A summary as the page shows it: totals, findings and tables."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from rocproxy.analysis.axis import Axis
from rocproxy.analysis.calls.gaps import define_gaps
from rocproxy.analysis.findings.rules.idle import cause_in_words
from rocproxy.analysis.statistics import largest_first
from rocproxy.analysis.summary.totals import Summary
from rocproxy.analysis.transfers import Moved
from rocproxy.report.names import Names
from rocproxy.report.packing import Column
from rocproxy.report.shmem import ShmemOverview
from rocproxy.text import listed, plural, printable, size
from rocproxy.trace import Trace
from rocproxy.trace.tables.packets import BARRIERS

_MOST_ROWS = 100_000
_NAMED = ("kernel", "site", "api", "range")
_FINDING = ["title", "evidence", "size", "unit", "where", "advice"]
_STEP = ["kernel", "kernels", "length", "repeats", "launches", "rank", "queue"]
_GAP = ["process", "pid", "rank", "duration", "explanation", "cause_ns", "range"]

Tile = tuple[str, int | None, str, str]  # title, value, unit, remark


def kernel_table(summary: Summary) -> pd.DataFrame:
    """Return the kernels that ran, the busiest first, with `dispatches` and a `share`."""
    if summary.timing is None:
        counts = summary.kernels["dispatches"]
        return summary.kernels.assign(share=counts / counts.sum())
    kernels = summary.timing.kernels.rename(columns={"calls": "dispatches"})
    all_timed = (kernels["timed"] == kernels["dispatches"]).all()
    return kernels.drop(columns="timed") if all_timed else kernels


def collect_overview(
    trace: Trace, summary: Summary, names: Names, peak_depths: dict[int, int]
) -> tuple[dict[str, Any], dict[str, dict[str, Column]]]:
    """Return what assets/overview.js and sections.js show, and the traffic between PEs."""
    shmem = ShmemOverview(trace)
    tables = {
        "kernels": kernel_table(summary),
        "counters": summary.counters,
        "steps": summary.steps[_STEP].assign(replays=_unless_zero(summary.steps["replays"])),
        "idle": _idle(summary),
        "call_sites": summary.call_sites.drop(columns=["function", "file", "line"]),
        "ranges": summary.ranges,
        "copies": _copies(trace, summary),
        "queues": _queues(summary, peak_depths),
        "ranks": summary.ranks if len(summary.ranks) > 1 else pd.DataFrame(),
        **_tables_of_calls(trace, summary),
        "operations": shmem.operations,
        "accesses": shmem.accesses,
    }
    if "barriers" in trace.lacks:
        tables = {key: one.drop(columns="barriers", errors="ignore") for key, one in tables.items()}
    tiles = [*_work_tiles(trace, summary), *shmem.tiles, *_job_tiles(trace, summary)]
    keys = ("title", "value", "unit", "remark")
    content = {
        "packets": summary.packets,
        "simulated": trace.simulated,
        "some_untimed": bool(summary.timing and summary.timing.describe_untimed()),
        "remarks": {"gaps": f"Stretches {define_gaps(trace, summary.gaps)}."},
        "matrices": shmem.matrices,
        "totals": [dict(zip(keys, tile, strict=True)) for tile in tiles],
        "findings": _records(summary.findings[_FINDING].reset_index(names="number"), names),
        "not_judged": [
            {"rules": rules.tolist(), "reason": reason}
            for reason, rules in summary.not_judged.groupby("reason", sort=False)["finding"]
        ],
        "tables": {key: _table(table, names) for key, table in tables.items()},
    }
    return content, shmem.traffic


def _work_tiles(trace: Trace, summary: Summary) -> Iterator[Tile]:
    headline = summary.headline()
    packets, dispatches = headline.packets, headline.kinds.get("dispatch", 0)
    barriers = sum(headline.kinds.get(kind, 0) for kind in BARRIERS)
    others = packets - dispatches - barriers
    remark = (
        f"{others:,} of other kinds" if others else f"on {plural(len(headline.queues), 'queue')}"
    )
    if headline.sent not in (None, packets):
        remark = f"recorded, of {headline.sent:,} sent"
    yield "Packets", packets, "count", remark
    yield "Dispatches", dispatches, "count", f"of {plural(len(headline.kernels), 'kernel')}"
    if "barriers" not in trace.lacks:
        yield "Barriers", barriers, "count", f"{barriers / (packets or 1):.1%} of packets"
    if headline.copies.count:
        yield _transfer_tile(headline.copies, ("copy", "copies", "Copied"), "copies" in trace.lacks)
    if headline.fills.count:
        yield _transfer_tile(headline.fills, ("fill", "fills", "Filled"), False)
    if summary.timing:
        kernels, untimed = summary.timing.kernels, summary.timing.untimed["dispatches"]
        remarks = ["simulated" if trace.simulated else "summed over kernels"]
        if untimed:
            remarks.append(f"without {plural(untimed, 'dispatch', 'dispatches')}")
        total = None if 0 < untimed == dispatches else int(kernels["total_ns"].sum())
        yield "Kernel time", total, "duration", ", ".join(remarks)
    if len(apis := summary.apis):
        yield "Calls", int(apis["calls"].sum()), "count", f"of {plural(len(apis), 'function')}"


def _transfer_tile(moved: Moved, words: tuple[str, str, str], is_partial: bool) -> Tile:
    noun, nouns, verb = words
    more = "or more, " if is_partial else ""
    if not moved.unsized:
        return verb, moved.bytes, "size", f"{more}in {plural(moved.count, noun, nouns)}"
    remark = "of unknown size"
    if sized := moved.count - moved.unsized:
        remark = f"{sized:,} of {size(moved.bytes)} in all, and {moved.unsized:,} {remark}"
    return nouns.capitalize(), moved.count, "count", more + remark


def _job_tiles(trace: Trace, summary: Summary) -> Iterator[Tile]:
    processes, hosts = len(trace.processes), trace.processes["host"].nunique()
    remark = f"on {plural(hosts, 'host')}" if hosts else "on unknown hosts"
    if len(summary.ranks) > 1:
        yield "Ranks", len(summary.ranks), "count", remark
    elif processes > 1:
        yield "Processes", processes, "count", remark


def _tables_of_calls(trace: Trace, summary: Summary) -> dict[str, pd.DataFrame]:
    gaps, graphs = summary.gaps, summary.graphs
    starts = gaps["start"] + Axis(trace.path).shifts(gaps["process"]) if len(gaps) else None
    tables = {
        "apis": summary.apis,
        "collectives": summary.collectives,
        "streams": summary.streams,
        # Its first row counts the launches of graphs. The second is only there for comparison.
        "graphs": graphs if graphs["calls"].head(1).any() else graphs.head(0),
        "gaps": gaps[_GAP].assign(start=starts),
        "memory": summary.memory,
        "never_freed": summary.never_freed,
    }
    owners = ["pid", "rank"]
    if len(summary.ranks) > 1:
        owners.remove("rank")
    elif trace.count("processes") > 1:
        owners.remove("pid")
    return {key: table.drop(columns=owners, errors="ignore") for key, table in tables.items()}


def _unless_zero(counts: "pd.Series[int]") -> "pd.Series[int] | None":
    """Return None if all counts are zero, so that the page leaves the column out."""
    return counts if counts.any() else None


def _idle(summary: Summary) -> pd.DataFrame:
    idle = largest_first(summary.idle, "idle_ns").drop(columns="process")
    return idle.assign(cause=idle["cause"].map(cause_in_words))


def _copies(trace: Trace, summary: Summary) -> pd.DataFrame:
    copies = summary.copies.assign(bytes=lambda rows: rows["bytes"].where(rows["unsized"] == 0))
    if "copy_sizes" in trace.lacks:
        copies = copies.drop(columns="bytes")
    return copies.assign(direction=[name.replace("_", " ") for name in copies["direction"]])


def _queues(summary: Summary, peak_depths: dict[int, int]) -> pd.DataFrame:
    queues = summary.queues.drop(columns=["process", "error"])
    if summary.timing:
        queues = queues.merge(summary.timing.queues[["queue", "busy_ns", "idle_ns"]], how="left")
    return queues.assign(peak_depth=queues["queue"].map(peak_depths))


def _table(table: pd.DataFrame, names: Names) -> dict[str, Any]:
    if omitted := max(len(table) - _MOST_ROWS, 0):
        # Keep the rows that lead in any column, so that every sort starts with the right ones.
        figures = table.select_dtypes("number").astype(float).reset_index(drop=True)
        places = figures.rank(ascending=False, method="first").min(axis="columns")
        table = table.iloc[places.nsmallest(_MOST_ROWS).index.sort_values()]
    return {"rows": _records(table, names), "omitted": omitted}


def _records(table: pd.DataFrame, names: Names) -> list[dict[Any, Any]]:
    def cell(column: Any, value: Any) -> Any:
        if isinstance(value, str):
            return names.number(value, column == "kernel") if column in _NAMED else printable(value)
        if isinstance(value, list):
            return [cell("kernel", one) for one in value] if column == "kernels" else listed(value)
        return None if pd.isna(value) else value

    return [{key: cell(key, one) for key, one in row.items()} for row in table.to_dict("records")]
