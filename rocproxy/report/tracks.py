"""Collects the timeline: its events by track and lane, the arrows, and the rows behind them."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from rocproxy.analysis.axis import Axis
from rocproxy.analysis.lanes import Lanes
from rocproxy.analysis.statistics import Integers
from rocproxy.errors import TraceError
from rocproxy.report.events import EVENT, UNKNOWN, Events, Track
from rocproxy.report.links import Links
from rocproxy.report.names import Names
from rocproxy.report.packing import Column
from rocproxy.report.reading import EventReader
from rocproxy.report.sources import SOURCES
from rocproxy.report.streams import stream_title
from rocproxy.text import printable
from rocproxy.trace import Trace
from rocproxy.trace.files.snapshots import read_snapshot
from rocproxy.trace.tables import TABLES
from rocproxy.trace.tables.counters import FIGURES

MAX_ROWS = 1_000_000
"""A table with more rows than this is aggregated."""

_MOST_LANES = 16
_OF_THREADS = ("ranges", "calls")


@dataclass(frozen=True)
class Timeline:
    """What the page needs to draw a trace. assets/scene.js reads it."""

    content: dict[str, Any]
    tables: dict[str, dict[str, Column]]
    blocks: dict[str, str]
    """The packed rows of the tables."""
    bin_widths: dict[str, int]
    """In nanoseconds, for each table that is aggregated."""
    peak_depths: dict[int, int]
    """The greatest depth of each queue."""


def collect_timeline(
    trace: Trace,
    names: Names,
    findings: pd.DataFrame | None = None,
    max_rows: int = MAX_ROWS,
    on_progress: Callable[[int], None] = lambda _: None,
) -> Timeline | None:
    """Return the timeline, or None if nothing is on it. `on_progress` gets a count of packets."""
    reader = EventReader(trace, names, max_rows, on_progress)
    events = np.concatenate([reader.read(table) for table in SOURCES])
    if not len(events):
        return None
    origin = int(events["start"].min())
    events["start"] -= origin
    span = int((events["start"] + np.maximum(events["length"], 0)).max())
    if (events["length"] == UNKNOWN).any():
        span = max([span, *(time - origin for time in _last_seen(trace, reader.axis))])
    tracks = sorted(reader.tracks, key=_place(trace))
    places = np.argsort([reader.tracks[track] for track in tracks])
    events["track"] = places[events["track"]]
    in_one_lane = [track.table == "packets" and "packets" in reader.bin_widths for track in tracks]
    events, lanes = _spread(events, in_one_lane, span)
    links = Links(trace, events, tracks, reader)
    if counters := links.counters():
        reader.pack_rows("counters", [*FIGURES])
    launches = np.concatenate([np.empty(0, EVENT), *reader.first_launches.values()])
    groups = {process: at for at, process in enumerate(dict.fromkeys(t.process for t in tracks))}
    peaks = np.maximum.reduceat(events["depth"], [bounds[0][0] for bounds in lanes]).tolist()
    content = {
        "origin": origin,
        "span": span,
        "opening": _opening(trace, events, tracks),
        "records": reader.first_rows,
        "origins": reader.origins.content(),
        "nouns": {table: _nouns(table) for table in reader.bin_widths},
        "examples": _examples(findings, links, groups, reader.axis, origin),
        **_describe(trace, tracks, groups, lanes, peaks, reader.bin_widths),
    }
    unused = {"track"} if reader.bin_widths else {"track", "busy"}
    tables = {
        "events": {name: events[name] for name in EVENT.names or () if name not in unused},
        "arrows": links.arrows(),
        "senders": links.senders,
        "counter_rows": counters,
        "first_launches": {
            "label": launches["label"],
            "track": places[launches["track"]],
            "start": launches["start"] - origin,
        },
    }
    return Timeline(
        content=content,
        tables={name: _columns(columns) for name, columns in tables.items()},
        blocks=reader.blocks,
        bin_widths=reader.bin_widths,
        peak_depths={
            track.key: peak for track, peak in zip(tracks, peaks, strict=True) if peak != UNKNOWN
        },
    )


def _last_seen(trace: Trace, axis: Axis) -> Iterator[int]:
    """Yield when each process was last known to run. In a hang, that is long after its events."""
    for process in trace.processes["process"].tolist():
        with suppress(TraceError):  # The events can be drawn without a damaged snapshot.
            if snapshot := read_snapshot(trace.path, process):
                yield snapshot.time + axis.shift(process)


def _place(trace: Trace) -> Callable[[Track], tuple[int, ...]]:
    ranks = trace.processes.set_index("process")["rank"].dropna().to_dict()
    tables = [*SOURCES]

    def place(track: Track) -> tuple[int, ...]:
        process, table = (ranks.get(track.process, -1), track.process), tables.index(track.table)
        if track.table in _OF_THREADS:
            return *process, 0, track.key, table
        if track.role == "stream":
            return *process, 2, track.key, table
        return *process, 1, table, track.key, track.role == "gpu"

    return place


def _spread(
    events: Events, in_one_lane: list[bool], span: int
) -> tuple[Events, list[list[tuple[int, int]]]]:
    """Sort the events by track, lane and start. Also return the bounds of each track's lanes."""
    events = events[np.lexsort((events["start"], events["track"]))]
    edges = events["track"].searchsorted(np.arange(len(in_one_lane) + 1)).tolist()
    bounds = []
    for (first, end), is_flat in zip(pairwise(edges), in_one_lane, strict=True):
        own, sizes = events[first:end], [end - first]
        if not is_flat and own["length"].any():
            ends = np.where(own["length"] == UNKNOWN, span, own["start"] + own["length"])
            lanes = np.minimum(Lanes().place(own["start"], ends), _MOST_LANES - 1)
            own[:], sizes = own[np.argsort(lanes, kind="stable")], np.bincount(lanes).tolist()
        bounds.append([*pairwise(np.cumsum([first, *sizes]).tolist())])
    return events, bounds


