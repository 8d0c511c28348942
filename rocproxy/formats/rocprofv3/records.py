"""Turns a trace into rocprofv3's records, process by process, for both its CSV and its JSON."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rocproxy.analysis.statistics import Integers, integers
from rocproxy.formats.export.columns import distinct, records, spans
from rocproxy.formats.export.task import ExportTask, other_tables
from rocproxy.formats.export.text_rows import hexadecimal
from rocproxy.formats.rocprofv3.columns import ALLOCATION_KIND, COPY_KIND
from rocproxy.text import plural
from rocproxy.trace.files import store
from rocproxy.trace.tables.copies import DIRECTIONS as OUR_DIRECTIONS

SHAPE = [f"{size}_{axis}" for size in ("workgroup", "grid") for axis in "xyz"]
DIRECTIONS = [f"{COPY_KIND}_{name.upper()}" for name in ("none", *OUR_DIRECTIONS)]
MEMORY_OPERATIONS = [
    f"{ALLOCATION_KIND}_{name}"
    for name in ("NONE", "ALLOCATE", "VMEM_ALLOCATE", "FREE", "VMEM_FREE")
]
UNKNOWN_KERNEL = "unknown kernel"
SIMULATED = "Simulated by rocproxy: times mean nothing"
"""The product name of a simulated GPU."""

_RESOURCES = ["vgprs", "agprs", "sgprs", "lds", "scratch", "kernarg_size"]
_CALL = ["process", "pid", "tid", "start", "end", "call", "stream"]
_WORK = [*_CALL, "time", "bytes"]
_COLUMNS = {
    "kernels": ["process", "symbol", "name", "gpu", *_RESOURCES],
    "packets": [*_WORK, "queue", "kind", "kernel", "symbol", "lds", "scratch", *SHAPE],
    "copies": [*_WORK, "direction", "source_gpu", "destination_gpu"],
    "ranges": ["process", "pid", "tid", "kind", "name", "start", "end"],
    "calls": [*_CALL, "api", "polls"],
}
_ALLOCATION_COLUMNS = [*_CALL, "api", "kind", "bytes", "gpu", "handle", "result", "captured"]
_VIRTUAL = ["hipMemMap", "hipMemUnmap"]
_ONLY_PINNING = ["hipHostRegister", "hipHostUnregister"]  # The program allocated that memory.

LEFT_OUT_TABLES = other_tables(_COLUMNS)

Records = dict[str, Any]
"""Columns of equal length. All have `tid`, `correlation`, `start` and `end`.

A call and what it sent have the call's number as their `correlation`. Any other record has one of
its own, above those.
"""


@dataclass(frozen=True)
class KernelSymbol:
    """A kernel that ran on one GPU. Its id is its position among a process's, from 1."""

    name: str
    symbol: str
    resources: dict[str, int]  # _RESOURCES, with 0 for what is unknown


