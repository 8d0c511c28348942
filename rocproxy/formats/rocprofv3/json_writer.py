"""Writes rocprofv3's JSON: one file with an entry for each process, or a folder of such files."""

import json
import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from rocproxy.formats.export import text_rows
from rocproxy.formats.export.task import ExportTask
from rocproxy.formats.rocprofv3 import columns
from rocproxy.formats.rocprofv3 import records as rocprofv3_records
from rocproxy.formats.rocprofv3.records import (
    DIRECTIONS,
    MEMORY_OPERATIONS,
    ExportedProcess,
    KernelSymbol,
    Records,
)
from rocproxy.formats.rocprofv3.sdk_records import KERNEL_RESOURCES

# A record's `kind` is a position in strings.buffer_records, and `operation` one in that entry.
_CALL, _MARKER, _COPY, _DISPATCH, _ALLOCATION = 5, 7, 10, 11, 16
_KINDS = {
    _MARKER: (
        columns.MARKER_DOMAINS[0],
        ["roctxMarkA", "roctxRangePushA", "roctxRangePop", "roctxRangeStartA"],
    ),
    _COPY: (columns.COPY_KIND, DIRECTIONS),
    _DISPATCH: (
        columns.KERNEL_KIND,
        [f"{columns.KERNEL_KIND}_{name}" for name in ("NONE", "ENQUEUE", "COMPLETE")],
    ),
    _ALLOCATION: (columns.ALLOCATION_KIND, MEMORY_OPERATIONS),
}
_MARKER_OPERATIONS = np.array([1, 3, 0])  # in the order of RANGE_KINDS
_AGENT_TYPES = {"CPU": 1, "GPU": 2}


def _template(**record: Any) -> list[str]:
    """Return a record's text, in which every second item names the column that goes there."""
    return re.split(r'"\$(\w+)"', ",\n" + json.dumps(record, separators=(",", ":")))


_COMMON = {
    "thread_id": "$tid",
    "correlation_id": {"internal": "$correlation", "external": 0},
    "start_timestamp": "$start",
    "end_timestamp": "$end",
}
_DISPATCH_RECORD = _template(
    kind=_DISPATCH,
    operation=2,
    **_COMMON,
    dispatch_info={
        "agent_id": {"handle": "$agent"},
        "queue_id": {"handle": "$queue"},
        "kernel_id": "$kernel",
        "dispatch_id": "$id",
        "private_segment_size": "$scratch",
        "group_segment_size": "$lds",
        "workgroup_size": {axis: f"$workgroup_{axis}" for axis in "xyz"},
        "grid_size": {axis: f"$grid_{axis}" for axis in "xyz"},
    },
    stream_id={"handle": "$stream"},
)
_COPY_RECORD = _template(
    kind=_COPY,
    operation="$direction",
    **_COMMON,
    dst_agent_id={"handle": "$destination"},
    src_agent_id={"handle": "$source"},
    bytes="$bytes",
    stream_id={"handle": "$stream"},
)
_ALLOCATION_RECORD = _template(
    kind=_ALLOCATION,
    operation="$operation",
    **_COMMON,
    agent_id={"handle": "$agent"},
    address="$address",
    allocation_size="$bytes",
    stream_id={"handle": "$stream"},
)
_CALL_RECORD = _template(kind=_CALL, operation="$operation", **_COMMON)
_MARKER_RECORD = _template(kind=_MARKER, operation="$operation", **_COMMON)
_MESSAGE = _template(key="$correlation", value="$message")


def write(task: ExportTask, path: Path) -> None:
    """Write the file `path` or, if that is a folder, a file for each process into it."""
    processes = rocprofv3_records.processes(task)
    if path.is_dir():
        for process in processes:
            _write_file(task, path / f"{process.name}_results.json", [process])
        return
    _write_file(task, path, processes)
    if (count := task.written["processes"]) > 1:
        task.notes.append(
            f"Many processes: TraceLens reads only the first of these {count:,}. For a file each, "
            "give -o a name that does not end in .json."
        )


def _write_file(task: ExportTask, path: Path, processes: Iterable[ExportedProcess]) -> None:
    with path.open("wb") as file:
        file.write(b'{"rocprofiler-sdk-tool":[')
        for position, process in enumerate(processes):
            if position:
                file.write(b",")
            _Entry(task, process, file).write()
        file.write(b"]}\n")


