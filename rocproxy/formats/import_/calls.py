"""Makes the table `calls` from a source's calls, and ties packets and copies to them."""

from typing import Any

import numpy as np
import pandas as pd

from rocproxy.formats.import_.hip_functions import HipFunction, hip_function
from rocproxy.formats.import_.reading import ImportedProcess

_NUMBERS = ("end", "tid", "stream", "bytes", "stack")
_TEXTS = ("direction", "host_memory")
_CAPTURABLE = ("launch", "graph_launch", "copy", "fill", "record", "wait", "callback")
_TRANSFERS = ("copy", "fill")


def link_calls(process: ImportedProcess) -> None:
    """Number a process's calls, and let each share what it knows with the work that it sent."""
    given = process.calls
    if not len(given):
        process.packets = process.packets.drop(columns="call", errors="ignore")
        process.copies = process.copies.drop(columns="call", errors="ignore")
        return
    given = given.sort_values("start", kind="stable", ignore_index=True)
    given = given.assign(
        row=given.index,
        **{name: column_of(given, name, "Int64") for name in ("call", *_NUMBERS)},
        **{name: column_of(given, name, object) for name in _TEXTS},
    )
    calls = _folded_polls(_described(given))
    calls["number"] = np.arange(1, len(calls) + 1)
    given["owner"] = _owners(given, calls, [process.packets, process.copies])
    process.packets = _tied(process.packets, given, calls)
    process.copies = _tied(process.copies, given, calls)
    process.calls = given = pd.DataFrame()  # frees memory for the next steps
    calls = calls.drop(columns=["call", "row"]).rename(columns={"number": "call"})
    calls = calls.set_index("call", drop=False).rename_axis(None)
    sent = [rows for rows in (process.packets, process.copies) if len(rows)]
    if sent:
        _learn_from_work(calls, sent)
    if "captured" not in calls:
        calls["captured"] = _captured(calls, sent)
    if "blocking" not in calls:
        calls["blocking"] = _blocking(calls)
    process.calls = calls.drop(columns="waits").reset_index(drop=True)


def column_of(rows: pd.DataFrame, name: str, dtype: Any) -> "pd.Series[Any]":
    """Return a column as a type that can be null. An absent one is null in every row."""
    values = rows[name] if name in rows else pd.Series(None, rows.index, dtype)
    return values.astype(dtype)


def _described(given: pd.DataFrame) -> pd.DataFrame:
    """Return the calls that a recorded trace would have, with what their names tell."""
    names = given["api"].astype("category")
    known = {at: one for at, name in enumerate(names.cat.categories) if (one := hip_function(name))}
    functions = pd.DataFrame(known.values(), list(known), HipFunction._fields)
    functions = functions.astype({"api": "category", "kind": "category", "waits": bool})
    calls = given[names.cat.codes.isin(known)]
    own = functions.loc[names.cat.codes[calls.index]].set_axis(calls.index)
    direction = calls["direction"].where(calls["direction"].notna(), own["direction"])
    calls = calls.assign(api=own["api"], kind=own["kind"], waits=own["waits"], direction=direction)
    return calls.reset_index(drop=True)


def _folded_polls(calls: pd.DataFrame) -> pd.DataFrame:
    """Make one row of each thread's run of polls, with the end and the result of the last."""
    is_poll = calls["kind"] == "poll"
    if "polls" in calls or not is_poll.any():
        return calls
    threads = calls["tid"].fillna(0)
    runs = calls[is_poll].groupby([threads, (~is_poll).groupby(threads).cumsum()])
    first = runs.cumcount().reindex(calls.index, fill_value=0) == 0
    changed = {"polls": runs["start"].transform("size").astype("Int64")}
    for name in calls.columns.intersection(["end", "result"]):
        changed[name] = runs[name].transform("last")
    for name in calls.columns.intersection(["stream", "handle"]):
        changed[name] = calls[name][is_poll].where(runs[name].transform("nunique") == 1)
    folded = calls.assign(polls=changed.pop("polls"))
    for name, values in changed.items():
        folded.loc[is_poll, name] = values
    return folded[first].reset_index(drop=True)


def _owners(given: pd.DataFrame, calls: pd.DataFrame, sent: list[pd.DataFrame]) -> "pd.Series[Any]":
    """Return the number in `calls` of each given call, or else of the call that it lies inside.

    Where HSA is traced too, work has the id of the HSA function that HIP called for it.
    """
    owners = calls["number"].astype("Int64").set_axis(calls["row"]).reindex(given.index)
    ids = pd.concat([column_of(rows, "call", "Int64") for rows in sent]).dropna()
    inner = given.loc[owners.isna() & given["call"].isin(ids), ["tid", "start", "row"]].dropna()
    outer = calls.loc[calls["kind"] != "poll", ["tid", "start", "end", "number"]]
    if len(inner):
        outer = outer.dropna().astype("int64").astype({"end": "Int64", "number": "Int64"})
        found = pd.merge_asof(inner.astype("int64"), outer, on="start", by="tid")
        found = found[found["start"] <= found["end"]]
        owners.loc[found["row"].to_numpy()] = found["number"].array
    return owners