class ExportedProcess:
    """One process's records. Take each kind in turn, and to its end."""

    def __init__(
        self, task: ExportTask, row: dict[Any, Any], name: str, tables: dict[str, Any]
    ) -> None:
        self.name, self.row = name, row
        self.kernels: list[KernelSymbol] = []
        self.untimed = 0
        self._task, self._tables = task, tables
        self._last_correlation, self._dispatches = tables["last_call"], 0
        self._kernel_ids: dict[tuple[str, str, int], int] = {}
        self._loaded: dict[tuple[str, int], list[int]] = {}
        self._gpus = {queue: gpu for queue, gpu, _ in tables["queues"]}
        self._targets = {gpu: target for _, gpu, target in tables["queues"]}
        for rows in tables["kernels"]:
            symbols = rows["symbol"].astype(object).fillna(rows["name"].astype(object))
            keys = zip(symbols.tolist(), integers(rows["gpu"]).tolist(), strict=True)
            sizes = np.stack([integers(rows[name]) for name in _RESOURCES], 1).tolist()
            self._loaded.update(zip(keys, sizes, strict=True))

    def agents(self) -> list[tuple[str, str, str]]:
        """Return each agent's type, name and product. The host is agent 0, and GPU n is n + 1."""
        count = max(self.row.get("gpus", 0), max(self._targets, default=0) + 1)
        product = SIMULATED if self._task.trace.simulated else ""
        gpus = [("GPU", self._targets.get(gpu, ""), product) for gpu in range(count)]
        return [("CPU", "", ""), *gpus]

    def dispatches(self) -> Iterator[Records]:
        """Yield the dispatches in the order of their submission, which their `id` counts."""
        for packets in self._tables["packets"]:
            rows = packets[packets["kind"] == "dispatch"]
            self._task.left_out["other_packets"] += len(packets) - len(rows)
            if rows.empty:
                continue
            self._task.left_out["transfer_sizes"] += int(rows["bytes"].count())
            # A queue's packets must keep their order, even where their times go backwards.
            sent = rows.groupby("queue")["time"].cummax()
            if not sent.is_monotonic_increasing:
                rows = rows.take(np.argsort(integers(sent), kind="stable"))
            picks, queues = pd.factorize(integers(rows["queue"]))
            gpus = np.array([self._gpus.get(queue, 0) for queue in queues.tolist()])[picks]
            yield self._work(rows, "dispatches") | {
                "id": self._dispatches + 1 + np.arange(len(rows)),
                "agent": gpus + 1,
                "queue": store.local_queue(queues)[picks],
                "kernel": self._identify(rows[["kernel", "symbol"]].assign(gpu=gpus)),
                **{name: integers(rows[name]) for name in ("lds", "scratch", *SHAPE)},
            }
            self._dispatches += len(rows)

    def copies(self) -> Iterator[Records]:
        """Yield the copies. `direction` is a position in DIRECTIONS, of this module."""
        for rows in self._tables["copies"]:
            yield self._work(rows, "copies") | {
                "direction": integers(rows["direction"].cat.codes) + 1,
                "source": integers(rows["source_gpu"], -1) + 1,
                "destination": integers(rows["destination_gpu"], -1) + 1,
                "bytes": integers(rows["bytes"]),
            }

    def markers(self) -> Iterator[Records]:
        """Yield the marks, and the ranges that ended. `kind` is a position in RANGE_KINDS."""
        for ranges in self._tables["ranges"]:
            rows = ranges[ranges["end"].notna()]
            self._task.left_out["open_ranges"] += len(ranges) - len(rows)
            if len(rows):
                yield self._numbered(rows, "ranges") | {
                    "start": integers(rows["start"]),
                    "end": integers(rows["end"]),
                    "kind": integers(rows["kind"].cat.codes),
                    "name": rows["name"],
                }

    def calls(self) -> Iterator[Records]:
        """Yield the HIP calls that returned. A run of polls is one record."""
        for calls in self._tables["calls"]:
            rows = calls[calls["end"].notna()]
            self._task.left_out.update(
                open_calls=len(calls) - len(rows),
                call_arguments=len(rows),
                repeated_polls=int((integers(rows["polls"], 1) - 1).sum()),
            )
            if len(rows):
                yield self._of_calls(rows, "calls") | {"api": rows["api"]}

    def allocations(self) -> Iterator[Records]:
        """Yield what was allocated and freed. `operation` is a position in MEMORY_OPERATIONS.

        As in rocprofv3, a free has no size and no agent.
        """
        for calls in self._tables["allocations"]:
            rows = calls[calls["kind"].isin(["allocate", "free"])]
            worked = (
                (integers(rows["result"], -1) == 0) & rows["handle"].notna() & ~rows["captured"]
            )
            rows = rows[worked & ~rows["api"].isin(_ONLY_PINNING)]
            if len(rows):
                frees = (rows["kind"] == "free").to_numpy()
                yield self._of_calls(rows, "allocations") | {
                    "frees": frees,
                    "operation": 1 + 2 * frees + rows["api"].isin(_VIRTUAL).to_numpy(),
                    "agent": np.where(frees, 0, integers(rows["gpu"], -1) + 1),
                    "bytes": np.where(frees, 0, integers(rows["bytes"])),
                    "address": _addresses(rows["handle"]),
                }

    def _of_calls(self, rows: pd.DataFrame, what: str) -> Records:
        return self._numbered(rows, what) | {
            name: integers(rows[name]) for name in ("start", "end", "stream")
        }

    def _work(self, rows: pd.DataFrame, what: str) -> Records:
        starts, ends, timed = spans(rows)
        self.untimed += int((~timed).sum())
        times = {"start": starts, "end": ends, "timed": timed}
        return self._numbered(rows, what) | times | {"stream": integers(rows["stream"])}

    def _numbered(self, rows: pd.DataFrame, what: str) -> Records:
        calls = integers(rows["call"]) if "call" in rows else np.zeros(len(rows), np.int64)
        correlations = np.where(calls == 0, self._last_correlation + np.cumsum(calls == 0), calls)
        self._last_correlation = max(self._last_correlation, int(correlations.max()))
        self._task.written[what] += len(rows)
        return {"tid": integers(rows["tid"]), "correlation": correlations}

    def _identify(self, rows: pd.DataFrame) -> Integers:
        kinds, picks = distinct(rows)
        names = kinds["kernel"].astype(object).fillna(UNKNOWN_KERNEL)
        symbols = kinds["symbol"].astype(object).fillna(names)
        ids = []
        for name, symbol, gpu in zip(names, symbols, kinds["gpu"], strict=True):
            if (name, symbol, gpu) not in self._kernel_ids:
                sizes = self._loaded.get((symbol, gpu), [0] * len(_RESOURCES))
                self.kernels.append(
                    KernelSymbol(name, symbol, dict(zip(_RESOURCES, sizes, strict=True)))
                )
                self._kernel_ids[name, symbol, gpu] = len(self.kernels)
            ids.append(self._kernel_ids[name, symbol, gpu])
        return np.array(ids)[picks]


