"""Turns the records that AMD's profilers have in common into imported processes."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from rocproxy.errors import SourceError
from rocproxy.formats.import_.arguments import by_text
from rocproxy.formats.import_.calls import column_of
from rocproxy.formats.import_.ranges import ranges_of
from rocproxy.formats.import_.reading import ImportedProcess, Reading
from rocproxy.text import plural

_NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.int32(): pd.Int32Dtype()}
_RANK_IN_NAME = re.compile(r"([0-9]{1,6})_results\.")
_LONGEST_FROM_ZERO = 10**10  # ns. Work that starts at 0 and ends later than this has no true start.


@dataclass
class Profile:
    """One process's records, with the columns of a trace's tables where the source has them."""

    file: Path
    pid: int | None
    gpus: pd.DataFrame
    """`gpu` and `agent` (its target), labelled by the source's id of each GPU."""
    dispatches: pd.DataFrame
    """Needs `agent_id`, `queue` and `kernel`. `number` is the profiler's count of dispatches."""
    copies: pd.DataFrame
    """Needs `direction`, `source_id` and `destination_id`, the last two of agents."""
    calls: pd.DataFrame
    """`call`, `api`, `tid`, `start` and `end`, of any API, and what `with_arguments` adds."""
    markers: pd.DataFrame
    """`name`, `tid`, `start` and `end`. Work that has a marker's `call` was sent inside it."""
    kernels: pd.DataFrame = field(default_factory=pd.DataFrame)
    """What is known of each kernel, labelled by the dispatches' `kernel_id`."""
    rank: int | None = None


def frame_of(table: pa.Table) -> pd.DataFrame:
    """Return a table's rows. Integers stay exact even if some are null."""
    frame: pd.DataFrame = table.to_pandas(types_mapper=_NULLABLE.get, split_blocks=True)
    return frame


def looked_up(values: "pd.Series[Any]", ids: "pd.Series[Any]") -> "pd.Series[Any]":
    """Return the value that is labelled with each id, or null."""
    values = values[values.index.notna() & ~values.index.duplicated()]
    return values.reindex(ids).set_axis(ids.index)


def gpus_of(agents: pd.DataFrame) -> pd.DataFrame:
    """Return `Profile.gpus` from the `id`, `node`, `position` and `agent` of all GPUs of a host."""
    agents = agents.dropna(subset="id").drop_duplicates("id").sort_values("node").set_index("id")
    counted = pd.Series(range(len(agents)), agents.index, "Int64")
    targets = by_text(agents["agent"], lambda name: name or None, object)
    return pd.DataFrame({"gpu": agents["position"].fillna(counted), "agent": targets})


def unlisted_gpus(ids: Collection[int], are_positions: bool, reading: Reading) -> pd.DataFrame:
    """Return `Profile.gpus` for a source whose ids may count the CPUs too, which come first."""
    used = sorted(set(ids))
    if used and not are_positions and used[0] != 0:
        listed = ", ".join(map(str, used))
        reading.notes.append(
            f"The source's GPU ids ({listed}) may count CPUs too, so `gpu` counts those in use."
        )
    positions = used if are_positions or 0 in used else range(len(used))
    return pd.DataFrame({"gpu": pd.array(positions, "Int64"), "agent": None}, pd.Index(used))


def processes_of(profiles: Sequence[Profile], reading: Reading) -> list[ImportedProcess]:
    """Return the processes that used a GPU, and tell `reading` what they lack."""
    reading.lacks |= {"barriers", "headers", "signals", "depth"}
    for profile in profiles:
        _check_records(profile, reading)
    if not any(len(profile.dispatches) for profile in profiles):
        raise _no_dispatch(reading)
    working = [one for one in profiles if len(one.dispatches) or len(one.copies)]
    if idle := len(profiles) - len(working):
        reading.notes.append(f"Left out: {plural(idle, 'process', 'processes')} with no GPU work.")
    processes = [_process(profile, reading) for profile in working]
    for table in ("copies", "ranges"):
        if not any(len(getattr(process, table)) for process in processes):
            reading.lacks.add(table)
    # A file's name starts with the pid by default, and with the rank after `-o %rank%`.
    named = [int(one[1]) for own in processes if (one := _RANK_IN_NAME.match(own.file.name))]
    if sorted(named) == list(range(len(processes))):
        for process, rank in zip(processes, named, strict=True):
            process.rank = rank if process.rank is None else process.rank
    return processes


def _no_dispatch(reading: Reading) -> SourceError:
    """Return the error for files in which no kernel ran."""
    if flaws := reading.flaws():
        return SourceError(f"No dispatch could be read. {flaws[0].message}")
    return SourceError(
        f"{reading.files[0]} has no dispatch. Either no kernel ran, or kernels were not traced: "
        "rocprofv3 needs --kernel-trace, and rocprof --stats or --hip-trace."
    )


