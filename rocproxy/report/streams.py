"""Repeats kernels and copies on a track for each HIP stream."""

import numpy as np
import pandas as pd

from rocproxy.analysis.statistics import integers
from rocproxy.report.events import EVENT, UNKNOWN, Events, Track, events_on
from rocproxy.report.names import PLAIN
from rocproxy.report.reading import EventReader
from rocproxy.trace import Trace


def stream_events(trace: Trace, events: Events, reader: EventReader) -> Events:
    """Return the events of the streams' tracks, and add those tracks to the reader's.

    A process with one stream gets none, because they would only repeat its other tracks.
    """
    tracks = [*reader.tracks]
    is_timed = any(track.role == "gpu" for track in tracks)
    found = []
    for table, role in (("packets", "gpu" if is_timed else "sent"), ("copies", "")):
        if trace.count(table) and table not in reader.bin_widths:
            own = events_on(events, tracks, table, role)
            own = own[events["label"][own] >= len(PLAIN)]
            rows = trace.read(table, ["process", "stream"]).take(events["record"][own])
            found.append(rows.assign(table=table, event=own).dropna())
    if not found:
        return np.empty(0, EVENT)
    work = pd.concat(found, ignore_index=True)
    work = work[work.groupby("process")["stream"].transform("nunique") > 1]
    keys = ["process", "table", "stream"]
    repeated = events[integers(work["event"])]
    repeated["track"] = len(tracks) + integers(work.groupby(keys, sort=False).ngroup())
    repeated["depth"] = UNKNOWN
    for process, table, stream in work[keys].drop_duplicates().itertuples(index=False):
        reader.tracks[Track(int(process), table, int(stream), "stream")] = len(reader.tracks)
    return repeated


def stream_title(track: Track) -> str:
    """Return the title of a stream's track."""
    stream = f"Stream {track.key}" if track.key else "Null stream"
    return f"{stream} {'kernels' if track.table == 'packets' else 'copies'}"
