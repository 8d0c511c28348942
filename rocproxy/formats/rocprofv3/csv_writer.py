"""Writes the CSV files of rocprofv3, as ROCm 7.0 has them: a set for each process."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from rocproxy.analysis.statistics import Integers
from rocproxy.formats.export import text_rows
from rocproxy.formats.export.task import ExportTask
from rocproxy.formats.export.text_rows import Piece, picked, quoted
from rocproxy.formats.rocprofv3 import columns
from rocproxy.formats.rocprofv3 import records as rocprofv3_records
from rocproxy.formats.rocprofv3.records import (
    DIRECTIONS,
    MEMORY_OPERATIONS,
    SHAPE,
    ExportedProcess,
    Records,
)

_VERSION = "7.0"
_LDS_BLOCK = 512

Batch = tuple[list[Piece], int]  # cells, and the number of rows


def write(task: ExportTask, folder: Path) -> None:
    """Write every process's files into `folder`."""
    for process in rocprofv3_records.processes(task):
        durations: dict[str, _Durations] = {}
        call_durations: dict[str, _Durations] = {}
        files = [
            (
                columns.KERNEL_FILE,
                columns.KERNEL_COLUMNS[_VERSION],
                _dispatches(process, durations),
            ),
            (columns.STATS_FILE, columns.STATS_COLUMNS, _statistics(durations)),
            (columns.COPY_FILE, columns.COPY_COLUMNS[_VERSION], _copies(process)),
            (columns.MARKER_FILE, columns.MARKER_COLUMNS, _markers(process)),
            (columns.HIP_FILE, columns.MARKER_COLUMNS, _calls(process, call_durations)),
            (columns.HIP_STATS_FILE, columns.STATS_COLUMNS, _statistics(call_durations)),
            (columns.ALLOCATION_FILE, columns.ALLOCATION_COLUMNS, _allocations(process)),
            (columns.AGENT_FILE, (*columns.AGENT_COLUMNS, "Product_Name"), _agents(process)),
        ]
        for kind, names, batches in files:
            # Like rocprofv3, we write no file without rows. But scripts expect a kernel trace.
            if (first := next(batches, None)) or kind == columns.KERNEL_FILE:
                path = folder / f"{process.name}_{kind}.csv"
                _write_file(path, names, chain([first] if first else [], batches))
    if "copy_sizes" not in task.trace.lacks:
        task.left_out["copy_sizes"] = task.written["copies"]


def _write_file(path: Path, names: Sequence[str], batches: Iterable[Batch]) -> None:
    with path.open("wb") as file:
        file.write(text_rows.header(names))
        for cells, rows in batches:
            text_rows.write_rows(file, text_rows.separated(cells), rows)


@dataclass
class _Durations:
    """The durations of one kernel or function."""

    calls: int = 0
    total: int = 0
    least: float = math.inf
    most: int = 0
    squares: float = 0  # of the distances from the mean

    def add(self, calls: int, total: int, least: int, most: int, squares: float) -> None:
        if self.calls:
            shift = total / calls - self.total / self.calls
            self.squares += shift**2 * calls * self.calls / (calls + self.calls)
        self.calls, self.total = self.calls + calls, self.total + total
        self.least, self.most = min(self.least, least), max(self.most, most)
        self.squares += squares