def _opening(trace: Trace, events: Events, tracks: list[Track]) -> list[int] | None:
    """Return the stretch to show first, or None for all. Ranges and calls can outlast a window."""
    if not any(problem.cause in ("outside_window", "outside_steps") for problem in trace.problems):
        return None
    work = events[np.array([track.table not in _OF_THREADS for track in tracks])[events["track"]]]
    ends = work["start"] + work["length"]
    return [int(work["start"].min()), int(ends.max())] if len(work) else None


def _describe(
    trace: Trace,
    tracks: list[Track],
    groups: dict[int, int],
    lanes: list[list[tuple[int, int]]],
    peaks: list[int],
    bin_widths: dict[str, int],
) -> dict[str, Any]:
    known = set(tracks)
    described = [
        {
            "group": groups[track.process],
            "title": _title(track),
            "table": track.table,
            "role": track.role,
            "queue": track.key if track.role in ("sent", "gpu") else None,
            "follows": track.role == "gpu" and track._replace(role="sent") in known,
            "aggregated": track.table in bin_widths,
            "on_gpu": track.role == "gpu"
            or (trace.timed and (track.table, track.role) == ("packets", "stream")),
            "peak": None if peak == UNKNOWN else peak,
            "lanes": bounds,
        }
        for track, bounds, peak in zip(tracks, lanes, peaks, strict=True)
    ]
    rows = trace.processes.set_index("process")[["rank", "pid", "host"]].to_dict("index")
    return {"tracks": described, "groups": [_group(one, rows.get(one, {})) for one in groups]}


def _title(track: Track) -> str:
    if track.role == "stream":
        return stream_title(track)
    return SOURCES[track.table].track_title(track.key)


def _nouns(table: str) -> list[str]:
    """Return the singular and plural of what a bin counts. The track's title says of what kind."""
    return [noun.split()[-1] for noun in (TABLES[table].noun, TABLES[table].plural)]


def _group(process: int, row: dict[Any, Any]) -> dict[str, Any]:
    # An import may know none of these, and a live trace can have a process's packets first.
    rank, pid, host = (
        "" if pd.isna(row.get(column)) else f"{word} {row[column]}"
        for word, column in (("Rank", "rank"), ("PID", "pid"), ("on", "host"))
    )
    remark = printable(f"{pid} {host}".strip())
    return {"title": rank or pid or f"Process {process}", "remark": remark, "process": process}


def _examples(
    findings: pd.DataFrame | None, links: Links, groups: dict[int, int], axis: Axis, origin: int
) -> dict[int, dict[str, Any]]:
    examples = {}
    for number, row in enumerate([] if findings is None else findings.to_dict("records")):
        if row["start"] is not None:
            shift = axis.shift(row["process"]) - origin
            examples[number] = {
                "group": groups.get(row["process"]),
                "queue": row["queue"],
                "event": links.example(row) if row["queue"] is None else None,
                "from": row["start"] + shift,
                "to": (row["end"] or row["start"]) + shift,
            }
    return examples


def _columns(arrays: dict[str, Integers]) -> dict[str, Column]:
    return {name: Column(values.astype(np.int64)) for name, values in arrays.items()}
