"""The tables of rocprof v1. Which of them a database has depends on the options of the run."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from rocproxy.formats.import_ import arguments
from rocproxy.formats.import_.arguments import by_text, number_in
from rocproxy.formats.import_.database import Database
from rocproxy.formats.import_.operations import note_stream_queues, split_operations
from rocproxy.formats.import_.reading import Reading

# `grd` and `wgr` are products of three sizes, and `lds` is rounded up, so those three are not read.
KERNEL_COLUMNS = {
    "Index": "number",
    "gpu-id": "agent_id",
    "queue-id": "queue",
    "pid": "pid",
    "tid": "tid",
    "scr": "scratch",
    "arch_vgpr": "vgprs",
    "accum_vgpr": "agprs",
    "wave_size": "wavefront",
    "DispatchNs": "time",
    "BeginNs": "start",
    "EndNs": "end",
}
_SPAN = {"pid": "pid", "start": "BeginNs", "end": "EndNs"}
_CALL = _SPAN | {"tid": "tid", "call": "Index"}
_HSA_COPY = "hsa_amd_memory_async_copy"
_HSA_COPY_SIZE = re.compile(r"\((?:[^,]*, ){4}([0-9]{1,18}),")


class Records(NamedTuple):
    """The frames of a `Profile`, for all processes of a file. Each has `pid`."""

    dispatches: pd.DataFrame
    copies: pd.DataFrame
    calls: pd.DataFrame
    markers: pd.DataFrame


def of_kernels(rows: pd.DataFrame, reading: Reading) -> Records:
    """Return the records of a table of kernels, which has `kernel` and some KERNEL_COLUMNS."""
    rows = rows.rename(columns=KERNEL_COLUMNS)
    if "pid" not in rows:
        rows["pid"] = 0
    if not {"start", "end"} <= set(rows):  # The run had neither --timestamp on nor --stats.
        reading.lacks |= {"gpu_times", "submit_times"}
        rows = rows.drop(columns=["start", "end"], errors="ignore").assign(time=rows["number"])
    copies = _no_rows(*_CALL, "direction", "source_id", "destination_id")
    return Records(rows, copies, _no_rows(*_CALL, "api"), _no_rows(*_CALL, "name"))


def of_database(database: Database, reading: Reading) -> Records:
    """Return a database's records. KERN comes from HSA's queues, and OPS from HIP's records."""
    calls = _table(database, "HIP", _CALL, {"api": "Name", "text": "args"})
    given = arguments.in_texts(calls.pop("text"), r" {}\((\w+)\)")
    labels = given.pop("stream").astype(object).fillna(given.pop("hStream").astype(object))
    calls = arguments.with_arguments(calls, given)
    calls["stream"] = _streams(calls, labels).fillna(calls.pop("stream_handle"))
    dispatches, copies = _operations(database, calls, reading)
    present = database.columns("KERN")
    numbers = {name: name for name in KERNEL_COLUMNS if name in present}
    if len(rows := _table(database, "KERN", numbers, {"kernel": "KernelName"})):
        rows["kernel"] = by_text(rows["kernel"], lambda name: name.strip('"'), "category")
        dispatches = of_kernels(rows, reading).dispatches
        calls = _with_submissions(calls, dispatches)
    elif len(dispatches):
        note_stream_queues(reading)
    if not len(copies):
        copies = _copies_of_hsa(database)
        # A copy between GPUs may go through the host, so its pieces have other directions.
        with_host = calls[calls["direction"].isin(["host_to_device", "device_to_host"])]
        copies["direction"] = _of_call_around(copies, with_host, "direction")
        calls = _with_submissions(calls, copies)
    markers = _table(database, "rocTX", _SPAN | {"tid": "__lane"}, {"name": "Name"})
    # A mark is given a length of 1 ns.
    markers["end"] = markers["end"].mask(markers["end"] == markers["start"] + 1, markers["start"])
    return Records(dispatches, copies, calls, markers)


def _with_submissions(calls: pd.DataFrame, work: pd.DataFrame) -> pd.DataFrame:
    """Give each row of work a call at its submission, by which the HIP call around it is found."""
    if not len(calls) or not {"tid", "time", "start"} <= set(work):
        return calls
    work["stream"] = _of_call_around(work, calls, "stream")
    first = int(calls["call"].max()) + 1
    work["call"] = pd.array(range(first, first + len(work)), "Int64")
    sent = work[["pid", "tid", "call"]].assign(start=work["time"], end=work["time"], api="hsa")
    return pd.concat([calls, sent.dropna()], ignore_index=True)


