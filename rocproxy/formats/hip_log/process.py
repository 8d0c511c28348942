"""Gathers one process's lines of HIP's log, and turns them into tables."""

from array import array
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rocproxy.formats.hip_log import lines
from rocproxy.formats.hip_log.calls import LoggedCalls
from rocproxy.formats.hip_log.crash import Crash
from rocproxy.formats.hip_log.lines import UNKNOWN
from rocproxy.formats.import_.reading import ImportedProcess, Reading
from rocproxy.trace.tables.calls import CALLS
from rocproxy.trace.tables.copies import COPIES
from rocproxy.trace.tables.packets import PACKETS

_GATHERED = (
    *("time", "tid", "queue", "shape", "name", "call"),
    *("kernarg", "completion_signal", "correlation", "rptr", "wptr"),
)
_LAUNCHED = ("time", "tid", "shape", "name", "call")
_LONGEST_NAME = 4000  # HIP cuts a message at 4,096 bytes.
_LONGEST_MESSAGE = 4 * 4096  # Each may appear as \xNN.


class LoggedProcess:
    """One process of a log. Packets are kept as rows of integers, and repeated text only once."""

    def __init__(self, pid: int | None, rank: int | None) -> None:
        self.pid, self.rank = pid, rank
        self.starts = 0
        self.agents: list[str] = []
        self.crash = Crash()
        self._calls = LoggedCalls()
        self._rows = array("Q")
        self._launches = array("Q")  # Until a packet is logged, names are all that there is.
        self._threads: dict[str | None, int] = {}
        self._queues: dict[tuple[str, str | None], int] = {}
        self._shape_numbers: dict[str, int] = {}
        self._shapes: list[dict[str, Any]] = []
        self._names: dict[str, int] = {}
        self._next_names: dict[int, int] = {}
        self._staged: dict[int, str] = {}
        self._copies: dict[int, dict[str, Any]] = {}
        self._copy_lines = self._last_time = 0
        self._last_copies: dict[int, int] = {}  # by thread
        self._sizes: dict[str, int] = {}
        self._targets: list[str] = []

    @property
    def has_packets(self) -> bool:
        """Whether a packet was logged."""
        return bool(self._rows)

    @property
    def has_names(self) -> bool:
        """Whether a kernel's launch was logged, which takes a lower level than its packet."""
        return bool(self._launches)

    def add_fault(self, text: str) -> None:
        """Take the runtime's report of a fault. What is logged after it cannot be its cause."""
        sent = len(self._rows) // len(_GATHERED) or len(self._launches) // len(_LAUNCHED)
        self.crash.add(text, sent, self._last_time)

    def add(self, time: int, thread: str | None, message: str) -> bool:
        """Take a message. Return False if it is about a packet, and cannot be understood."""
        tid = self._threads.setdefault(thread, len(self._threads) + 1)
        self._last_time = time
        if len(message) > _LONGEST_MESSAGE:
            return False
        try:
            if message.startswith("hip"):
                self._calls.add(time, tid, message, has_thread=thread is not None)
            elif found := lines.PACKET.fullmatch(message):
                waits = lines.DEPENDENCY.search(message) if "cluster_count" in message else None
                self._add_packet(time, tid, found.groups(), waits[0] if waits else "")
            elif found := lines.NAME.fullmatch(message):
                self._add_name(time, tid, found[1])
            elif found := lines.BARE_PACKET.fullmatch(message):
                self._add_packet(time, tid, (found[1], None, found[2], *[None] * 6))
            elif message.startswith(("SWq=", "HWq=")):
                return False
            else:
                self._add_other(time, tid, message)
        except (KeyError, ValueError):
            return False
        return True

    def _add_name(self, time: int, tid: int, name: str) -> None:
        if name not in self._names and _is_cut(name):
            raise ValueError(name)
        self._next_names[tid] = number = self._names.setdefault(name, len(self._names))
        if self._rows:
            return
        call = self._calls.open_in(tid)
        if call and not call.sends_kernels:
            return  # HIP also names the kernels of a graph as it builds their packets.
        sizes = call.sizes if call and not name.startswith("__amd_rocclr_") else {}
        if (shape := self._shape_numbers.get(key := str(sizes))) is None:
            self._shapes.append({"kind": "dispatch", **sizes})
            shape = self._shape_numbers[key] = len(self._shapes) - 1
        self._launches.extend((time, tid, shape, number, call.number if call else UNKNOWN))

    def _call_of(self, tid: int) -> int:
        call = self._calls.open_in(tid)
        return call.number if call else UNKNOWN

    def _add_packet(self, time: int, tid: int, groups: tuple[Any, ...], more: str = "") -> None:
        ring, hsa_id, dispatch, kernarg, barrier, signal, correlation, rptr, wptr = groups
        text = (dispatch or barrier or "") + more
        if (shape := self._shape_numbers.get(text)) is None:
            self._shapes.append(lines.packet_columns(text))
            shape = self._shape_numbers[text] = len(self._shapes) - 1
        is_dispatch = self._shapes[shape]["kind"] == "dispatch"
        self._rows.extend(
            (
                time,
                tid,
                self._queues.setdefault((ring, hsa_id), len(self._queues) + 1),
                shape,
                self._next_names.pop(tid, UNKNOWN) if is_dispatch else UNKNOWN,
                self._call_of(tid),
                int(kernarg, 16) if kernarg and is_dispatch else UNKNOWN,
                int(signal, 16) if signal else UNKNOWN,
                int(correlation) if correlation and is_dispatch else UNKNOWN,
                int(rptr) if rptr else UNKNOWN,
                int(wptr) if wptr else UNKNOWN,
            )
        )

    def _add_other(self, time: int, tid: int, message: str) -> None:
        if found := lines.STAGED.match(message):
            self._staged[tid] = found[1]
        if lines.COPY.match(message):
            columns = lines.copy_columns(message, self._staged.pop(tid, None))
            if call := self._calls.open_in(tid):
                columns["call"] = call.number
            self._copy_lines += 1
            self._copies[self._copy_lines] = columns | {"time": time, "tid": tid}
            self._last_copies[tid] = self._copy_lines
        elif message.startswith(lines.COPY_FAILED) and tid in self._last_copies:
            del self._copies[self._last_copies.pop(tid)]
        elif found := lines.CREATED.match(message):
            self._sizes[found[1]] = int(found[2])
        elif found := lines.TARGET.match(message):
            self._targets.append("gfx{}{:x}{:x}".format(*map(int, found.groups())))
        elif found := lines.AGENT.match(message):
            self.agents.append(found[1])
        elif lines.STARTED.match(message):
            self.starts += 1
            self._calls.start(time)

    def finish(self, path: Path, reading: Reading) -> ImportedProcess:
        """Return the tables, and note in `reading` what they lack."""
        calls = self._call_rows(path, reading)
        packets = self._packets(path, reading) if self._rows else self._named(calls, path, reading)
        copies = _frame([*self._copies.values()], COPIES)
        if "call" in copies:
            copies["call"] = self._senders(copies["call"])
        if None in self._threads:
            reading.lacks.add("threads")
            packets, copies = (
                packets.drop(columns="tid"),
                copies.drop(columns="tid", errors="ignore"),
            )
            calls = calls.drop(columns="tid", errors="ignore")
        gpu = {"agent": self._targets[0]} if len(set(self._targets)) == 1 else {}
        queues = self._queue_rows(packets).assign(**gpu, gpu=0 if len(self._targets) == 1 else None)
        if self.crash.reports:
            on_one_gpu = len(self._targets) == 1 or not self._calls.changed_gpu
            queues = self.crash.marked(queues, packets, calls, on_one_gpu=on_one_gpu)
        kernels = packets[["kernel", "kernel_object"]].dropna().drop_duplicates()
        return ImportedProcess(
            path,
            packets.reset_index(drop=True),
            queues,
            kernels,
            copies,
            calls=calls,
            pid=self.pid,
            rank=self.rank,
            gpu_names=self._targets,
        )

    def _call_rows(self, path: Path, reading: Reading) -> pd.DataFrame:
        if self._calls.are_mixed:
            reading.notes.append(
                f"HIP's calls are left out: in {path} several threads make them at once, and the "
                "lines do not say which. AMD_LOG_LEVEL=5 names the threads."
            )
            return pd.DataFrame()
        return _frame(self._calls.rows(), CALLS)

    def _senders(self, calls: "pd.Series[int]") -> "pd.Series[int]":
        return calls.map(self._calls.senders()).astype("Int64")

    def _gathered(self, numbers: "array[int]", names: tuple[str, ...]) -> pd.DataFrame:
        raw = np.frombuffer(numbers, np.uint64).reshape(-1, len(names))
        rows = pd.DataFrame(
            {
                name: pd.arrays.IntegerArray(column.copy(), column == UNKNOWN)
                for name, column in zip(names, raw.T, strict=True)
            }
        ).astype({"time": "int64", "tid": "int64", "shape": "int64", "call": "Int64"})
        rows["call"] = self._senders(rows["call"])
        shapes = _frame(self._shapes, PACKETS, "kind", "kernel_object")
        return rows.join(shapes.take(rows["shape"].to_numpy()).set_axis(rows.index))

    def _packets(self, path: Path, reading: Reading) -> pd.DataFrame:
        """Return the packets in ring order. Their labels give the order of the log."""
        packets = self._gathered(self._rows, _GATHERED).astype({"queue": "int64"})
        packets["kernel"] = self._kernels(packets, reading)
        packets["queue"] = self._true_queues(packets, path, reading)
        packets = _in_ring_order(packets, path, reading)
        depth = packets["wptr"].astype("Int64") - packets["rptr"].astype("Int64")
        return packets.assign(depth=depth.clip(0))

    def _named(self, calls: pd.DataFrame, path: Path, reading: Reading) -> pd.DataFrame:
        """Return a dispatch for each name, from a log whose level is too low for packets."""
        packets = self._gathered(self._launches, _LAUNCHED)
        packets["kernel"] = self._kernels(packets, reading)
        reading.lacks |= {"barriers", "headers", "signals", "lds", "scratch", "queues", "copies"}
        reading.notes.append(
            "The log has kernels' names, but no packets. Each stream is shown as a queue, and a "
            "launch has a size only if its call gives it. AMD_LOG_LEVEL=5 logs the packets."
        )
        if "grid_x" not in packets or packets["grid_x"].hasnans:
            reading.lacks.add("grids")
        self._copies.clear()
        if not len(calls):
            return packets.assign(queue=1)
        graphs = calls[(calls["api"] == "hipGraphLaunch") & (calls["result"] == 0).fillna(False)]
        if silent := int((~graphs["call"].isin(packets["call"].dropna())).sum()):
            message = f"At least, since {path} does not name the kernels that graphs launch."
            reading.flaw("missing_packets", silent, message)
        streams = packets["call"].map(calls.set_index("call")["stream"])
        return packets.assign(queue=pd.factorize(streams.fillna(0))[0] + 1)

    def _kernels(self, packets: pd.DataFrame, reading: Reading) -> Any:
        """A name is on the line before its dispatch. Without one, go by the kernel's address."""
        names, objects = packets["name"].astype("Int64"), packets["kernel_object"]
        if (names.isna() & objects.notna()).any():
            votes = pd.DataFrame({"object": objects, "name": names}).value_counts().reset_index()
            usual = votes.drop_duplicates("object").set_index("object")["name"]
            by_address = usual.reindex(objects).set_axis(packets.index)
            # Without thread ids, the line before may be another thread's.
            names = by_address if None in self._threads else names.fillna(by_address)
            if (names.isna() & objects.notna()).any():
                reading.lacks.add("names")
                reading.notes.append(
                    "Kernels have no names. To log them, leave AMD_LOG_MASK unset or add 0x80."
                )
        if any(len(name) > _LONGEST_NAME for name in self._names):
            reading.notes.append("HIP cuts the names in its log at about 4,000 bytes.")
        return pd.Categorical.from_codes(names.to_numpy(int, na_value=-1), pd.Index(self._names))

    def _true_queues(self, packets: pd.DataFrame, path: Path, reading: Reading) -> "pd.Series[int]":
        """Up to ROCm 6.1 a barrier-value line gives another address for its queue."""
        queue, is_value = packets["queue"], packets["kind"] == "barrier_value"
        old = {number for (_, hsa_id), number in self._queues.items() if hsa_id is None}
        is_alias = queue.isin(old - set(queue[~is_value].unique()))
        if not is_alias.any():
            return queue
        before = queue.mask(is_alias).groupby(packets["tid"]).ffill()
        votes = pd.DataFrame({"alias": queue, "ring": before})[is_alias].value_counts()
        rings: dict[int, int] = {}
        for alias, ring in votes.index.tolist():
            if alias not in rings and ring not in rings.values():
                rings[alias] = int(ring)
        reading.notes.append(
            f"{path} does not say which queue a barrier_value packet is on. It is taken to be the "
            "one that its thread mostly used just before."
        )
        return queue.map(rings).fillna(queue).astype("int64")

    def _queue_rows(self, packets: pd.DataFrame) -> pd.DataFrame:
        used = set(packets["queue"].unique())
        if not self._rows:
            return pd.DataFrame({"queue": sorted(used), "ring": None})
        rows = [
            {"queue": n, "ring": int(ring, 16), "size": self._sizes.get(ring)}
            for (ring, _), n in self._queues.items()
            if n in used
        ]
        return pd.DataFrame(rows, columns=["queue", "ring", "size"], dtype=object)


