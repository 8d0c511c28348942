"""A summary as the page shows it: totals, findings and tables."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from rocproxy.analysis.findings.rules.idle import cause_in_words
from rocproxy.analysis.statistics import largest_first
from rocproxy.analysis.summary.totals import Summary
from rocproxy.report.names import Names
from rocproxy.report.packing import Column
from rocproxy.report.shmem import ShmemOverview
from rocproxy.text import plural, printable
from rocproxy.trace import Trace
from rocproxy.trace.tables.packets import BARRIERS

_MOST_ROWS = 10_000
_NAMED = ("kernel", "site", "api", "range")
_FINDING = ["title", "evidence", "size", "unit", "where", "advice"]
_STEP = ["kernel", "length", "repeats", "launches", "rank", "queue"]

Tile = tuple[str, int, str, str]  # title, value, unit, remark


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
    kinds = summary.kinds.set_index("kind")["packets"]
    dispatches, barriers = int(kinds.get("dispatch", 0)), int(kinds.reindex(BARRIERS).sum())
    others = summary.packets - dispatches - barriers
    remark = (
        f"{others:,} of other kinds" if others else f"on {plural(len(summary.queues), 'queue')}"
    )
    if summary.sent not in (None, summary.packets):
        remark = f"recorded, of {summary.sent:,} sent"
    yield "Packets", summary.packets, "count", remark
    yield "Dispatches", dispatches, "count", f"of {plural(len(summary.kernels), 'kernel')}"
    if "barriers" not in trace.lacks:
        yield "Barriers", barriers, "count", f"{barriers / (summary.packets or 1):.1%} of packets"
    if copies := int(summary.copies["copies"].sum()):
        if unsized := int(summary.copies["unsized"].sum()):
            which = "" if unsized == copies else f"{unsized:,} "
            yield "Copies", copies, "count", f"{which}of unknown size"
        else:
            total = int(summary.copies["bytes"].sum())
            yield "Copied", total, "size", f"in {plural(copies, 'copy', 'copies')}"
    if summary.timing:
        remark = "simulated" if trace.simulated else "summed over kernels"
        yield "Kernel time", int(summary.timing.kernels["total_ns"].sum()), "duration", remark


def _job_tiles(trace: Trace, summary: Summary) -> Iterator[Tile]:
    processes, hosts = len(trace.processes), trace.processes["host"].nunique()
    remark = f"on {plural(hosts, 'host')}" if hosts else "on unknown hosts"
    if len(summary.ranks) > 1:
        yield "Ranks", len(summary.ranks), "count", remark
    elif processes > 1:
        yield "Processes", processes, "count", remark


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
    omitted = max(len(table) - _MOST_ROWS, 0)
    if omitted and "packets" in table:
        table = table.nlargest(_MOST_ROWS, "packets").sort_index()
    return {"rows": _records(table.head(_MOST_ROWS), names), "omitted": omitted}


def _records(table: pd.DataFrame, names: Names) -> list[dict[Any, Any]]:
    def cell(column: Any, value: Any) -> Any:
        if isinstance(value, str):
            return names.number(value, column == "kernel") if column in _NAMED else printable(value)
        return None if pd.isna(value) else value

    return [{key: cell(key, one) for key, one in row.items()} for row in table.to_dict("records")]
