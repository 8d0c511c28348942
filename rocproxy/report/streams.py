"""Repeats kernels and copies on a track for each HIP stream."""

from dataclasses import replace

import pandas as pd

from rocproxy.analysis.statistics import integers
from rocproxy.report.events import UNKNOWN, EventBatch, Track
from rocproxy.trace import Trace


class Streams:
    """Makes the events of streams, for each process that has more than one stream."""

    def __init__(self, trace: Trace) -> None:
        self._roles = {"packets": "gpu" if trace.timed else "sent", "copies": ""}
        seen: dict[int, set[int]] = {}
        for table in self._roles:
            for part in trace.scan_arrow(table, ["process", "stream"]):
                if streams := part["stream"].unique().drop_null().to_pylist():
                    seen.setdefault(part["process"][0].as_py(), set()).update(streams)
        self._processes = [process for process, streams in seen.items() if len(streams) > 1]

    def columns(self, table: str) -> list[str]:
        """Return the columns of a table that `repeat` needs beside those of its events."""
        return ["stream"] if self._processes and table in self._roles else []

    def repeat(self, table: str, rows: pd.DataFrame, batch: EventBatch) -> list[EventBatch]:
        """Return a copy of a batch's work for the streams' tracks, if they show that batch."""
        if not self._processes or self._roles.get(table) != batch.role:
            return []
        is_shown = rows["stream"].notna() & rows["process"].isin(self._processes)
        if table == "packets":
            is_shown &= rows["kind"] == "dispatch"
        events = batch.events[is_shown.to_numpy()[batch.events["record"]]]
        events["depth"] = UNKNOWN
        keys = integers(rows["stream"])[events["record"]]
        return [replace(batch, role="stream", keys=keys, events=events)]


def stream_title(track: Track) -> str:
    """Return the title of a stream's track."""
    stream = f"Stream {track.key}" if track.key else "Null stream"
    return f"{stream} {'kernels' if track.table == 'packets' else 'copies'}"
