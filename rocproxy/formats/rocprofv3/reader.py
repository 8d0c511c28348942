"""Imports the CSV files of rocprofv3 and of `rocpd convert`."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from rocproxy.formats.import_.ranges import ranges_of
from rocproxy.formats.import_.reading import ImportedProcess, Reading
from rocproxy.formats.rocprofv3 import columns as names
from rocproxy.formats.rocprofv3 import round_trip
from rocproxy.formats.rocprofv3.agents import gpus_by_agent
from rocproxy.formats.rocprofv3.file_set import FileSet, Rows, listing
from rocproxy.formats.rocprofv3.recognising import recognise
from rocproxy.trace.tables.copies import DIRECTIONS

__all__ = ["read", "recognise"]

_OF_WORK = {
    "Thread_Id": "tid",
    "Stream_Id": "stream",
    "Correlation_Id": "call",
    "Start_Timestamp": "start",
    "End_Timestamp": "end",
}
_OF_PACKETS = {
    "Kernel_Name": "kernel",
    "Group_Segment_Size": "lds",
    "Private_Segment_Size": "scratch",
    "Scratch_Size": "scratch",
    **{name: name.replace("_Size", "").lower() for name in names.SIZES},
}
_OF_KERNELS = {"VGPR_Count": "vgprs", "Accum_VGPR_Count": "agprs", "SGPR_Count": "sgprs"}
_ROCTX_FUNCTION = r"roctx\w*(Range\w*|Mark)A"


def read(kernel_files: Sequence[Path], reading: Reading) -> list[ImportedProcess]:
    """Return the processes of each kernel trace."""
    reading.lacks |= {"barriers", "headers", "signals", "depth", "copy_sizes"}
    folders = {folder: listing(folder) for folder in {path.parent for path in kernel_files}}
    sets = [FileSet.of(path, folders[path.parent]) for path in kernel_files]
    reading.expected = sum(path.stat().st_size for files in sets for path in files.paths.values())
    processes = [_process(rows, reading) for files in sets for rows in files.processes(reading)]
    # rocprofv3 writes no file without rows, so one process's file shows that all were traced.
    if not any(names.COPY_FILE in files.paths for files in sets):
        reading.lacks.add("copies")
    if not any(len(process.ranges) for process in processes):
        reading.lacks.add("ranges")
    _name_processes(processes)
    round_trip.restore(processes, reading)
    return processes


def _name_processes(processes: list[ImportedProcess]) -> None:
    """A file's name starts with the pid by default, and with the rank after `-o %rank%`."""
    files = [process.file for process in processes]
    if len(set(files)) < len(files):
        return
    starts = [re.match(r"([0-9]{1,9})_kernel", path.name, re.IGNORECASE) for path in files]
    numbers = [int(start[1]) if start else None for start in starts]
    are_ranks = set(numbers) == set(range(len(numbers)))
    for process, number in zip(processes, numbers, strict=True):
        if are_ranks:
            process.rank = number
        else:
            process.pid = process.pid or number


def _process(given: Rows, reading: Reading) -> ImportedProcess:
    path, rows = given.path, given.kernels
    order = ["Dispatch_Id"] if "Dispatch_Id" in rows else [names.TIMES[0], "Correlation_Id"]
    rows = rows.sort_values([name for name in order if name in rows], kind="stable")
    rows = rows.reset_index(drop=True)
    if "Dispatch_Id" in rows and len(rows):
        reading.check_dispatch_ids(path, rows["Dispatch_Id"])
    elif reading.first_unread:
        reading.lacks.add("some_packets")
    copy_rows = _copy_rows(given.copies)
    by_type = given.kernels.attrs["agents_by_type"]
    gpus = gpus_by_agent(path, _used_gpus(rows, copy_rows), by_type, given.agents, reading)

    packets = rows.filter(list(_OF_PACKETS)).rename(columns=_OF_PACKETS)
    queue = rows.groupby(["Agent_Id", "Queue_Id"]).ngroup()
    packets = packets.join(_work(path, rows, reading))
    packets = packets.assign(queue=queue, kind=pd.Series("dispatch", rows.index, "category"))
    queues = rows[["Agent_Id"]].assign(queue=queue).drop_duplicates("queue").sort_values("queue")
    kernels = rows.filter(["Kernel_Name", "Agent_Id", *_OF_KERNELS]).drop_duplicates()
    process = ImportedProcess(
        path,
        packets,
        queues.join(gpus, on="Agent_Id"),
        kernels.join(gpus, on="Agent_Id").rename(columns=_OF_KERNELS | _OF_PACKETS),
        gpu_names=gpus["agent"].dropna().tolist(),
    )
    if len(copy_rows):
        process.copies = _copies(copy_rows, gpus).join(_work(path, copy_rows, reading))
    for table in (given.calls, given.markers):
        if table is not None and "Process_Id" in table:
            process.pid = int(table["Process_Id"].iloc[0])
    if given.calls is not None:
        _add_calls(process, given.calls, reading)
    if given.markers is not None:
        _add_ranges(process, given.markers, reading)
    if "lds" not in packets:
        reading.lacks.add("lds")
    if "tid" not in packets and not len(process.calls):
        reading.lacks.add("threads")
    return process


