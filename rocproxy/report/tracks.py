"""Collects the timeline: its events by track and lane, the arrows, and the rows behind them."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from rocproxy.analysis.axis import Axis
from rocproxy.analysis.dependencies import COPY, scan_edges
from rocproxy.analysis.lanes import Lanes
from rocproxy.analysis.statistics import Integers
from rocproxy.report.events import EVENT, UNKNOWN, Events, Track
from rocproxy.report.names import Names
from rocproxy.report.packing import Column
from rocproxy.report.reading import EventReader
from rocproxy.report.sources import SOURCES
from rocproxy.text import printable
from rocproxy.trace import Trace
from rocproxy.trace.tables import TABLES

MAX_ROWS = 1_000_000
"""A table with more rows than this is aggregated."""

_MOST_LANES = 16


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
    endless = events["length"] == UNKNOWN
    events["length"][endless] = span - events["start"][endless]
    tracks = sorted(reader.tracks, key=_place(trace))
    events["track"] = np.argsort([reader.tracks[track] for track in tracks])[events["track"]]
    events, lanes = _spread(events, [track.table in reader.bin_widths for track in tracks])
    peaks = np.maximum.reduceat(events["depth"], [bounds[0][0] for bounds in lanes]).tolist()
    content = {
        "origin": origin,
        "span": span,
        "opening": _opening(trace, events, tracks),
        "records": reader.first_rows,
        "nouns": {table: _nouns(table) for table in reader.bin_widths},
        "examples": {} if findings is None else _examples(findings, reader.axis, origin),
        **_describe(trace, tracks, lanes, peaks, reader.bin_widths),
    }
    unused = {"track"} if reader.bin_widths else {"track", "busy"}
    columns = {name: events[name] for name in EVENT.names or () if name not in unused}
    arrows = {} if "packets" in reader.bin_widths else _arrows(trace, events, tracks, reader)
    return Timeline(
        content=content,
        tables={"events": _columns(columns), "arrows": _columns(arrows)},
        blocks=reader.blocks,
        bin_widths=reader.bin_widths,
        peak_depths={
            track.key: peak for track, peak in zip(tracks, peaks, strict=True) if peak != UNKNOWN
        },
    )


def _place(trace: Trace) -> Callable[[Track], tuple[int, ...]]:
    ranks = trace.processes.set_index("process")["rank"].dropna().to_dict()
    tables = [*SOURCES]
    return lambda track: (
        ranks.get(track.process, -1),
        track.process,
        tables.index(track.table),
        track.key,
        track.role == "gpu",
    )


def _spread(events: Events, aggregated: list[bool]) -> tuple[Events, list[list[tuple[int, int]]]]:
    """Sort the events by track, lane and start. Also return the bounds of each track's lanes."""
    events = events[np.lexsort((events["start"], events["track"]))]
    edges = events["track"].searchsorted(np.arange(len(aggregated) + 1)).tolist()
    bounds = []
    for (first, end), in_bins in zip(pairwise(edges), aggregated, strict=True):
        own, sizes = events[first:end], [end - first]
        if not in_bins and own["length"].any():
            lanes = Lanes().place(own["start"], own["start"] + own["length"])
            lanes = np.minimum(lanes, _MOST_LANES - 1)
            own[:], sizes = own[np.argsort(lanes, kind="stable")], np.bincount(lanes).tolist()
        bounds.append([*pairwise(np.cumsum([first, *sizes]).tolist())])
    return events, bounds


def _opening(trace: Trace, events: Events, tracks: list[Track]) -> list[int] | None:
    """Return the stretch to show first, or None for all. Ranges can reach far out of a window."""
    if not any(problem.cause in ("outside_window", "outside_steps") for problem in trace.problems):
        return None
    work = events[np.array([track.table != "ranges" for track in tracks])[events["track"]]]
    ends = work["start"] + work["length"]
    return [int(work["start"].min()), int(ends.max())] if len(work) else None


def _describe(
    trace: Trace,
    tracks: list[Track],
    lanes: list[list[tuple[int, int]]],
    peaks: list[int],
    bin_widths: dict[str, int],
) -> dict[str, Any]:
    groups = {process: at for at, process in enumerate(dict.fromkeys(t.process for t in tracks))}
    known = set(tracks)
    described = [
        {
            "group": groups[track.process],
            "title": SOURCES[track.table].track_title(track.key),
            "table": track.table,
            "role": track.role,
            "queue": track.key if track.table == "packets" else None,
            "follows": track.role == "gpu" and track._replace(role="sent") in known,
            "aggregated": track.table in bin_widths,
            "peak": None if peak == UNKNOWN else peak,
            "lanes": bounds,
        }
        for track, bounds, peak in zip(tracks, lanes, peaks, strict=True)
    ]
    rows = trace.processes.set_index("process")[["rank", "pid", "host"]].to_dict("index")
    return {"tracks": described, "groups": [_group(one, rows.get(one, {})) for one in groups]}


def _nouns(table: str) -> list[str]:
    """Return the singular and plural of what a bin counts. The track's title says of what kind."""
    return [noun.split()[-1] for noun in (TABLES[table].noun, TABLES[table].plural)]


def _group(process: int, row: dict[Any, Any]) -> dict[str, str]:
    # An import may know none of these, and a live trace can have a process's packets first.
    rank, pid, host = (
        "" if pd.isna(row.get(column)) else f"{word} {row[column]}"
        for word, column in (("Rank", "rank"), ("PID", "pid"), ("on", "host"))
    )
    remark = printable(f"{pid} {host}".strip())
    return {"title": rank or pid or f"Process {process}", "remark": remark}


def _arrows(
    trace: Trace, events: Events, tracks: list[Track], reader: EventReader
) -> dict[str, Integers]:
    """Return the events at both ends of each dependency, preferring those on the GPU's tracks."""
    counts = {table: trace.count(table) for table in ("packets", "copies")}
    if "copies" in reader.bin_widths:
        counts["copies"] = 0
    # The event of each packet, then of each copy. All aggregated copies share the last entry,
    # which stays UNKNOWN.
    first_entry = {"packets": 0, "copies": counts["packets"]}
    event_of = np.full(sum(counts.values()) + 1, UNKNOWN)
    for table, role in (("packets", "sent"), ("packets", "gpu"), ("copies", "")):
        if counts[table]:
            ours = np.array([(one.table, one.role) == (table, role) for one in tracks])
            found = np.flatnonzero(ours[events["track"]])
            event_of[first_entry[table] + events["record"][found]] = found

    def end(edges: pd.DataFrame, side: str) -> Integers:
        firsts = np.where(edges[f"{side}_queue"] == COPY, first_entry["copies"], 0)
        return event_of.take(firsts + edges[f"{side}_row"].to_numpy(), mode="clip")

    ends = [np.stack([end(edges, "producer"), end(edges, "waiter")]) for edges in scan_edges(trace)]
    pairs = np.concatenate(ends, axis=1)
    producers, waiters = pairs[:, (pairs != UNKNOWN).all(axis=0)]
    return {"producer": producers, "waiter": waiters}


def _examples(findings: pd.DataFrame, axis: Axis, origin: int) -> dict[int, dict[str, Any]]:
    examples = {}
    for number, row in enumerate(findings.to_dict("records")):
        if row["start"] is not None:
            shift = axis.shift(row["process"]) - origin
            start, end = row["start"] + shift, (row["end"] or row["start"]) + shift
            examples[number] = {"queue": row["queue"], "from": start, "to": end}
    return examples


def _columns(arrays: dict[str, Integers]) -> dict[str, Column]:
    return {name: Column(values.astype(np.int64)) for name, values in arrays.items()}