class _Cursor:
    """Hands out a table's batches, which come by process, one process at a time."""

    def __init__(self, batches: Iterator[pd.DataFrame]) -> None:
        self._batches = batches
        self.next = next(batches, None)

    def until(self, process: int) -> Iterator[pd.DataFrame]:
        while self.next is not None and (found := self.next["process"].iloc[0]) <= process:
            if found == process:
                yield self.next
            self.next = next(self._batches, None)


def processes(task: ExportTask) -> Iterator[ExportedProcess]:
    """Yield each process that has any record; an empty one if there is none."""
    task.expect(*_COLUMNS, "calls")
    task.leave_out_all_but(*_COLUMNS)
    cursors = {table: _Cursor(task.batches(table, names)) for table, names in _COLUMNS.items()}
    cursors["allocations"] = _Cursor(task.batches("calls", _ALLOCATION_COLUMNS))
    last_calls = _last_calls(task)
    rows = {row["process"]: row for row in records(task.trace.processes)}
    queues = _queues(task)
    seen: Counter[int] = Counter()
    untimed = 0
    while (first := _next_process(cursors)) or not seen:
        number, pid = first or (0, 0)
        seen[pid] += 1
        # Hosts and containers give out the same pids.
        name = f"{pid}-{seen[pid]}" if seen[pid] > 1 else str(pid)
        if task.trace.simulated:
            name = f"simulated_{name}"
        tables = {table: cursor.until(number) for table, cursor in cursors.items()}
        row = rows.get(number, {}) | {"pid": pid}
        known = {"queues": queues.get(number, []), "last_call": last_calls[number]}
        process = ExportedProcess(task, row, name, tables | known)
        yield process
        untimed += process.untimed
    task.written["processes"] = seen.total()
    if untimed:
        task.notes.append(untimed_note(task, untimed))
    if task.left_out["repeated_polls"]:
        task.notes.append("Polls: a run of polls is one HIP call, from the first to the last.")


def untimed_note(task: ExportTask, count: int) -> str:
    """Return the sentence that explains records with no duration."""
    return (
        f"No GPU times: for {plural(count, 'dispatch or copy', 'dispatches and copies')}. Each "
        f"starts and ends at the time of its submission.{task.timing_advice('durations')}"
    )


def _addresses(handles: "pd.Series[Any]") -> pa.Array:
    """Return addresses as text in quotes, with 16 digits."""
    digits = pc.utf8_slice_codeunits(hexadecimal(handles).cast(pa.string()), len("0x"))
    return pc.binary_join_element_wise('"0x', pc.ascii_lpad(digits, 16, "0"), '"', "")


def _last_calls(task: ExportTask) -> Counter[int]:
    """Return each process's highest number of a call. Work can name a call that has no row."""
    last: Counter[int] = Counter()
    for table in ("calls", "packets", "copies") if task.trace.has_calls else ():
        for part in task.trace.scan_columns(table, ["process", "call"]):
            last[part.process] = max(last[part.process], int(part.numbers("call").max()))
    return last


def _next_process(cursors: dict[str, _Cursor]) -> tuple[int, int] | None:
    waiting = [one.next for name, one in cursors.items() if name != "kernels"]
    firsts = [
        (int(rows["process"].iloc[0]), int(integers(rows["pid"])[0]))
        for rows in waiting
        if rows is not None
    ]
    return min(firsts, default=None)


def _queues(task: ExportTask) -> dict[int, list[tuple[int, int, str]]]:
    """Return each process's queues, with the position and target of their GPUs."""
    queues = task.trace.queues.sort_values("process")
    targets = queues["agent"].astype(object).fillna("")
    rows = zip(queues["process"], queues["queue"], queues["gpu"].fillna(0), targets, strict=True)
    return {
        process: [(queue, int(gpu), target) for _, queue, gpu, target in ours]
        for process, ours in groupby(rows, lambda row: row[0])
    }