def _check_records(profile: Profile, reading: Reading) -> None:
    """Refuse records that have no place or time, and count those that have no name."""
    needs = {
        "dispatches": ["agent_id", "queue", "start", "end"],
        "copies": ["start", "end"],
        "calls": ["start"],
        "markers": ["start", "end"],
    }
    for table, columns in needs.items():
        rows = getattr(profile, table)
        unplaced = column_of(rows, "time", "Int64").isna()
        absent = rows.filter(columns).isna()[unplaced].any()
        if absent.any():
            raise SourceError(
                f"Some {table} in {profile.file} have no {absent.idxmax().removesuffix('_id')}. "
                "The file is damaged, or of a version that this rocproxy cannot read."
            )
    if count := int(profile.dispatches["kernel"].isna().sum()):
        unnamed = plural(count, "dispatch", "dispatches")
        reading.notes.append(f"{profile.file} does not name the kernel of {unnamed}.")
    if count := int(profile.calls["api"].isna().sum() + profile.markers["name"].isna().sum()):
        unnamed = plural(count, "call or range", "calls and ranges")
        reading.notes.append(f"Left out: {unnamed} that {profile.file} does not name.")
        profile.calls = profile.calls.dropna(subset="api")
        profile.markers = profile.markers.dropna(subset="name")


def _process(profile: Profile, reading: Reading) -> ImportedProcess:
    rows, profile.dispatches = profile.dispatches, pd.DataFrame()  # to free it as it is replaced
    is_numbered = "number" in rows and rows["number"].notna().all()
    rows = _ordered(rows, "number" if is_numbered else "start")
    if is_numbered and len(rows):
        reading.check_dispatch_ids(profile.file, rows.pop("number"))
    is_placed = column_of(profile.copies, "time", "Int64").notna().all()
    copies = _ordered(profile.copies, "time" if is_placed else "start")
    calls = profile.calls.reset_index(drop=True)
    for work in (rows, copies):
        work["call"] = column_of(work, "call", "Int64")
        _drop_false_times(profile.file, work, reading)
    if "stream_handle" in calls:
        calls["stream"] = _streams(calls, rows, copies)
    if "direction" in calls:
        # HIP goes by the addresses, whatever direction the program names.
        is_seen = calls["call"].isin(copies["call"][copies["direction"].notna()].dropna())
        calls["direction"] = calls["direction"].mask(is_seen)
    if not (column_of(rows, "tid", "Int64").notna() | rows["call"].isin(calls["call"])).all():
        reading.lacks.add("threads")

    rows["kernel"] = rows["kernel"].astype("category").cat.remove_unused_categories()
    rows["queue"] = rows.groupby(["agent_id", "queue"]).ngroup()
    rows["kind"] = pd.Categorical(["dispatch"]).repeat(len(rows))
    queues = rows[["queue", "agent_id"]].drop_duplicates("queue").sort_values("queue")
    kernels = rows.filter(["kernel", "kernel_id", "agent_id"]).drop_duplicates()
    kernels = kernels.dropna(subset="kernel")
    for name in profile.kernels:
        kernels[name] = looked_up(profile.kernels[name], kernels["kernel_id"])
    process = ImportedProcess(
        profile.file,
        rows.drop(columns=["agent_id", "kernel_id"], errors="ignore"),
        queues.join(profile.gpus, on="agent_id"),
        kernels.join(profile.gpus, on="agent_id"),
        _with_agents(copies, profile.gpus),
        calls=calls,
        pid=profile.pid,
        rank=profile.rank,
        gpu_names=profile.gpus["agent"].dropna().tolist(),
    )
    if len(markers := profile.markers):
        markers = markers.assign(tid=markers["tid"].fillna(0))
        process.ranges = ranges_of(markers.astype(dict.fromkeys(["tid", "start", "end"], "int64")))
    return process


def _ordered(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    if column in rows and not rows[column].is_monotonic_increasing:
        rows = rows.sort_values(column, kind="stable")
    return rows.reset_index(drop=True)


def _drop_false_times(path: Path, work: pd.DataFrame, reading: Reading) -> None:
    """A profiler writes 0 for a time that it did not get."""
    if "start" not in work:
        return
    is_false = ((work["end"] < work["start"]) | (work["end"] == 0)).fillna(False)
    is_false |= (work["start"] == 0) & (work["end"] > _LONGEST_FROM_ZERO)
    if count := int(is_false.sum()):
        reading.notes.append(f"Records of {path} with impossible times ({count:,}) get no time.")
        work.loc[is_false, ["start", "end"]] = None


def _streams(calls: pd.DataFrame, *work: pd.DataFrame) -> "pd.Series[Any]":
    """Number the calls' streams as their work does, or else in the order of their first use."""
    handles = calls.pop("stream_handle")
    numbered = [rows[["call", "stream"]] for rows in work if "stream" in rows]
    pairs = pd.concat(numbered).dropna() if numbered else pd.DataFrame()
    if len(pairs):
        pairs["handle"] = looked_up(handles.set_axis(pd.Index(calls["call"])), pairs["call"])
        # A handle that was used again, for a later stream, has no one number.
        pairs = pairs[["handle", "stream"]].dropna().drop_duplicates()
        numbers = pairs.drop_duplicates("handle", keep=False).set_index("handle")["stream"]
    else:
        used = handles[calls["start"].sort_values().index].dropna().unique()
        used = used[used != 0]
        numbers = pd.Series(range(1, len(used) + 1), used, "Int64")
    return looked_up(numbers, handles).astype("Int64").mask((handles == 0).fillna(False), 0)


def _with_agents(copies: pd.DataFrame, gpus: pd.DataFrame) -> pd.DataFrame:
    for end, on_host in (("source", "host_to"), ("destination", "to_host")):
        ids = copies.pop(f"{end}_id")
        is_host = copies["direction"].astype("string").str.contains(on_host, na=False)
        copies[f"{end}_gpu"] = looked_up(gpus["gpu"], ids).mask(is_host)
        copies[f"{end}_agent"] = looked_up(gpus["agent"], ids).astype(object).mask(is_host, "host")
    return copies