def _copy_rows(rows: pd.DataFrame | None) -> pd.DataFrame:
    if rows is None:
        return pd.DataFrame(columns=names.COPY_COLUMNS["6.2"])
    spelled = {f"{names.COPY_KIND}_{one.upper()}": one for one in DIRECTIONS}
    spelled |= {one.upper(): one for one in DIRECTIONS}
    rows = rows.assign(Direction=rows["Direction"].astype(object).map(spelled))
    return rows.sort_values(names.TIMES[0], kind="stable", ignore_index=True)


def _used_gpus(rows: pd.DataFrame, copies: pd.DataFrame) -> set[int]:
    directions = copies["Direction"].fillna("").astype(str).str
    return {
        *rows["Agent_Id"].unique(),
        *copies["Source_Agent_Id"][directions.startswith("device")].unique(),
        *copies["Destination_Agent_Id"][directions.endswith("device")].unique(),
    }


def _work(path: Path, rows: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """Return the columns that dispatches and copies share."""
    work = rows.filter(list(_OF_WORK)).rename(columns=_OF_WORK).astype("Int64")
    backwards = work["end"] < work["start"]
    if backwards.any():
        reading.notes.append(
            f"Rows of {path} or its copies that end before they start ({backwards.sum():,}) get "
            "no duration."
        )
    return work.assign(end=work["end"].mask(backwards))


def _copies(rows: pd.DataFrame, gpus: pd.DataFrame) -> pd.DataFrame:
    copies = pd.DataFrame({"direction": rows["Direction"]})
    sides = rows["Direction"].fillna("").astype(str).str.partition("_to_")
    for end, memory in (("source", sides[0]), ("destination", sides[2])):
        owner = gpus.reindex(rows[f"{end.capitalize()}_Agent_Id"]).set_axis(rows.index)
        copies[f"{end}_gpu"] = owner["gpu"].mask(memory == "host")
        copies[f"{end}_agent"] = owner["agent"].mask(memory == "host", "host")
    return copies


def _add_calls(process: ImportedProcess, rows: pd.DataFrame, reading: Reading) -> None:
    calls = rows.filter(["Function", *_OF_WORK]).rename(columns=_OF_WORK | {"Function": "api"})
    if "call" in calls and "call" in process.packets and "gpu_times" not in reading.lacks:
        pairs = process.packets[["call", "end"]].merge(calls[["call", "start"]])
        if 2 * (pairs["start"] > pairs["end"]).sum() > len(pairs):
            reading.notes.append(
                f"The calls beside {process.file} are left out. They begin after their kernels "
                "have ended, so they are of another run or on another clock."
            )
            return
    process.calls = calls


def _add_ranges(process: ImportedProcess, rows: pd.DataFrame, reading: Reading) -> None:
    markers = rows.filter(["Function", *_OF_WORK]).rename(columns=_OF_WORK | {"Function": "name"})
    if all(re.fullmatch(_ROCTX_FUNCTION, name) for name in markers["name"].unique()):
        reading.notes.append(
            f"The ranges beside {process.file} are named after ROCTx's functions, because "
            "`rocpd convert` left their labels out. Import the database itself."
        )
    process.ranges = ranges_of(markers)
