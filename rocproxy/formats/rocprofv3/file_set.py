"""Reads a kernel trace and the files beside it, and parts the processes that share them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from rocproxy.errors import SourceError
from rocproxy.formats.import_.opening import plain_name
from rocproxy.formats.import_.reading import Reading
from rocproxy.formats.rocprofv3 import columns as names
from rocproxy.formats.rocprofv3 import round_trip
from rocproxy.formats.rocprofv3.csv_table import read_table

# `rocpd convert` puts all calls and ranges in this file, and has the process in the column Guid.
_REGIONS_FILE = "regions_trace"
_API_FILES = (names.HIP_FILE, "hsa_api_trace", _REGIONS_FILE)
_BESIDE = (names.COPY_FILE, names.MARKER_FILE, names.AGENT_FILE, *_API_FILES)
_IDS = ("Guid", "Stream_Id", "Correlation_Id")
_OF_CALLS = (
    ("Function", "Thread_Id", *names.TIMES),
    ("Guid", "Domain", "Process_Id", "Correlation_Id"),
)
# The columns that each file must have, and those that it may.
_COLUMNS = {
    names.KERNEL_FILE: (
        ("Agent_Id", "Queue_Id", "Kernel_Name", *names.TIMES, *names.SIZES),
        (
            *(*_IDS, "Dispatch_Id", "Thread_Id"),
            *("Group_Segment_Size", "Private_Segment_Size", "Scratch_Size"),
            *("VGPR_Count", "Accum_VGPR_Count", "SGPR_Count"),
        ),
    ),
    names.COPY_FILE: (("Direction", "Source_Agent_Id", "Destination_Agent_Id", *names.TIMES), _IDS),
    names.AGENT_FILE: (names.AGENT_COLUMNS[1:], ("Guid", "Node_Id")),
    **dict.fromkeys((names.MARKER_FILE, *_API_FILES), _OF_CALLS),
}
_SPREADSHEET_DIGITS = 15
_COARSEST_USEFUL = 100  # ns


@dataclass
class Rows:
    """One process's rows, under rocprofv3's names for the columns."""

    path: Path
    """Its kernel trace."""
    kernels: pd.DataFrame
    copies: pd.DataFrame | None
    agents: pd.DataFrame | None
    calls: pd.DataFrame | None
    markers: pd.DataFrame | None


@dataclass
class FileSet:
    """A kernel trace, and the files beside it that start alike."""

    paths: dict[str, Path] = field(default_factory=dict)

    @classmethod
    def of(cls, path: Path, folder: Mapping[str, Path]) -> "FileSet":
        """Find the files of a kernel trace in the `listing` of its folder."""
        before, found, after = plain_name(path).lower().rpartition(names.KERNEL_FILE)
        beside = {kind: folder.get(before + kind + after) for kind in _BESIDE if found}
        return cls({names.KERNEL_FILE: path} | {kind: one for kind, one in beside.items() if one})

    def processes(self, reading: Reading) -> Iterator[Rows]:
        """Read the files, and yield the rows of each process."""
        path, tables = self.paths[names.KERNEL_FILE], self._tables(reading)
        kernels = tables[names.KERNEL_FILE]
        guids = kernels["Guid"].unique().tolist() if "Guid" in kernels else []
        for guid in guids or [None]:
            own = {}
            for kind, rows in tables.items():
                if guid is not None and "Guid" in rows:
                    own[kind] = rows[rows["Guid"] == guid]
                elif len(guids) > 1 and kind != names.AGENT_FILE:
                    raise SourceError(
                        f"{self.paths[kind]} has no column Guid, which tells the processes of "
                        f"{path.name} apart. Import the files as `rocpd convert` wrote them."
                    )
                else:
                    own[kind] = rows
            calls, markers = _calls_and_markers(own)
            copies, agents = own.get(names.COPY_FILE), own.get(names.AGENT_FILE)
            yield Rows(path, own[names.KERNEL_FILE], copies, agents, calls, markers)

    def _tables(self, reading: Reading) -> dict[str, pd.DataFrame]:
        tables = {}
        for kind, path in self.paths.items():
            rows = read_table(path, *_COLUMNS[kind], reading)
            if kind == names.MARKER_FILE:
                rows["Function"] = round_trip.labels(path, rows["Function"])
            if kind != names.AGENT_FILE and _rounding(path, rows, reading) > _COARSEST_USEFUL:
                if kind not in (names.KERNEL_FILE, names.COPY_FILE):
                    continue
                reading.lacks.add("gpu_times")
            tables[kind] = rows
        return tables


def listing(folder: Path) -> dict[str, Path]:
    """Return a folder's files by their plain names. Of two, the one that is not packed is kept."""
    return {plain_name(path).lower(): path for path in sorted(folder.iterdir(), reverse=True)}


def _calls_and_markers(
    tables: Mapping[str, pd.DataFrame],
) -> tuple[pd.DataFrame | None, pd.DataFrame | None]:
    calls, markers = [], []
    for kind in (names.MARKER_FILE, *_API_FILES):
        if (rows := tables.get(kind)) is None:
            continue
        domains = rows.get("Domain", pd.Series("", rows.index)).astype(str).str
        # These are calls such as roctxProfilerPause, and no ranges.
        is_control = domains.startswith(("MARKER_CONTROL", "MARKER_NAME"))
        is_marker = domains.startswith("MARKER") | (kind == names.MARKER_FILE)
        markers.append(rows[is_marker & ~is_control])
        calls.append(rows[~is_marker])
    return _joined(calls), _joined(markers)


def _joined(frames: list[pd.DataFrame]) -> pd.DataFrame | None:
    filled = [rows for rows in frames if len(rows)]
    return pd.concat(filled, join="inner", ignore_index=True) if filled else None


def _rounding(path: Path, rows: pd.DataFrame, reading: Reading) -> int:
    """Return the nanoseconds to which a spreadsheet rounded the timestamps: 1 if it did not."""
    columns = [rows[name].to_numpy() for name in names.TIMES]
    long = len(rows) > 4 and columns[0].min() >= 10**_SPREADSHEET_DIGITS
    if not (rows.attrs["exponents"] or long):
        return 1
    divisors = [str(np.gcd.reduce(column) or 1) for column in columns]
    step: int = 10 ** max(len(divisor) - len(divisor.rstrip("0")) for divisor in divisors)
    if step > 1:
        effect = "they are left out" if step > _COARSEST_USEFUL else "times are off by up to that"
        reading.notes.append(
            f"A spreadsheet has rounded the timestamps in {path} to {step:,} ns, so {effect}. "
            "For exact times, import the file as rocprofv3 wrote it."
        )
    return step
