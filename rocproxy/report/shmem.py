"""rocSHMEM's part of the report: its tracks, and what assets/shmem.js shows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from rocproxy.analysis.peers import PES
from rocproxy.analysis.shmem import count_pes, summarize_shmem
from rocproxy.analysis.statistics import integers, largest_first
from rocproxy.report.events import EventBatch, EventSource, batch_of, codes_of, or_else
from rocproxy.report.packing import Column
from rocproxy.text import numbered, plural
from rocproxy.trace import Trace
from rocproxy.trace.tables.peer_accesses import ACCESSES
from rocproxy.trace.tables.shmem import SHMEM_SOURCES

_FLOW = ("sender", "receiver", "messages", "bytes")


def _batches(part: pd.DataFrame) -> Iterator[EventBatch]:
    sources = codes_of(part["source"].cat.set_categories(SHMEM_SOURCES))
    times = integers(part["time"])
    ends = or_else(part["end"], or_else(part["start"], times))
    yield batch_of(sources, part["command"], times, ends)


def _track_title(source: int) -> str:
    return f"rocSHMEM {SHMEM_SOURCES[source]}"


EVENTS = EventSource(_batches, ["start", "source", "command"], _track_title)


class ShmemOverview:
    """The total, the operations and the traffic between peers. Without any, all are empty."""

    def __init__(self, trace: Trace) -> None:
        self.tiles: list[tuple[str, int, str, str]] = []
        self.operations = self.accesses = pd.DataFrame()
        self.matrices: list[dict[str, Any]] = []  # one for each heat map
        self.traffic: dict[str, dict[str, Column]] = {}  # their tables
        if not trace.count("shmem") and not trace.count("peer_accesses"):
            return
        summary, pes = summarize_shmem(trace), count_pes(trace)
        if operations := summary.commands + summary.host_calls:
            self.tiles.append(
                ("rocSHMEM", operations, "count", f"operations of {plural(pes, 'PE')}")
            )
            groups = summary.operations.groupby(["command", "source"], as_index=False)
            self.operations = largest_first(groups[["count", "bytes"]].sum(), "count")
        kernels = summary.accesses.groupby("kernel", as_index=False, dropna=False)
        self.accesses = largest_first(kernels[[*ACCESSES]].sum(), "bytes_written")
        for (source, between), flows in summary.traffic.groupby(["source", "between"], sort=False):
            table = f"traffic_{len(self.matrices)}"
            self.traffic[table] = {name: Column(integers(flows[name])) for name in _FLOW}
            highest = int(flows[["sender", "receiver"]].to_numpy(np.int64).max())
            noun, side = ("PE", max(pes, highest + 1)) if between == PES else ("GPU", highest + 1)
            matrix = {"table": table, "source": source, "noun": noun, "side": side}
            self.matrices.append(matrix | _absence(trace, side if between == PES else 0))


def _absence(trace: Trace, pes: int) -> dict[str, Any]:
    """Return the PEs that were not loaded or not traced, so that they do not look silent."""
    rows = trace.processes
    present = rows["pe"].astype("Int64").fillna(rows["rank"]).fillna(rows["process"])
    absent = sorted({*range(pes)} - {*present.tolist()})
    return {"absent": absent, "absent_text": numbered("PE", absent) if absent else None}
