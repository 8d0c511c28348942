"""Imports rocprofv3's CSV files: a kernel trace for each process, and the files beside it."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from rocproxy.formats.import_.ranges import ranges_of
from rocproxy.formats.import_.reading import ImportedProcess, Reading
from rocproxy.formats.rocprofv3 import columns as names
from rocproxy.formats.rocprofv3 import round_trip
from rocproxy.formats.rocprofv3.csv_table import read_table
from rocproxy.formats.rocprofv3.recognising import recognise
from rocproxy.trace.tables.copies import DIRECTIONS

__all__ = ["read", "recognise"]

_API_FILES = (names.HIP_FILE, "hsa_api_trace")
_BESIDE = (names.COPY_FILE, names.MARKER_FILE, names.AGENT_FILE, *_API_FILES)
_NEEDED = ("Agent_Id", "Queue_Id", "Kernel_Name", *names.TIMES, *names.SIZES)
_OF_PACKETS = {
    "Kernel_Name": "kernel",
    "Thread_Id": "tid",
    "Group_Segment_Size": "lds",
    "Private_Segment_Size": "scratch",
    "Scratch_Size": "scratch",
    **{name: name.replace("_Size", "").lower() for name in names.SIZES},
}
_OF_CALLS = {"Thread_Id": "tid", "Start_Timestamp": "start", "End_Timestamp": "end"}
_OF_KERNELS = {"VGPR_Count": "vgprs", "Accum_VGPR_Count": "agprs", "SGPR_Count": "sgprs"}
_SPREADSHEET_DIGITS = 15
_COARSEST_USEFUL = 100  # ns


def read(kernel_files: Sequence[Path], reading: Reading) -> list[ImportedProcess]:
    """Return a process for each kernel trace."""
    reading.lacks |= {"barriers", "headers", "signals", "depth", "copy_sizes"}
    folders = {folder: _listing(folder) for folder in {path.parent for path in kernel_files}}
    sets = [_set_of(path, folders[path.parent]) for path in kernel_files]
    reading.expected = sum(path.stat().st_size for files in sets for path in files.values())
    processes = [_process(files, reading) for files in sets]
    for lack, kind in (("copies", names.COPY_FILE), ("ranges", names.MARKER_FILE)):
        # rocprofv3 writes no file without rows, so one process's file shows that all were traced.
        if not any(kind in files for files in sets):
            reading.lacks.add(lack)
    _name_processes(processes, [path.name for path in kernel_files])
    round_trip.restore(processes, reading)
    return processes


def _listing(folder: Path) -> dict[str, Path]:
    return {path.name.lower(): path for path in folder.iterdir()}


def _set_of(path: Path, folder: dict[str, Path]) -> dict[str, Path]:
    before, found, after = path.name.lower().rpartition(names.KERNEL_FILE)
    beside = {kind: folder.get(before + kind + after) for kind in _BESIDE if found}
    return {names.KERNEL_FILE: path} | {kind: one for kind, one in beside.items() if one}


def _name_processes(processes: list[ImportedProcess], files: list[str]) -> None:
    """A file's name starts with the pid by default, and with the rank after `-o %rank%`."""
    starts = [re.match(r"([0-9]{1,9})_kernel", name, re.IGNORECASE) for name in files]
    numbers = [int(start[1]) if start else None for start in starts]
    are_ranks = set(numbers) == set(range(len(numbers)))
    for process, number in zip(processes, numbers, strict=True):
        if are_ranks:
            process.rank = number
        else:
            process.pid = process.pid or number


def _process(files: dict[str, Path], reading: Reading) -> ImportedProcess:
    path = files[names.KERNEL_FILE]
    optional = {*_OF_PACKETS, *_OF_KERNELS, "Dispatch_Id", "Correlation_Id"} - {*_NEEDED}
    rows = read_table(path, _NEEDED, sorted(optional), reading)
    order = ["Dispatch_Id"] if "Dispatch_Id" in rows else [names.TIMES[0], "Correlation_Id"]
    rows = rows.sort_values([name for name in order if name in rows], kind="stable")
    rows = rows.reset_index(drop=True)
    if "Dispatch_Id" in rows and len(rows):
        _check_numbers(path, rows["Dispatch_Id"], reading)
    copy_rows = _copy_rows(files.get(names.COPY_FILE), reading)
    gpus = _gpus(files.get(names.AGENT_FILE), rows, copy_rows, reading)
    calls = _calls(files, reading)

    packets = rows[[name for name in _OF_PACKETS if name in rows]].rename(columns=_OF_PACKETS)
    packets = packets.join(_times(path, rows, calls, reading))
    queue = rows.groupby(["Agent_Id", "Queue_Id"]).ngroup()
    packets = packets.assign(queue=queue, kind=pd.Series("dispatch", rows.index, "category"))
    if "lds" not in packets:
        reading.lacks.add("lds")
    if "tid" not in packets:
        reading.lacks.add("threads")
    queues = rows[["Agent_Id"]].assign(queue=queue).drop_duplicates("queue").sort_values("queue")
    kernels = rows.filter(["Kernel_Name", "Agent_Id", *_OF_KERNELS]).drop_duplicates()
    process = ImportedProcess(
        path,
        packets,
        queues.join(gpus, on="Agent_Id"),
        kernels.join(gpus, on="Agent_Id").rename(columns=_OF_KERNELS | _OF_PACKETS),
        gpu_names=gpus["agent"].dropna().tolist(),
        pid=int(calls["Process_Id"].iloc[0]) if len(calls) else None,
    )
    if len(copy_rows):
        times = _times(files[names.COPY_FILE], copy_rows, calls, reading)
        process.copies = _copies(copy_rows, gpus).join(times)
    if marker_file := files.get(names.MARKER_FILE):
        _add_ranges(process, marker_file, reading)
    return process