def _no_rows(*columns: str) -> pd.DataFrame:
    return pd.DataFrame(columns=list(columns), dtype="Int64")


def _table(
    database: Database,
    table: str,
    numbers: Mapping[str, str],
    texts: Mapping[str, str],
    where: str = "1",
) -> pd.DataFrame:
    """Return columns under new names. An absent table has no rows."""
    if table not in database.tables:
        return _no_rows(*numbers, *texts).astype(dict.fromkeys(texts, object))
    numbers, texts = ({ours: f't."{its}"' for ours, its in one.items()} for one in (numbers, texts))
    return database.select(f"{database.name(table)} t WHERE {where}", numbers, texts)


def _streams(calls: pd.DataFrame, labels: "pd.Series[Any]") -> "pd.Series[Any]":
    """Return each call's stream. rocprof's own numbers may give the null stream any number."""
    streams = pd.Series(None, calls.index, "Int64")
    creates = calls["api"].astype("string").str.contains("StreamCreate", na=False)
    for _, own in labels.dropna().groupby(calls["pid"]):
        created = list(own[creates[own.index]].unique())
        others = set(own).difference(created)
        numbers = {label: number for number, label in enumerate(created, 1)}
        if "0" in others or len(others) == 1:
            numbers[min(others)] = 0
        streams[own.index] = by_text(own, numbers.get, "Int64")
    return streams


def _operations(
    database: Database, calls: pd.DataFrame, reading: Reading
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the dispatches and copies that HIP reported, each with the id of its call."""
    numbers = _SPAN | {"call": "Index", "agent_id": "dev-id", "queue": "queue-id"}
    tables = ["OPS", *(["COPY"] if "dev-id" in database.columns("COPY") else [])]
    found = [_table(database, table, numbers, {"name": "Name"}) for table in tables]
    # A launch's type is replaced by its kernel's name.
    found[0]["type"] = by_text(found[0]["name"], _type_in_ops, object)
    for rows in found[1:]:
        rows["type"] = rows["name"]
    operations = pd.concat(found, ignore_index=True)
    dispatches, copies = [], []
    for pid in operations["pid"].dropna().unique() if len(operations) else [0]:
        own = operations[operations["pid"].isin([pid])]
        work = split_operations(own, calls[calls["pid"].isin([pid])], reading)
        dispatches.append(work[0])
        copies.append(work[1].assign(pid=pid))
    return pd.concat(dispatches), pd.concat(copies)


def _type_in_ops(name: str) -> str:
    return "Marker" if name.strip('"') in ("<barrier packet>", "Marker") else "KernelExecution"


def _copies_of_hsa(database: Database) -> pd.DataFrame:
    """Return the copies that HSA reported, with the time, thread and size of each one's call."""
    copies = _table(database, "COPY", _SPAN | {"index": "Index"}, {}, "t.Name = 'async-copy'")
    numbers = {"pid": "pid", "time": "BeginNs", "tid": "tid", "index": "Index"}
    sent = _table(database, "HSA", numbers, {"text": "args"}, f"t.Name = '{_HSA_COPY}'")
    sent["bytes"] = by_text(sent.pop("text"), _size_of_hsa_copy, "Int64")
    if not copies["index"].isin(sent["index"]).all():
        # Early versions count a process's copies from 0, and later ones give the call's index.
        sent = sent.sort_values("time")
        sent["index"] = sent.groupby("pid").cumcount()
    copies = copies.merge(sent.drop_duplicates(["pid", "index"]), how="left", on=["pid", "index"])
    return copies.drop(columns="index").assign(source_id=None, destination_id=None)


def _of_call_around(work: pd.DataFrame, calls: pd.DataFrame, column: str) -> "pd.Series[Any]":
    """Return a column of the call during which each row of work was sent."""
    keys = dict.fromkeys(["pid", "tid", "start"], "int64")
    sent = work[["pid", "tid"]].assign(start=work["time"]).dropna().astype(keys)
    around = calls[[*keys, "end", column]].dropna().astype(keys)
    sent, around = sent.sort_values("start"), around.sort_values("start")
    found = pd.merge_asof(sent, around, on="start", by=["pid", "tid"]).set_axis(sent.index)
    return found[column].where(found["start"] <= found["end"]).reindex(work.index)


def _size_of_hsa_copy(text: str) -> int | None:
    return number_in(found[1]) if (found := _HSA_COPY_SIZE.match(text)) else None
