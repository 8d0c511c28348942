"""Where each rocSHMEM PE stands. The collector counts collectives, so only last parts are read."""

from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from rocproxy.analysis.status import rows as status_rows
from rocproxy.analysis.status.shmem_model import Collective, CommandStage, PeStatus, ShmemCommand
from rocproxy.analysis.status.spins import Pe, Spins
from rocproxy.trace.files.snapshots import ShmemSnapshot, Snapshot, read_snapshot
from rocproxy.trace.records import Row
from rocproxy.trace.tables.shmem_commands import NON_BLOCKING, UNKNOWN

_LAST = 5
_UNFINISHED = 10
_KEPT = 16  # PEs whose rows stay in memory, since each spin is looked up in those of all
_COPIED = ("source", "queue", "seq", "command", "api", "peer", "bytes", "tid", "range")


class AllPes:
    """All PEs of a trace, whichever launch they belong to."""

    def __init__(self, path: Path, processes: Sequence[Row]) -> None:
        self._rows = lru_cache(_KEPT)(partial(_recent, path))
        self._snapshots = {
            row["process"]: snapshot
            for row in processes
            if (row["shmem"] or row["shmem_state"])
            and (snapshot := read_snapshot(path, row["process"]))
        }
        # A trace can hold one job after another. Only the last is compared.
        by_start = sorted(
            processes, key=lambda row: (row["started"] or 0) + (row["wall_offset"] or 0)
        )
        latest = {_pe(row): row for row in by_start if row["process"] in self._snapshots}
        self._latest = {row["process"] for row in latest.values()}
        self._spins = Spins({pe: self._as_pe(row) for pe, row in latest.items()})
        self._counts: dict[int, Mapping[str, int]] = {}
        self._compared = set()
        for pe, row in latest.items():
            process = row["process"]
            if (seen := self._snapshots[process].shmem) and seen.collectives is not None:
                self._counts[pe] = seen.collectives
                self._compared.add(process)
        self._gaps = {name: self._gap(name) for one in self._counts.values() for name in one}

    def _as_pe(self, row: Row) -> Pe:
        snapshot, rows = self._snapshots[row["process"]], partial(self._rows, row["process"])
        start, size = int(row["shmem_heap"] or 0), int(row["shmem_heap_bytes"] or 0)
        has_rings, heap = row["shmem_state"] == "tapped", range(start, start + size)
        return Pe(row["pid"], row["host"], has_rings, heap, snapshot, rows)

    def _gap(self, series: str) -> tuple[int, list[int]]:
        """Return the first collective that some PEs have not reached, and those PEs."""
        counts = {pe: one.get(series, 0) for pe, one in self._counts.items()}
        least = min(counts.values())
        return least + 1, sorted(pe for pe, count in counts.items() if count == least)

    def status_of(self, row: Row) -> PeStatus | None:
        """Return the status of a row of `processes`, or None if it did not use rocSHMEM."""
        snapshot = self._snapshots.get(row["process"])
        if not snapshot or not snapshot.shmem:
            return None
        seen, is_latest = snapshot.shmem, row["process"] in self._latest
        reader = _Commands(self._rows(row["process"]), snapshot, seen)
        compared = row["process"] in self._compared
        return PeStatus(
            pe=_pe(row),
            picked_up=seen.picked_up,
            submitted=seen.submitted,
            host_calls=seen.host_calls,
            heartbeat_age=None
            if seen.heartbeat is None
            else max(snapshot.time - seen.heartbeat, 0),
            knows_completion=reader.knows_completion,
            last=reader.last(),
            unfinished=reader.unfinished(),
            collectives=self._collectives(_pe(row)) if compared else [],
            uncompared=[pe for pe in range(row["pes"] or 0) if pe not in self._counts],
            spins=self._spins.of(_pe(row)) if is_latest else [],
            missed=self._spins.missed_by(_pe(row)) if is_latest else None,
        )

    def _collectives(self, pe: int) -> list[Collective]:
        return [
            Collective(series, self._counts[pe].get(series, 0), number, absent)
            for series, (number, absent) in sorted(self._gaps.items())
            if len(absent) < len(self._counts)
        ]


def _recent(path: Path, process: int) -> pa.Table:
    return status_rows.recent(path, "shmem", process).sort_by("time")


def _pe(row: Row) -> int:
    return next(int(row[name]) for name in ("pe", "rank", "process") if row[name] is not None)


class _Commands:
    """A PE's recent commands and host calls."""

    def __init__(self, rows: pa.Table, snapshot: Snapshot, seen: ShmemSnapshot) -> None:
        self._rows, self._submitted = rows, seen.submitted
        self._now = max(snapshot.time, pc.max(rows["time"]).as_py() or 0)
        # --shmem-api gives no completion times in a stripped program, so look for the times.
        on_device = rows.filter(pc.field("source") == "device")
        self.knows_completion: bool = on_device["end"].null_count < len(on_device)

    def last(self) -> list[ShmemCommand]:
        return self._commands(self._rows.slice(max(len(self._rows) - _LAST, 0)))

    def unfinished(self) -> list[ShmemCommand]:
        """Return the oldest few that are known not to be finished."""
        waits = (pc.field("index") >= self._submitted) & pc.field("start").is_null()
        waits |= pc.field("source") == "host"
        if self.knows_completion:
            waits |= ~pc.field("command").isin([*NON_BLOCKING, UNKNOWN])
        return self._commands(self._rows.filter(waits & pc.field("end").is_null())[:_UNFINISHED])

    def _commands(self, rows: pa.Table) -> list[ShmemCommand]:
        return [
            ShmemCommand(
                **{name: row[name] for name in _COPIED},
                age=self._now - row["time"],
                stage=self._stage(row),
            )
            for row in rows.to_pylist()
        ]

    def _stage(self, row: Row) -> CommandStage:
        if row["end"] is not None:
            return "finished"
        if row["source"] == "host":
            return "unfinished"
        if row["start"] is None and row["index"] >= self._submitted:
            return "queued"
        blocking = row["command"] not in (*NON_BLOCKING, UNKNOWN)
        return "unfinished" if blocking and self.knows_completion else "submitted"
