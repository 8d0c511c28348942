"""Tells from a process's signals which work is finished, what waits for what, and deadlocks."""

import operator
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from rocproxy.analysis.status.calls_text import on_stream
from rocproxy.analysis.status.model import HostWait, Ref, Stage, Wait, Work
from rocproxy.trace.files.snapshots import SignalSnapshot
from rocproxy.trace.records import Row
from rocproxy.trace.tables.schema import DEP_SIGNALS

_CONDITIONS = {
    0: ("==", operator.eq),
    1: ("!=", operator.ne),
    2: ("<", operator.lt),
    3: (">=", operator.ge),
}
_ROWS_FOR_A_SIGNAL = 64
_ALL_BITS = (1 << 64) - 1


class Signals:
    """The signals of one snapshot, and the unfinished work that will lower each."""

    def __init__(self, seen: Iterable[SignalSnapshot], now: int) -> None:
        self._seen = {signal.handle: signal for signal in seen}
        self._now = now
        self._owed: defaultdict[int, list[Ref]] = defaultdict(list)
        self._owed_since: dict[int, int] = {}
        self._last_set: dict[int, Row] = {}

    def show_finished(self, row: Row) -> bool:
        """Return whether a consumed packet, or a copy, is known to be finished."""
        signal = self._seen.get(row["completion_signal"])
        if row["end"] is not None:
            return True
        return signal is not None and signal.spent is not None and signal.spent > row["time"]

    def known_in(self, rows: pa.Table) -> list[Row]:
        """Return the rows whose completion signal was read."""
        handles = pa.array(self._seen, pa.uint64())
        found: list[Row] = rows.filter(pc.is_in(rows["completion_signal"], handles)).to_pylist()
        return found

    def latest_known_in(self, rows: pa.Table) -> list[Row]:
        """Like `known_in`, but of the rows that share a signal, only the last few."""
        kept: defaultdict[int, deque[int]] = defaultdict(lambda: deque(maxlen=_ROWS_FOR_A_SIGNAL))
        for at, handle in enumerate(rows["completion_signal"].to_pylist()):
            if handle in self._seen:
                kept[handle].append(at)
        places = sorted(at for some in kept.values() for at in some)
        found: list[Row] = rows.take(pa.array(places, pa.int64())).to_pylist()
        return found

    def owe(self, rows: Iterable[Row]) -> None:
        """Note which signal each unfinished row will lower. Pass all rows before calling `work`."""
        for row in rows:
            name = row.get("kernel") or _kind(row)
            self._owed[row["completion_signal"]].append(Ref(row.get("queue"), row["index"], name))
            self._owed_since.setdefault(row["completion_signal"], row["time"])

    def note_consumed(self, rows: Iterable[Row]) -> None:
        """Note the latest consumed packet that had each signal as its completion signal."""
        for row in rows:
            last = self._last_set.get(row["completion_signal"])
            if last is None or last["time"] < row["time"]:
                self._last_set[row["completion_signal"]] = row

    def still_owed(self, row: Row) -> list[Wait]:
        """Return a consumed packet's waits for work that was sent before it, and is unfinished."""
        return [
            wait
            for wait in self._unmet(row)
            if wait.value is not None
            and wait.owed_by
            and self._owed_since[wait.signal] < row["time"]
        ]

    def work(self, row: Row, consumed: bool) -> Work:
        """Describe an unfinished packet or copy."""
        signal = self._seen.get(row["completion_signal"])
        stage: Stage = "queued"
        if consumed:
            stage = "unsignalled" if signal and signal.is_up else "consumed"
        return Work(
            queue=row.get("queue"),
            index=row["index"],
            kind=_kind(row),
            kernel=row.get("kernel"),
            range=row["range"],
            call_site=_call_site(row),
            tid=row["tid"],
            age=max(self._now - row["time"], 0),
            start=row["start"],
            stage=stage,
            completion_signal=row["completion_signal"] or None,
            completion_value=signal.value if signal else None,
            waiters=signal.waiters if signal else [],
            # What a consumed packet waited for may long since have been set again.
            waits=[] if stage == "consumed" else self._unmet(row),
            still_for=self._now - signal.advanced if signal and signal.advanced else None,
        )

    def host_waits(self) -> list[HostWait]:
        """Return the waits of the program's threads for unfinished work."""
        return [
            HostWait(signal.waiters, handle, self._owed[handle])
            for handle, signal in self._seen.items()
            if signal.waiters and self._owed[handle]
        ]

    def _unmet(self, row: Row) -> list[Wait]:
        handles = [handle for name in DEP_SIGNALS if (handle := row[name])]
        mask, target, code = _ALL_BITS, 0, 0
        if row.get("kind") == "barrier_value":
            mask, target, code = row["wait_mask"], row["wait_value"], row["wait_condition"]
        symbol, holds = _CONDITIONS.get(code, ("?", lambda _value, _target: False))
        condition = ("" if mask == _ALL_BITS else f"& {mask:#x} ") + f"{symbol} {target}"
        waits = []
        for handle in handles:
            value = self._seen[handle].value if handle in self._seen else None
            if value is None or not holds(_signed(value & mask), target):
                setter = self._last_set[handle]["queue"] if handle in self._last_set else None
                waits.append(Wait(handle, value, condition, self._owed[handle], setter))
        return [] if row.get("kind") == "barrier_or" and len(waits) < len(handles) else waits


def _signed(bits: int) -> int:
    return bits - (1 << 64) if bits >> 63 else bits


def _kind(row: Row) -> str:
    return str(row.get("kind") or f"{row['direction']} copy of {row['bytes']:,} bytes")


def _call_site(row: Row) -> str | None:
    place = ":".join(str(row[name]) for name in ("file", "line") if row.get(name))
    api = row.get("api") and row["api"] + on_stream(row.get("stream"))
    words = (("", api), ("in ", row.get("function")), ("at ", place))
    return " ".join(word + text for word, text in words if text) or None


def cycles(blocked: Sequence[Work]) -> list[list[Ref]]:
    """Return the deadlocks. `blocked` has each queue's first waiting packet, and waiting copies."""
    stuck = {_node(work.ref): work for work in blocked}
    # Keep removing the work that could still be released. What remains is stuck for good.
    while free := [node for node, work in stuck.items() if not any(_holders(work, stuck))]:
        for node in free:
            del stuck[node]
    found, visited = [], set()
    for node in stuck:
        path = []
        while node not in visited:
            visited.add(node)
            path.append(node)
            node = _node(next(_holders(stuck[node], stuck)))
        if node in path:
            found.append([stuck[member].ref for member in path[path.index(node) :]])
    return found


def _node(ref: Ref) -> tuple[int | None, int]:
    """Return the same key for all packets of a queue, and one for each copy."""
    return ref.queue, ref.index if ref.queue is None else 0


def _holders(work: Work, stuck: Mapping[tuple[int | None, int], Work]) -> Iterator[Ref]:
    """Yield the stuck work that `work` cannot go on without."""

    def is_stuck(ref: Ref) -> bool:
        return _node(ref) in stuck and ref.index >= stuck[_node(ref)].index

    hopeless = [wait for wait in work.waits if wait.owed_by and all(map(is_stuck, wait.owed_by))]
    if work.kind != "barrier_or" or len(hopeless) == len(work.waits):
        yield from (wait.owed_by[0] for wait in hopeless)