def _check_numbers(path: Path, numbers: "pd.Series[int]", reading: Reading) -> None:
    """rocprofv3 numbers a process's dispatches from 1, whether or not they are in the file."""
    first, last, distinct = int(numbers.iloc[0]), int(numbers.iloc[-1]), numbers.nunique()
    if first > 1:
        reading.notes.append(f"{path} starts at dispatch {first:,} of its process.")
    if missing := last - first + 1 - distinct:
        message = f"Dispatch_Id has gaps in {path}: kernels were filtered, or rows removed."
        reading.flaw("missing_packets", missing, message)
    if repeated := len(numbers) - distinct:
        message = f"Dispatch_Id repeats in {path}. Give each process a file of its own."
        reading.flaw("surplus_packets", repeated, message)


def _copy_rows(path: Path | None, reading: Reading) -> pd.DataFrame:
    needed = ("Direction", "Source_Agent_Id", "Destination_Agent_Id", *names.TIMES)
    if path is None:
        return pd.DataFrame(columns=needed)
    rows = read_table(path, needed, ["Correlation_Id"], reading)
    spelled = {f"{names.COPY_KIND}_{one.upper()}": one for one in DIRECTIONS}
    spelled |= {one.upper(): one for one in DIRECTIONS}
    rows["Direction"] = rows["Direction"].astype(object).map(spelled)
    return rows.sort_values(names.TIMES[0], kind="stable", ignore_index=True)


def _gpus(
    path: Path | None, rows: pd.DataFrame, copies: pd.DataFrame, reading: Reading
) -> pd.DataFrame:
    """Return `gpu` and `agent` by rocprofv3's agent number, which counts CPUs too."""
    if path:
        agents = read_table(path, names.AGENT_COLUMNS[1:], (), reading)
        agents = agents[agents["Agent_Type"] == "GPU"].drop_duplicates("Logical_Node_Id")
        targets = agents.set_index("Logical_Node_Id")["Name"].astype(object).sort_index()
    else:
        directions = copies["Direction"].fillna("").astype(str).str
        used = {
            *rows["Agent_Id"].unique(),
            *copies["Source_Agent_Id"][directions.startswith("device")].unique(),
            *copies["Destination_Agent_Id"][directions.endswith("device")].unique(),
        }
        targets = pd.Series(None, pd.Index(sorted(used), dtype="int64"), object)
    return pd.DataFrame({"agent": targets, "gpu": pd.array(range(len(targets)), "Int32")})


def _calls(files: dict[str, Path], reading: Reading) -> pd.DataFrame:
    """Return the HIP and HSA calls by Correlation_Id. They tell when something was submitted."""
    needed = ["Correlation_Id", "Process_Id", "Thread_Id", names.TIMES[0]]
    found = [
        read_table(files[one], needed, ["Function"], reading) for one in _API_FILES if one in files
    ]
    calls = pd.concat([one[needed] for one in found]) if found else pd.DataFrame(columns=needed)
    return calls.drop_duplicates("Correlation_Id").set_index("Correlation_Id").astype("Int64")


def _times(path: Path, rows: pd.DataFrame, calls: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """Return `time`, `start` and `end`, and also `tid` if only the calls have it."""
    start, end = (rows[name] for name in names.TIMES)
    times = pd.DataFrame({"time": start})
    step = _rounding(path, rows, reading)
    if step > _COARSEST_USEFUL:
        reading.lacks |= {"gpu_times", "submit_times"}
        return times
    if backwards := int((end < start).sum()):
        reading.notes.append(
            f"Rows of {path} that end before they start ({backwards:,}) get no time."
        )
    times = times.assign(start=start, end=end).astype({"start": "Int64", "end": "Int64"})
    times.loc[end < start, ["start", "end"]] = None
    made = calls.reindex(rows.get("Correlation_Id", [-1] * len(rows))).set_axis(rows.index)
    submitted = made[names.TIMES[0]]
    if submitted.isna().any() or (submitted > start + step).any():
        reading.lacks.add("submit_times")
        return times
    times = times.assign(time=submitted)
    return times if "Thread_Id" in rows else times.assign(tid=made["Thread_Id"])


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


def _copies(rows: pd.DataFrame, gpus: pd.DataFrame) -> pd.DataFrame:
    copies = pd.DataFrame({"direction": rows["Direction"]})
    sides = rows["Direction"].fillna("").astype(str).str.partition("_to_")
    for end, memory in (("source", sides[0]), ("destination", sides[2])):
        owner = gpus.reindex(rows[f"{end.capitalize()}_Agent_Id"]).set_axis(rows.index)
        copies[f"{end}_gpu"] = owner["gpu"].mask(memory == "host")
        copies[f"{end}_agent"] = owner["agent"].mask(memory == "host", "host")
    return copies


def _add_ranges(process: ImportedProcess, path: Path, reading: Reading) -> None:
    markers = read_table(path, ("Function", "Thread_Id", *names.TIMES), ["Process_Id"], reading)
    if _rounding(path, markers, reading) > _COARSEST_USEFUL:
        reading.lacks.add("ranges")
    elif len(markers):
        markers["Function"] = round_trip.labels(path, markers["Function"])
        process.ranges = ranges_of(markers.rename(columns=_OF_CALLS | {"Function": "name"}))
        if "Process_Id" in markers:
            process.pid = int(markers["Process_Id"].iloc[0])