class _Entry:
    """One process's entry. Its records come first, because its kernels are gathered from them."""

    def __init__(self, task: ExportTask, process: ExportedProcess, file: BinaryIO) -> None:
        self._task, self._process, self._file = task, process, file
        self._times: list[int] = []
        self._functions: dict[str, int] = {}  # HIP's, each with its `operation`
        self._left_out_before = task.left_out.copy()

    def write(self) -> None:
        file, process = self._file, self._process
        with TemporaryFile(dir=self._task.scratch) as messages:
            file.write(b'{"buffer_records":{"hsa_api":[]')
            self._write_list("kernel_dispatch", _DISPATCH_RECORD, process.dispatches())
            self._write_list("memory_copy", _COPY_RECORD, process.copies())
            self._write_list("marker_api", _MARKER_RECORD, self._markers(messages))
            self._write_list("hip_api", _CALL_RECORD, self._calls())
            self._write_list("memory_allocation", _ALLOCATION_RECORD, process.allocations())
            file.write(b'},\n"strings":{"marker_api":[')
            messages.seek(1)  # past the first comma
            shutil.copyfileobj(messages, file)
        known = _KINDS | {_CALL: (columns.HIP_DOMAIN, [*self._functions])}
        kinds = [known.get(kind, ("NONE", [])) for kind in range(max(known) + 1)]
        names = [{"kind": kind, "operations": operations} for kind, operations in kinds]
        file.write(f'],"buffer_records":{json.dumps(names)}}},\n'.encode())
        file.write(json.dumps(self._description()).removeprefix("{").encode())

    def _write_list(self, name: str, template: list[str], batches: Iterable[Records]) -> None:
        self._file.write(f',\n"{name}":['.encode())
        for position, records in enumerate(batches):
            _write_records(
                self._file, template, records, skip=0 if position else 1
            )  # the first comma
            times = [*self._times, int(records["start"].min()), int(records["end"].max())]
            self._times = [min(times), max(times)]
        self._file.write(b"]")

    def _markers(self, messages: BinaryIO) -> Iterator[Records]:
        for records in self._process.markers():
            message = text_rows.rewritten(records["name"], _json_strings)
            _write_records(messages, _MESSAGE, records | {"message": message})
            yield records | {"operation": _MARKER_OPERATIONS[records["kind"]]}

    def _calls(self) -> Iterator[Records]:
        for records in self._process.calls():
            names, known = records["api"].cat, self._functions
            operations = np.array([known.setdefault(name, len(known)) for name in names.categories])
            yield records | {"operation": operations[names.codes.to_numpy()]}

    def _description(self) -> dict[str, Any]:
        task, process = self._task, self._process
        first, last = self._times or (0, 0)
        about = task.report()
        if process.untimed:
            about["notes"] = [*task.notes, rocprofv3_records.untimed_note(task, process.untimed)]
        del about["written"]
        return {
            "metadata": {
                "node": {"hostname": process.row.get("host", "")},
                "pid": process.row["pid"],
                "init_time": first,
                "fini_time": last,
                "command": task.trace.command,
                "rocproxy": about
                | {"left_out": self._left_out(), "lacks": sorted(task.trace.lacks)},
            },
            "agents": [_agent(number, *agent) for number, agent in enumerate(process.agents())],
            # rocprofv3's list starts with a blank, so that an id is also a position.
            "kernel_symbols": [
                _symbol(number, kernel)
                for number, kernel in enumerate([KernelSymbol("", "", {}), *process.kernels])
            ],
            "counters": [],
            "code_objects": [],
            "callback_records": {"counter_collection": []},
        }

    def _left_out(self) -> dict[str, int]:
        whole_tables = {
            name: self._process.row.get(name) for name in rocprofv3_records.LEFT_OUT_TABLES
        }
        counts = whole_tables | dict(self._task.left_out - self._left_out_before)
        return {name: count for name, count in counts.items() if count}


def _write_records(file: BinaryIO, template: list[str], records: Records, skip: int = 0) -> None:
    pieces = [records[item] if position % 2 else item for position, item in enumerate(template)]
    text_rows.write_rows(file, pieces, len(records["start"]), skip)


def _json_strings(texts: pa.Array) -> pa.Array:
    return pa.array([json.dumps(text) for text in texts.to_pylist()], pa.string())


def _agent(number: int, kind: str, name: str, product: str) -> dict[str, Any]:
    return {
        "id": {"handle": number},
        "type": _AGENT_TYPES[kind],
        "node_id": number,
        "logical_node_id": number,
        "gpu_index": number - 1,
        "name": name,
        "product_name": product,
    }


def _symbol(number: int, kernel: KernelSymbol) -> dict[str, Any]:
    return {
        "kernel_id": number,
        "kernel_name": kernel.symbol and f"{kernel.symbol}.kd",
        "formatted_kernel_name": kernel.name,
        "demangled_kernel_name": kernel.name,
        # TraceLens prefers this one, and would add up all instances of a template.
        "truncated_kernel_name": kernel.name,
        **{key: kernel.resources.get(name, 0) for name, key in KERNEL_RESOURCES.items()},
    }
