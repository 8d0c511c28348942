"""One queue's history, and the proof that its rows are all there."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocproxy.capture.spool.events import Event
from rocproxy.capture.spool.layout import QueueMode, Unrecorded

_TYPES = {0: "multi", 1: "single", 2: "cooperative"}
_UNRECORDED = [cause.name.lower() for cause in Unrecorded]
_PRIORITIES = {0: "low", 1: "normal", 2: "high"}


@dataclass
class QueueHistory:
    """What is known of a queue. Any of its events can be absent, if the spool was full."""

    created: Event | None = None
    destroyed: Event | None = None
    agent: dict[str, Any] = field(default_factory=dict)  # the columns that name it
    priority: int = 1
    error: str | None = None
    state: Mapping[str, Any] | None = None
    recorded: int = 0
    next_index: int = 0  # one past the highest that is recorded
    repeated: int = 0  # rows whose index did not rise
    dropped: int = 0  # recorded, and then given up for --keep-last

    def progress(self, indices: NDArray[np.int64]) -> tuple[int, int, int]:
        """Return `recorded`, `next_index` and `repeated` as they are after these rows."""
        floor = max(self.next_index, self._first_index)
        repeated = 0
        if indices[0] < floor or not (indices[1:] > indices[:-1]).all():
            highest = np.maximum.accumulate(np.concatenate([[floor - 1], indices[:-1]]))
            repeated = int(np.count_nonzero(indices <= highest))
        next_index = max(floor, int(indices.max()) + 1)
        return self.recorded + len(indices), next_index, self.repeated + repeated

    @property
    def knows_depth(self) -> bool:
        """Whether the depths in its records are those of the GPU's own queue."""
        return not self.created or self.created["mode"] != QueueMode.PROXIED_WITHOUT_DEPTH

    @property
    def _first_index(self) -> int:
        return self.created["first_index"] if self.created else 0

    def columns(self, drained: bool) -> dict[str, Any]:
        """Return its columns. `drained` says that no record older than `state` is waiting."""
        row = self.agent | {
            "priority": _PRIORITIES.get(self.priority, str(self.priority)),
            "error": self.error,
            "proxied": True,
        }
        if created := self.created:
            row |= {name: created[name] for name in ("size", "ring", "hsa_id")}
            row["type"] = _TYPES.get(created["type"], str(created["type"]))
            if created["mode"] == QueueMode.UNPROXIED:
                row |= {"proxied": False, "unproxied_reason": created.text}
        return row | self._counts(drained and bool(row["proxied"]))

    def _counts(self, judge: bool) -> dict[str, int]:
        state = self.destroyed.fields if self.destroyed else self.state or {}
        first = self._first_index
        written, reached = max(state.get("submitted", 0) - first, 0), self.next_index - first
        lost = state.get("lost", 0)
        unrecorded = dict(
            zip(_UNRECORDED, map(int, state.get("unrecorded", (0, 0, 0))), strict=True)
        )
        accounted = self.recorded - self.repeated + lost + sum(unrecorded.values())
        # A live queue's indices are samples, which records can overtake; a destroyed one's are not.
        submitted = written if self.destroyed else max(written, reached, accounted)
        beyond = max(reached - submitted, accounted - submitted, 0)
        return {
            "first_index": first,
            "reserved": max(state.get("reserved", 0) - first, submitted),
            "submitted": submitted,
            "recorded": self.recorded - self.dropped,
            "dropped": self.dropped,
            "consumed": max(state.get("consumed", 0) - first, 0),
            "injected": state.get("injected", 0),
            "lost": lost,
            **unrecorded,
            "missing": max(submitted - accounted, 0) if judge else 0,
            "surplus": self.repeated + beyond,
            "settled": bool(self.destroyed or (state.get("settled") and submitted == written)),
        }
