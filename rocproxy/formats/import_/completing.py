"""Works out what follows from a source's rows, and what they turn out to lack."""

from collections.abc import Iterator, Sequence

import pandas as pd

from rocproxy.formats.import_.calls import column_of, link_calls
from rocproxy.formats.import_.hip_functions import is_misspelled
from rocproxy.formats.import_.ranges import paths_at, paths_by_id
from rocproxy.formats.import_.reading import ImportedProcess, Reading, excerpt
from rocproxy.formats.import_.sites import add_sites
from rocproxy.text import plural
from rocproxy.trace.names import origin_of, transfer_of
from rocproxy.trace.tables.packets import SHAPE, TRANSFERS


def complete(processes: Sequence[ImportedProcess], reading: Reading) -> None:
    """Give the rows their calls, sites, ranges and times, and add to `reading.lacks`."""
    for process in processes:
        for rows in _work(process):
            if "call" in rows and "call" in process.ranges and "range" not in rows:
                rows["range"] = paths_by_id(process.ranges, rows)
        _check_spellings(process, reading)
        link_calls(process)
        add_sites(process)
    working = [process for process in processes if len(process.packets)]
    if not all(len(process.calls) for process in working):
        reading.lacks.add("calls")
    if "calls" not in reading.lacks:
        reading.lacks.update(lack for process in working for lack in _lacks_of_calls(process))
    if not any(column_of(process.packets, "stream", "Int64").count() for process in working):
        reading.lacks.add("streams")
    if any(flaw.cause in ("missing_packets", "surplus_packets") for flaw in reading.flaws()):
        reading.lacks.add("some_packets")
    _check_dispatch_sizes(working, reading)
    _check_submissions([rows for process in processes for rows in _work(process)], reading)
    for process in processes:
        if len(process.ranges):
            _add_ranges(process, "submit_times" not in reading.lacks)
        for rows in _work(process):
            _place_in_time(rows)


def _work(process: ImportedProcess) -> list[pd.DataFrame]:
    return [rows for rows in (process.packets, process.copies) if len(rows)]


def _check_spellings(process: ImportedProcess, reading: Reading) -> None:
    """Count the calls that would otherwise pass for functions that a trace leaves out."""
    counts = column_of(process.calls, "api", "category").value_counts()
    for name, count in counts[counts > 0].items():
        if is_misspelled(str(name)):
            message = f"the calls of {process.file}: {excerpt(str(name))} is no function of HIP."
            reading.flaw("unread_lines", count, message)


def _lacks_of_calls(process: ImportedProcess) -> Iterator[str]:
    calls = process.calls
    copies = calls[(calls["kind"] == "copy") & ~calls["captured"]]
    with_host = copies[copies["direction"] != "device_to_device"]
    lacking = {
        "call_results": "result" not in calls,
        "call_arguments": "handle" not in calls,
        "call_ends": (calls["end"].isna() & calls["tid"].duplicated(keep="last")).any(),
        "host_memory": with_host["host_memory"].isna().any(),
        "copy_sizes": copies["bytes"].isna().any(),
        "copy_directions": copies["direction"].isna().any(),
        "calls_of_copies": _may_count_twice(process),
    }
    return (lack for lack, is_lacking in lacking.items() if is_lacking)


def _may_count_twice(process: ImportedProcess) -> bool:
    """Say whether a piece of a copy that has no call may be that of a call that has no piece."""
    kernels = process.packets["kernel"]
    moving = process.packets[kernels.isin([*filter(transfer_of, kernels.cat.categories)])]
    pieces = pd.concat([column_of(rows, "call", "Int64") for rows in (moving, process.copies)])
    calls = process.calls
    transfers = calls["call"][calls["kind"].isin(TRANSFERS) & ~calls["captured"]]
    return pieces.hasnans and not transfers.isin(pieces.dropna()).all()


def _check_dispatch_sizes(processes: Sequence[ImportedProcess], reading: Reading) -> None:
    """Name the sizes that some kernel of the program lacks, so that nothing compares them."""
    for packets in (process.packets for process in processes):
        kernels = packets["kernel"]
        users = [name for name in kernels.cat.categories if origin_of(name) != "runtime"]
        is_users = kernels.isin(users)
        for lack, columns in (("lds", ["lds"]), ("scratch", ["scratch"]), ("grids", SHAPE)):
            nulls = (packets[name].isna() if name in packets else True for name in columns)
            if any((is_users & is_null).any() for is_null in nulls):
                reading.lacks.add(lack)


def _check_submissions(tables: Sequence[pd.DataFrame], reading: Reading) -> None:
    """Say in `reading` how many rows have no submit time, or one that the GPU's clock denies."""
    is_timed = "gpu_times" not in reading.lacks
    unknown = unmarked = early = 0
    for rows in tables:
        rows["time"] = times = column_of(rows, "time", "Int64")
        starts = column_of(rows, "start", "Int64")
        unknown += int((times.isna() | (times == starts)).sum())
        unmarked += int((times.isna() & (starts.isna() | (not is_timed))).sum())
        early += int((starts < times).sum())
    # A row shows that its submission is unknown by a `time` that equals its `start`.
    if unmarked or unknown == sum(map(len, tables)):
        reading.lacks.add("submit_times")
    if "submit_times" in reading.lacks:
        return
    if unknown:
        reading.lacks.add("some_submit_times")
        reading.notes.append(
            f"The source does not tell when {_amount(unknown)} sent. Such work has no latency, "
            "and is in no step."
        )
    if early and is_timed:
        reading.notes.append(
            f"The clocks disagree: {_amount(early)} started before being sent. Such work has no "
            "latency."
        )


def _amount(count: int) -> str:
    rows = plural(count, "dispatch or copy", "dispatches and copies")
    return f"{rows} {'was' if count == 1 else 'were'}"


def _add_ranges(process: ImportedProcess, has_submit_times: bool) -> None:
    if len(process.calls) and "range" not in process.calls:
        began = process.calls.rename(columns={"start": "time"})
        process.calls["range"] = paths_at(process.ranges, began)
    # The GPU starts a kernel long after its range may have ended, so only a submission can tell.
    for rows in _work(process) if has_submit_times else ():
        given = column_of(rows, "range", object)
        if given.hasnans:
            found = paths_at(process.ranges, rows).astype(object)
            rows["range"] = given.where(given.notna(), found).astype("category")


def _place_in_time(rows: pd.DataFrame) -> None:
    """Let its start stand in for a row's unknown submission, to order it and to draw it by."""
    rows["time"] = rows["time"].fillna(column_of(rows, "start", "Int64")).ffill().bfill().fillna(0)
    if "end" in rows:
        starts = column_of(rows, "start", "Int64")
        rows["start"] = starts.where(rows["end"].notna() | (starts == rows["time"]))
