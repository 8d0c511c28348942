"""Writes the JSON of PyTorch's profiler, as HolisticTraceAnalysis reads it: a file a process."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rocproxy.analysis.statistics import Integers, integers
from rocproxy.formats.export import text_rows
from rocproxy.formats.export.columns import blocks, records, spans
from rocproxy.formats.export.task import ExportTask
from rocproxy.formats.export.text_rows import Piece
from rocproxy.formats.kineto import words
from rocproxy.text import plural
from rocproxy.trace.clocks import clock_offsets
from rocproxy.trace.files import store
from rocproxy.trace.tables.packets import SHAPE

_WORK = ["process", "time", "start", "end", "call", "stream", "bytes", "direction"]
_OF_A_CALL = ["stream", "bytes", "direction"]
_OF_RCCL = ["operation", "communicator", "comm_rank", "comm_size", "peer", "sequence"]
_COLUMNS = {
    "ranges": ["process", "id", "tid", "kind", "name", "start", "end"],
    "calls": ["process", "call", "api", "tid", "start", "end", *_OF_A_CALL, *_OF_RCCL],
    "packets": [*_WORK, "queue", "kind", "kernel", *SHAPE],
    "copies": [*_WORK, "source_gpu", "destination_gpu"],
}
_DAY = 86_400 * 10**9
_NO_STREAM = 1_000_000  # Work without a stream is on this track plus the number of its queue.
# HolisticTraceAnalysis fails if the largest correlation has fewer bits than the number of events.
_FIRST_CORRELATION = 1_000_000_000
_NO_CALL = 1 << 40  # Work without a call has a correlation of its own, above this.
_KINDS = list(words.COPY_KINDS)
_SIDES = {"H": "Host", "D": "Device"}
_COPY_NAMES = [f'"Memcpy {kind} ({_SIDES[kind[0]]} -> {_SIDES[kind[-1]]})"' for kind in _KINDS]


def write(task: ExportTask, path: Path) -> None:
    """Write a file for each process into the folder `path`."""
    task.expect(*_COLUMNS)
    task.leave_out_all_but(*_COLUMNS)
    writer = _Writer(task, path)
    for table, add in (
        ("ranges", writer.ranges),
        ("calls", writer.calls),
        ("packets", writer.packets),
        ("copies", writer.copies),
    ):
        for rows in task.batches(table, _COLUMNS[table]):
            add(int(rows["process"].iloc[0]), rows)
    writer.finish()


class _Writer:
    """Appends each batch of rows to the file of its process."""

    def __init__(self, task: ExportTask, folder: Path) -> None:
        self._task, self._folder = task, folder
        trace = task.trace
        self._processes = {row["process"]: row for row in records(trace.processes)}
        self._offsets = clock_offsets(trace.processes)
        self._queues = {row["queue"]: row for row in records(trace.queues)}
        # HolisticTraceAnalysis keeps only one file of each rank.
        counts = ("packets", "copies", "calls", "ranges")
        ranks = [row.get("rank") for row in self._processes.values() if any(map(row.get, counts))]
        self._has_ranks = None not in ranks and len(set(ranks)) == len(ranks)
        self._files: dict[int, Path] = {}
        self._base: int | None = None
        self._without_call = self._untimed = 0

    def ranges(self, process: int, ranges: pd.DataFrame) -> None:
        """Write ranges as annotations, and the chosen steps also as the profiler's steps."""
        rows = ranges[ranges["end"].notna()]
        self._task.left_out["open_ranges"] += len(ranges) - len(rows)
        self._task.written["ranges"] += len(rows)
        selection = self._task.trace.selection
        steps = selection.processes.get(process) if selection else None
        if selection and steps and selection.name != words.STEP:
            numbers = np.where(steps.numbers < 0, np.arange(len(steps.ids)), steps.numbers)
            chosen = pd.Series(numbers, steps.ids)[steps.chosen]
            own = rows[rows["id"].isin(chosen.index)]
            name = [f'"{words.STEP}#', chosen.reindex(own["id"]).to_numpy(), '"']
            self._host_events(process, own, "X", "user_annotation", name, [])
        is_mark = rows["kind"] == "mark"
        for phase, own in (("X", rows[~is_mark]), ("i", rows[is_mark])):
            self._host_events(process, own, phase, "user_annotation", [_text(own["name"])], [])

    def calls(self, process: int, calls: pd.DataFrame) -> None:
        """Write the calls that returned."""
        rows = calls[calls["end"].notna()]
        self._task.left_out["open_calls"] += len(calls) - len(rows)
        self._task.written["calls"] += len(rows)
        arguments = [
            '"correlation": ',
            _FIRST_CORRELATION + integers(rows["call"]),
            _argument(words.OWN_STREAM, rows["stream"]),
            _argument("bytes", rows["bytes"]),
            _by_direction(rows, lambda number: f', "kind": "{number}"'),
        ]
        arguments += [_rccl_argument(rows[name]) for name in _OF_RCCL if rows[name].notna().any()]
        self._host_events(process, rows, "X", "cuda_runtime", [_text(rows["api"])], arguments)

    def packets(self, process: int, packets: pd.DataFrame) -> None:
        """Write the dispatches, those of HIP's own kernels included."""
        rows = packets[packets["kind"] == "dispatch"]
        self._task.left_out["other_packets"] += len(packets) - len(rows)
        self._task.written["dispatches"] += len(rows)
        picks, queues = pd.factorize(integers(rows["queue"]))
        gpus = [self._queues.get(queue, {}).get("gpu", 0) for queue in queues.tolist()]
        local = store.local_queue(queues)[picks]
        arguments = [
            _argument("grid", *(blocks(rows, axis) for axis in "xyz")),
            _argument("block", *(rows[name] for name in SHAPE[3:])),
            _argument(words.OWN_GRID, *(rows[name] for name in SHAPE[:3])),
            f', "{words.QUEUE}": ',
            local,
        ]
        kernels = rows["kernel"].cat
        texts = [*map(json.dumps, [words.UNKNOWN_KERNEL, *kernels.categories])]
        name = text_rows.picked(texts, integers(kernels.codes) + 1)
        devices = np.array(gpus, np.int64)[picks]
        self._gpu_events(process, rows, "kernel", name, devices, local, arguments)

    def copies(self, process: int, rows: pd.DataFrame) -> None:
        """Write the asynchronous copies."""
        self._task.written["copies"] += len(rows)
        codes = integers(rows["direction"].cat.codes) + 1
        name = text_rows.picked(['"Memcpy"', *_COPY_NAMES], codes)
        devices = integers(rows["source_gpu"].fillna(rows["destination_gpu"]))
        self._gpu_events(process, rows, "gpu_memcpy", name, devices, np.zeros_like(devices), [])

    def finish(self) -> None:
        """End each file, and say what a reader of the files should know."""
        for path in self._files.values():
            with path.open("a") as file:
                file.write(f'\n], "baseTimeNanoseconds": {self._base or 0}}}\n')
        task = self._task
        task.written["processes"] = len(self._files)
        if self._untimed:
            work = plural(self._untimed, "dispatch or copy", "dispatches and copies")
            task.notes.append(
                f"No GPU times: {work} start and end as they are submitted."
                f"{task.timing_advice('durations')}"
            )
        if len(self._files) > 1 and not self._has_ranks:
            task.notes.append("Ranks: each file needs its own, so the processes are numbered.")

    def _host_events(
        self,
        process: int,
        rows: pd.DataFrame,
        phase: str,
        category: str,
        name: list[Piece],
        arguments: list[Piece],
    ) -> None:
        if rows.empty:
            return
        pid = self._processes.get(process, {}).get("pid", 0)
        starts = integers(rows["start"])
        pieces = [f',\n{{"ph": "{phase}", "cat": "{category}", "name": ', *name]
        pieces += [f', "pid": {pid}, "tid": ', integers(rows["tid"])]
        pieces += [', "ts": ', self._timestamps(process, starts)]
        if phase == "X":
            pieces += [', "dur": ', _microseconds(integers(rows["end"]) - starts)]
        self._append(process, [*pieces, ', "args": {', *arguments, "}}"], len(rows))

    def _gpu_events(
        self,
        process: int,
        rows: pd.DataFrame,
        category: str,
        name: Piece,
        devices: Integers,
        queues: Integers,
        arguments: list[Piece],
    ) -> None:
        if rows.empty:
            return
        starts, ends, timed = spans(rows)
        self._untimed += int((~timed).sum())
        # HolisticTraceAnalysis rounds a start up and an end down, which would make 0 negative.
        fractions = np.where(timed, 0, (starts + self._offsets.get(process, 0)) % 1000)
        starts, ends = starts - fractions, ends - fractions
        # HolisticTraceAnalysis links only work on a stream above 0 to its call.
        streams = np.where(rows["stream"].isna(), _NO_STREAM + queues, integers(rows["stream"]) + 1)
        has_no_call = rows["call"].isna().to_numpy()
        spare = _NO_CALL + self._without_call + has_no_call.cumsum()
        self._without_call += int(has_no_call.sum())
        pieces = [f',\n{{"ph": "X", "cat": "{category}", "name": ', name]
        pieces += [', "pid": ', devices, ', "tid": ', streams]
        pieces += [', "ts": ', self._timestamps(process, starts)]
        pieces += [', "dur": ', _microseconds(ends - starts)]
        pieces += [', "args": {"device": ', devices, ', "stream": ', streams]
        calls = np.where(has_no_call, spare, _FIRST_CORRELATION + integers(rows["call"]))
        pieces += [', "correlation": ', calls]
        if "submit_times" not in self._task.trace.lacks:
            pieces += [f', "{words.OWN_TIME}": ', self._timestamps(process, integers(rows["time"]))]
        pieces += [_argument(words.OWN_STREAM, rows["stream"]), _argument("bytes", rows["bytes"])]
        pieces.append(_by_direction(rows, lambda number: f', "kind": "{_KINDS[number]}"'))
        if category == "gpu_memcpy":
            pieces.append(_argument("memory bandwidth (GB/s)", _bandwidths(rows, ends - starts)))
        self._append(process, [*pieces, *arguments, "}}"], len(rows))

    def _timestamps(self, process: int, times: Integers) -> Piece:
        """Readers hold times as floats, so they count from a recent moment, the same for all."""
        times = times + self._offsets.get(process, 0)
        if self._base is None:
            self._base = max(int(times[0]) // _DAY - 1, 0) * _DAY
        return _microseconds(times - self._base)

    def _append(self, process: int, pieces: list[Piece], count: int) -> None:
        if process not in self._files:
            self._begin(process)
        with self._files[process].open("ab") as file:
            text_rows.write_rows(file, pieces, count)

    def _begin(self, process: int) -> None:
        trace, row = self._task.trace, self._processes.get(process, {})
        rank = row.get("rank", process) if self._has_ranks else len(self._files)
        queues = [queue for queue in self._queues.values() if queue["process"] == process]
        targets = {queue.get("gpu", 0): queue.get("agent", "") for queue in queues}
        about = self._task.report()
        head = {
            "schemaVersion": words.SCHEMA_VERSION,
            "distributedInfo": {"rank": rank},
            "deviceProperties": [
                {"id": gpu, "name": targets.get(gpu, row.get("gpu_names", ""))}
                for gpu in range(max(row.get("gpus", 0), max(targets, default=0) + 1))
            ],
            words.OWN: {key: about[key] for key in ("simulated", "timed", "complete", "notes")}
            | {"has_rank": self._has_ranks},
            "displayTimeUnit": "ms",
        }
        label = f"{'[SIMULATED] ' if trace.simulated else ''}process {row.get('pid', process)}"
        # HolisticTraceAnalysis takes a link to the first event for no link, so that one is no call.
        first = {"ph": "M", "name": "process_name", "pid": row.get("pid", 0), "tid": 0}
        first["args"] = {"name": label}
        stem = (
            f"{'simulated_' if trace.simulated else ''}{'rank' if self._has_ranks else 'process'}"
        )
        self._files[process] = self._folder / f"{stem}{rank}.pt.trace.json"
        text = f'{json.dumps(head).removesuffix("}")}, "traceEvents": [\n{json.dumps(first)}'
        self._files[process].write_text(text)


def _microseconds(nanoseconds: Integers) -> pa.Array:
    whole = pa.array(nanoseconds, pa.int64()).cast(pa.decimal128(19, 0))
    return whole.view(pa.decimal128(19, 3))


def _text(column: "pd.Series[Any]") -> Piece:
    """Return a column of categories as strings of JSON."""
    return text_rows.rewritten(
        column, lambda texts: pa.array(map(json.dumps, texts.to_pylist()), pa.string())
    )


def _argument(key: str, *columns: "pd.Series[Any]") -> Piece:
    """Return a further member of `args`, a list if it has several columns. Null leaves it out."""
    texts = [pa.array(column, from_pandas=True).cast(pa.string()) for column in columns]
    opening, closing = ("[", "]") if len(columns) > 1 else ("", "")
    value = pc.binary_join_element_wise(*texts, ", ")
    return pc.binary_join_element_wise(f', "{key}": {opening}', value, closing, "")


def _rccl_argument(column: "pd.Series[Any]") -> Piece:
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return _argument(str(column.name), column)
    texts = [f', "{column.name}": {json.dumps(text)}' for text in column.cat.categories]
    return text_rows.picked(["", *texts], integers(column.cat.codes) + 1)


def _by_direction(rows: pd.DataFrame, text: Callable[[int], str]) -> Piece:
    texts = ["", *map(text, range(len(_KINDS)))]
    return text_rows.picked(texts, integers(rows["direction"].cat.codes) + 1)


def _bandwidths(rows: pd.DataFrame, durations: Integers) -> "pd.Series[Any]":
    return rows["bytes"].astype("Float64") / pd.Series(durations, rows.index).where(durations > 0)
