"""rocSHMEM's part of the report: its tracks, and what assets/shmem.js shows."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from rocproxy.analysis.shmem import count_pes, summarize_shmem
from rocproxy.analysis.statistics import integers, largest_first
from rocproxy.report.events import EventBatch, EventSource, batch_of, codes_of, or_else
from rocproxy.report.packing import Column
from rocproxy.text import plural
from rocproxy.trace import Trace
from rocproxy.trace.tables.shmem import SHMEM_SOURCES


def _batches(part: pd.DataFrame) -> Iterator[EventBatch]:
    sources = codes_of(part["source"].cat.set_categories(SHMEM_SOURCES))
    times = integers(part["time"])
    ends = or_else(part["end"], or_else(part["start"], times))
    yield batch_of(sources, part["command"], times, ends)


def _track_title(source: int) -> str:
    return f"rocSHMEM {SHMEM_SOURCES[source]}"


EVENTS = EventSource(_batches, ["start", "source", "command"], _track_title)


class ShmemOverview:
    """The total, the operations and the traffic between PEs. Without rocSHMEM, all are empty."""

    def __init__(self, trace: Trace) -> None:
        self.tiles: list[tuple[str, int, str, str]] = []
        self.operations = pd.DataFrame()
        self.traffic: dict[str, Column] = {}
        self.pes = count_pes(trace)  # the number of rows and columns of the heat map
        if not trace.count("shmem"):
            return
        summary = summarize_shmem(trace)
        remark = f"operations of {plural(self.pes, 'PE')}"
        self.tiles.append(("rocSHMEM", summary.commands + summary.host_calls, "count", remark))
        groups = summary.operations.groupby(["command", "source"], as_index=False)
        self.operations = largest_first(groups[["count", "bytes"]].sum(), "count")
        for name, values in summary.traffic.items():
            self.traffic[str(name)] = Column(integers(values))
        ends = summary.traffic[["sender", "receiver"]].to_numpy(np.int64)
        self.pes = max(self.pes, int(ends.max(initial=-1)) + 1)