def _by_id(known: "pd.Series[Any]", ids: "pd.Series[Any]") -> Any:
    """Return each id's position in `known`, or -1. An id that several calls have names none."""
    usable = np.flatnonzero(known.notna() & ~known.duplicated(keep=False))
    return np.append(usable, -1)[pd.Index(known.array[usable]).get_indexer(pd.Index(ids))]


def _tied(rows: pd.DataFrame, given: pd.DataFrame, calls: pd.DataFrame) -> pd.DataFrame:
    """Give packets or copies their call, and from it what they do not say themselves."""
    if "call" not in rows:
        return rows
    # Any function tells when and where the work was sent, even one that is no row of `calls`.
    senders = _by_id(given["call"], rows["call"].astype("Int64"))

    def of_sender(name: str) -> "pd.Series[Any]":
        cells = given[name].astype("Int64").array.take(senders, allow_fill=True)
        return pd.Series(cells, rows.index, copy=False)

    rows = rows.assign(call=of_sender("owner"))
    for own, its in {"time": "start", "tid": "tid", "stream": "stream", "stack": "stack"}.items():
        if own not in rows or rows[own].hasnans:
            rows[own] = column_of(rows, own, "Int64").fillna(of_sender(its))
    positions = rows["call"].to_numpy(np.int64, na_value=0) - 1
    return rows.assign(api=calls["api"].array.take(positions, allow_fill=True))


def _learn_from_work(calls: pd.DataFrame, sent: list[pd.DataFrame]) -> None:
    """Give calls the stream, the direction and the size on which their packets and copies agree."""
    types = {"call": "Int64", "stream": "Int64", "bytes": "Int64", "direction": "category"}
    work = pd.concat(
        [
            pd.DataFrame({name: column_of(rows, name, types[name]) for name in types})
            for rows in sent
        ]
    )
    work = work.astype(types)
    kinds = calls["kind"]
    for name, wanted in (("stream", kinds.isin(_CAPTURABLE)), ("direction", kinds == "copy")):
        by_call = work[["call", name]].dropna().groupby("call")[name]
        distinct = by_call.nunique() == 1 if name == "direction" else by_call.min() == by_call.max()
        agreed = by_call.first()[distinct].astype(calls[name].dtype)
        missing = wanted & calls[name].isna()
        calls[name] = calls[name].mask(missing, agreed.reindex(calls.index))
    missing = kinds.isin(_TRANSFERS) & calls["bytes"].isna()
    by_call = work[work["call"].isin(calls["call"][missing])].groupby("call")["bytes"]
    sizes = by_call.sum()[by_call.count() == by_call.size()]
    calls["bytes"] = calls["bytes"].mask(missing, sizes.reindex(calls.index))


def _captured(calls: pd.DataFrame, sent: list[pd.DataFrame]) -> "pd.Series[bool]":
    """A call only added a node if its thread was capturing a graph, and it sent nothing."""
    edges = calls["api"][calls["kind"] == "capture"].astype(str).str.contains("Begin")
    state = edges.astype(float).reindex(calls.index).groupby(calls["tid"].fillna(0)).ffill()
    captured = (state == 1) & calls["kind"].isin(_CAPTURABLE)
    for rows in sent:
        captured &= ~calls["call"].isin(column_of(rows, "call", "Int64").dropna())
    return captured


def _blocking(calls: pd.DataFrame) -> "pd.Series[Any]":
    """Say whether the host waited. It is null where that depends on memory that is not known."""
    waits, memory = calls["waits"], calls["host_memory"]
    is_copy, is_fill = calls["kind"] == "copy", calls["kind"] == "fill"
    on_device = calls["direction"] == "device_to_device"
    blocking = (waits | (is_copy & (memory == "pageable"))).astype("boolean")
    blocking |= is_copy & (calls["direction"] == "host_to_host")
    if "handle" in calls and "result" in calls:  # HIP does not wait if it has nothing to free.
        is_void = calls["handle"].isna() | (calls["result"] != 0).fillna(False)
        blocking &= ~((calls["kind"] == "free") & is_void)
    unsure = (is_copy & (waits == on_device)) | (is_fill & waits)
    return blocking.mask(unsure & memory.isna()).mask(calls["captured"], False)