def _dispatches(process: ExportedProcess, durations: dict[str, _Durations]) -> Iterator[Batch]:
    for records in process.dispatches():
        picks, ids = pd.factorize(records["kernel"])
        kernels = [process.kernels[number - 1] for number in ids.tolist()]
        names = [kernel.name for kernel in kernels]
        _add_durations(durations, names, picks, records)
        sizes = [kernel.resources for kernel in kernels]
        lds = np.array([-(-size["lds"] // _LDS_BLOCK) * _LDS_BLOCK for size in sizes])
        registers = [f"{size['vgprs']},{size['agprs']},{size['sgprs']}" for size in sizes]
        cells = [
            *(f'"{columns.KERNEL_KIND}"', _agent(records["agent"]), records["queue"]),
            *(records["stream"], records["tid"], records["id"], records["kernel"]),
            picked(_quoted(names), picks),
            *(records["correlation"], records["start"], records["end"]),
            *(lds[picks], records["scratch"], picked(registers, picks)),
            *(records[name] for name in SHAPE),
        ]
        yield cells, len(picks)


def _add_durations(
    durations: dict[str, _Durations], names: list[str], picks: Integers, records: Records
) -> None:
    timed = records.get("timed", slice(None))
    groups = pd.Series((records["end"] - records["start"])[timed]).groupby(picks[timed])
    calls = groups.size()
    sums = (calls, groups.sum(), groups.min(), groups.max(), groups.var(ddof=0) * calls)
    for pick, *values in zip(calls.index, *(column.tolist() for column in sums), strict=True):
        durations.setdefault(names[pick], _Durations()).add(*values)


def _statistics(durations: dict[str, _Durations]) -> Iterator[Batch]:
    ranked = sorted(durations.items(), key=lambda item: -item[1].total)
    total = sum(one.total for _, one in ranked) or 1
    numbers = [
        f"{one.calls},{one.total},{_decimal(one.total / one.calls)},"
        f"{_percentage(100 * one.total / total)},{one.least},{one.most},"
        f"{_decimal(math.sqrt(one.squares / max(one.calls - 1, 1)))}"
        for _, one in ranked
    ]
    if ranked:
        yield [_quoted([name for name, _ in ranked]), pa.array(numbers)], len(ranked)


def _decimal(value: float) -> str:
    return f"{value:.6f}" if value >= 1 else f"{value:.8e}"


def _percentage(value: float) -> str:
    return format(value, ".2f" if value >= 1 else ".4f" if value >= 0.01 else ".3e")


def _copies(process: ExportedProcess) -> Iterator[Batch]:
    directions = _quoted(DIRECTIONS)
    for records in process.copies():
        cells = [
            *(f'"{columns.COPY_KIND}"', picked(directions, records["direction"])),
            *(records["stream"], _agent(records["source"]), _agent(records["destination"])),
            *(records["correlation"], records["start"], records["end"]),
        ]
        yield cells, len(records["start"])


def _markers(process: ExportedProcess) -> Iterator[Batch]:
    for records in process.markers():
        yield _api_rows(process, columns.MARKER_DOMAINS[0], records["name"], records)


def _calls(process: ExportedProcess, durations: dict[str, _Durations]) -> Iterator[Batch]:
    for records in process.calls():
        names = records["api"].cat
        _add_durations(durations, names.categories.tolist(), names.codes.to_numpy(), records)
        yield _api_rows(process, columns.HIP_DOMAIN, records["api"], records)


def _api_rows(
    process: ExportedProcess, domain: str, functions: "pd.Series[str]", records: Records
) -> Batch:
    cells = [
        *(f'"{domain}"', text_rows.rewritten(functions, quoted)),
        *(str(process.row["pid"]), records["tid"]),
        *(records["correlation"], records["start"], records["end"]),
    ]
    return cells, len(functions)


def _allocations(process: ExportedProcess) -> Iterator[Batch]:
    operations = _quoted(MEMORY_OPERATIONS)
    for records in process.allocations():
        agents = _agent(np.where(records["frees"], -1, records["agent"]))
        cells = [
            *(f'"{columns.ALLOCATION_KIND}"', picked(operations, records["operation"])),
            *(agents, records["bytes"], records["address"]),
            *(records["correlation"], records["start"], records["end"]),
        ]
        yield cells, len(records["start"])


def _agents(process: ExportedProcess) -> Iterator[Batch]:
    agents = process.agents()
    nodes = np.arange(len(agents))
    yield [nodes, nodes, *map(_quoted, zip(*agents, strict=True))], len(agents)


def _agent(agents: Integers) -> Piece:
    """Return the agents' names, which are empty for -1."""
    return picked(['""', *(f'"Agent {number}"' for number in range(agents.max() + 1))], agents + 1)


def _quoted(texts: Sequence[str]) -> pa.Array:
    return quoted(pa.array(texts, pa.string()))
