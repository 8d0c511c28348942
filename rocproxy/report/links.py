"""Ties the timeline's events to each other, to their counters, and to findings."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from rocproxy.analysis.dependencies import COPY, scan_edges
from rocproxy.analysis.statistics import Integers, integers
from rocproxy.report.events import UNKNOWN, Events, Track, events_on
from rocproxy.report.reading import EventReader
from rocproxy.trace import Trace
from rocproxy.trace.tables.schema import NEVER

# A packet's event on the GPU comes last, and so replaces that of its submission.
_ROLES = {"packets": ("sent", "gpu"), "copies": ("",), "calls": ("",)}


class Links:
    """Finds events by their position in `events`. An aggregated table has no links."""

    def __init__(
        self, trace: Trace, events: Events, tracks: list[Track], reader: EventReader
    ) -> None:
        self._trace = trace
        self._event_of: dict[str, Integers] = {}  # by table: the event of each row
        for table, roles in _ROLES.items():
            if trace.count(table) and table not in reader.bin_widths:
                self._event_of[table] = np.full(trace.count(table), UNKNOWN)
                for role in roles:
                    found = events_on(events, tracks, table, role)
                    self._event_of[table][events["record"][found]] = found

    def arrows(self) -> dict[str, Integers]:
        """Return the events at both ends of each dependency."""
        if self._trace.count("packets") and "packets" not in self._event_of:
            return {}
        none = np.empty(0, np.int64)
        packets, copies = (self._event_of.get(table, none) for table in ("packets", "copies"))
        # All aggregated copies share the last entry.
        event_of: Integers = np.r_[packets, copies, UNKNOWN]

        def end(edges: pd.DataFrame, side: str) -> Integers:
            firsts = np.where(edges[f"{side}_queue"] == COPY, len(packets), 0)
            return event_of.take(firsts + edges[f"{side}_row"].to_numpy(), mode="clip")

        ends = [[end(one, "producer"), end(one, "waiter")] for one in scan_edges(self._trace)]
        pairs = np.concatenate(ends, axis=1)
        producers, waiters = pairs[:, (pairs != UNKNOWN).all(axis=0)]
        return {"producer": producers, "waiter": waiters}

    @cached_property
    def senders(self) -> dict[str, Integers]:
        """For each row of `packets` and of `copies`, the event of the call that sent it."""
        if "calls" not in self._event_of:
            return {}
        event_of = np.r_[self._event_of["calls"], UNKNOWN]
        return {
            table: event_of[self._partners(table, "calls", ["process", "call"])]
            for table in ("packets", "copies")
            if table in self._event_of
        }

    def counters(self) -> dict[str, Integers]:
        """Return, for each row of `packets`, its row in `counters`."""
        if "packets" not in self._event_of or not self._trace.count("counters"):
            return {}
        return {"packets": self._partners("packets", "counters", ["queue", "index"])}

    def example(self, finding: dict[Any, Any]) -> int | None:
        """Return the copy or call that is the example of a finding which names no queue."""
        process, time = finding["process"], finding["start"]
        copy, call = None, None
        if "copies" in self._event_of:
            rows = self._trace.read("copies", ["process", "time", "api"])
            times = integers(rows["time"])
            is_example = times == time
            if finding["unit"] == "copies" and "calls" not in self._event_of:
                # The example may be a call that is in a bin. Its copy was sent while it lasted.
                during = (time <= times) & (times <= (finding["end"] or time))
                is_example |= during & (rows["api"] == finding["api"]).to_numpy()
            at = np.flatnonzero((rows["process"] == process) & is_example)
            copy = int(self._event_of["copies"][at[0]]) if len(at) else None
        if finding["api"] and "calls" in self._event_of:
            rows = self._trace.read("calls", ["process", "api", "start", "end"])
            starts = integers(rows["start"])
            during = (starts <= time) & (time <= integers(rows["end"], NEVER))
            named = (rows["process"] == process) & (rows["api"] == finding["api"])
            if len(at := np.flatnonzero(named & during)):
                call = int(self._event_of["calls"][at[starts[at].argmax()]])
        if call is not None and finding["unit"] == "copies" and "copies" in self._event_of:
            sent = self._event_of["copies"][self.senders["copies"] == call]
            return int(sent[0]) if len(sent) else call
        return copy if call is None else call

    def _partners(self, table: str, other: str, keys: list[str]) -> Integers:
        """Return, for each row of `table`, the row of `other` with the same keys, or UNKNOWN."""
        others = self._trace.read(other, keys).reset_index(names="row").drop_duplicates(keys)
        rows = self._trace.read(table, keys).merge(others.astype({"row": "Int64"}), "left", keys)
        return integers(rows["row"], UNKNOWN)
