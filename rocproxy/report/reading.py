"""Reads each table once, for the timeline's events and the rows behind them."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from rocproxy.analysis.axis import Axis
from rocproxy.analysis.statistics import Integers, integers
from rocproxy.report.bins import Bins
from rocproxy.report.events import EVENT, EventBatch, Events, Track
from rocproxy.report.names import Names
from rocproxy.report.origins import Origins
from rocproxy.report.records import pack_records, record_columns
from rocproxy.report.sources import SOURCES, event_columns
from rocproxy.report.streams import Streams
from rocproxy.trace import Trace
from rocproxy.trace.derived import has_stand_ins, submit_times

_MOST_BINS = 200_000


class EventReader:
    """Puts events on the axis, numbers their tracks and labels, and packs their rows."""

    def __init__(
        self, trace: Trace, names: Names, max_rows: int, on_progress: Callable[[int], None]
    ) -> None:
        self._trace, self._names, self._max_rows = trace, names, max_rows
        self._on_progress = on_progress
        self._streams = Streams(trace)
        self.axis = Axis(trace.path)
        self.origins = Origins(names)
        self.tracks: dict[Track, int] = {}
        self.blocks: dict[str, str] = {}
        self.first_rows: dict[str, list[int]] = {}  # by table: the first row of each block
        self.bin_widths: dict[str, int] = {}
        self.first_launches: dict[tuple[str, str], Events] = {}
        """By role and name, each kernel's first event in aggregated packets. No bin may name it."""

    def read(self, table: str) -> Events:
        """Return a table's events or, if it has too many rows, bins of them."""
        if self._trace.count(table) > self._max_rows:
            return self._binned(table)
        found = [np.empty(0, EVENT)]
        for first, rows in self._frames(table, record_columns(table)):
            shown, lacks = rows, self._trace.lacks
            if has_stand_ins(table, lacks):
                shown = rows.assign(time=submit_times(rows, lacks))
            self._pack(table, first, shown)
            for batch in self._batches(table, rows):
                batch.events["record"] += first
                found.append(self._labelled(batch.events, batch))
        return np.concatenate(found)

    def pack_rows(self, table: str, columns: list[str]) -> None:
        """Pack some columns of a table that has no events of its own."""
        for first, rows in self._frames(table, columns):
            self._pack(table, first, rows)

    def _pack(self, table: str, first: int, rows: pd.DataFrame) -> None:
        firsts = self.first_rows.setdefault(table, [])
        self.blocks[f"{table}-{len(firsts)}"] = pack_records(rows, self._names)
        firsts.append(first)

    def _binned(self, table: str) -> Events:
        bins = Bins(min(self._max_rows, _MOST_BINS))
        columns = [*event_columns(table), *self._streams.columns(table), *Origins.columns(table)]
        for _, rows in self._frames(table, [*dict.fromkeys(columns)]):
            for batch in self._batches(table, rows):
                if table == "packets":
                    self._note_first_launches(batch)
                # Merge first, so that only the labels of bins are stored. A program may give a
                # range a new name in every step.
                merged = self._labelled(bins.merged(batch.events), batch)
                merged["record"] = self.origins.numbers(table, rows, merged["record"])
                bins.add(merged)
        events = bins.finish()
        self.bin_widths[table] = bins.width
        return events

    def _note_first_launches(self, batch: EventBatch) -> None:
        codes = batch.events["label"]
        used = np.flatnonzero(np.bincount(codes)).tolist()
        if all((batch.role, batch.labels[code]) in self.first_launches for code in used):
            return
        firsts = batch.events[np.unique(codes, return_index=True)[1]]
        self._labelled(firsts, batch)
        for at, code in enumerate(used):
            self.first_launches.setdefault((batch.role, batch.labels[code]), firsts[[at]])

    def _frames(self, table: str, columns: list[str]) -> Iterator[tuple[int, pd.DataFrame]]:
        """Yield a table in frames, each with its first row's number."""
        done = 0
        for rows in self._trace.scan_joined(table, columns):
            yield done, rows
            done += len(rows)
            if table == "packets":
                self._on_progress(done)

    def _batches(self, table: str, rows: pd.DataFrame) -> Iterator[EventBatch]:
        codes, processes = pd.factorize(integers(rows["process"]))
        shifts = self.axis.shifts(rows["process"])
        for batch in self._raw_batches(table, rows):
            if len(batch.events):
                owners = codes[batch.events["record"]]
                batch.events["start"] += shifts[batch.events["record"]]
                batch.events["track"] = self._track_numbers(table, batch, processes, owners)
                yield batch

    def _raw_batches(self, table: str, rows: pd.DataFrame) -> Iterator[EventBatch]:
        for batch in SOURCES[table].batches(rows):
            if batch.role == "sent" and has_stand_ins(table, self._trace.lacks):
                is_known = submit_times(rows, self._trace.lacks).notna().to_numpy()
                batch = replace(batch, keys=batch.keys[is_known], events=batch.events[is_known])
            # The streams' copy is made before the caller changes the batch in place.
            yield from [batch, *self._streams.repeat(table, rows, batch)]

    def _track_numbers(
        self, table: str, batch: EventBatch, processes: Integers, owners: Integers
    ) -> Integers:
        codes, pairs = pd.factorize(batch.keys * len(processes) + owners)
        tracks = (
            Track(int(processes[pair % len(processes)]), table, pair // len(processes), batch.role)
            for pair in pairs.tolist()
        )
        numbers = [self.tracks.setdefault(track, len(self.tracks)) for track in tracks]
        return np.array(numbers)[codes]

    def _labelled(self, events: Events, batch: EventBatch) -> Events:
        are_kernels = batch.role in ("sent", "gpu")
        events["label"] = self._names.numbers(events["label"], batch.labels, are_kernels)
        return events