def _is_cut(name: str) -> bool:
    """Say whether a name lost its end, or ran on into what a tool put after the line."""
    if len(name) > _LONGEST_NAME:
        return False
    return name.count("(") != name.count(")") or '\\n"' in name


def _frame(rows: list[dict[str, Any]], schema: Any, *always: str) -> pd.DataFrame:
    """Return rows in which any value may be missing, with integers that stay exact."""
    dtypes = {"int32": "Int32", "int64": "Int64", "uint64": "UInt64", "bool": "boolean"}
    return pd.DataFrame(
        {
            name: pd.Series(
                [row.get(name) for row in rows],
                dtype=dtypes.get(str(schema.field(name).type), "category"),
            )
            for name in {*always, *(name for row in rows for name in row)}
        }
    )


def _in_ring_order(packets: pd.DataFrame, path: Path, reading: Reading) -> pd.DataFrame:
    """Use the packets' own indices, which ROCm logs from 6.2: for their order, and to find gaps."""
    order = np.arange(len(packets))
    for rows in packets.groupby("queue").indices.values():
        indices = packets["wptr"].iloc[rows].to_numpy(np.int64, na_value=-1)
        known = indices[indices >= 0]
        if not len(known):
            continue
        if len(known) == len(rows):
            order[rows] = order[rows][np.argsort(indices, kind="stable")]
        # Threads that share a queue may log in another order than they wrote.
        shared = packets["tid"].iloc[rows].nunique() > 1
        logged = len(rows) if shared else int(indices.argmax()) + 1
        if repeated := len(known) - len(np.unique(known)):
            message = f"The indices repeat in {path}. Give each run and process a file of its own."
            reading.flaw("surplus_packets", repeated, message)
        elif (missing := int(known.max()) + 1 - logged) > 0:
            message = f"The indices have gaps in {path}. Was only a part of it kept?"
            reading.flaw("missing_packets", missing, message)
    return packets.take(order)
