"""Imports rpd databases: the GPU's operations, the host's calls, and which call sent which."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from rocproxy.errors import SourceError
from rocproxy.formats.import_ import arguments
from rocproxy.formats.import_.arguments import number_in
from rocproxy.formats.import_.database import Database, has_table, open_database
from rocproxy.formats.import_.operations import split_operations
from rocproxy.formats.import_.profiles import Profile, looked_up, processes_of, unlisted_gpus
from rocproxy.formats.import_.reading import ImportedProcess, Reading, excerpt
from rocproxy.formats.import_.recognising import Sample
from rocproxy.formats.rpd.launches import add_sizes, details

_VERSIONS = ("1", "2", "3")
_SESSION_IDS = 1 << 32  # Each process that writes to a file takes a block of so many ids.
_MARKER = "UserMarker"
_NO_PID = 0


def recognise(sample: Sample) -> bool:
    """Say whether a file is an rpd database."""
    return has_table(sample, "rocpd_op", telltale=b"rocpd_op")


def read(paths: Sequence[Path], reading: Reading) -> list[ImportedProcess]:
    """Return the processes of all databases."""
    reading.expected = sum(path.stat().st_size for path in paths)
    profiles: list[Profile] = []
    for path in paths:
        with open_database(path, reading) as database:
            profiles += _profiles(database, reading)
    return processes_of(profiles, reading)


def _profiles(database: Database, reading: Reading) -> Iterator[Profile]:
    tags = database.tags("rocpd_metadata")
    versions = tags.get("schema_version", set())  # rocm-trace-lite names none.
    if unknown := sorted(versions.difference(_VERSIONS)):
        raise SourceError(
            f"{database.path} has rpd schema version {excerpt(unknown[0])}, and this rocproxy "
            f"reads up to version {_VERSIONS[-1]}."
        )
    strings = _strings(database, "rocpd_string")
    calls, operations = _calls(database, strings), _operations(database, strings)
    operations["pid"] = _owners(operations, calls, tags.get("pid", set()))
    add_sizes(database, operations, calls, reading)
    on_gpu = operations[operations["type"] != _MARKER]
    # Early versions of the tracer wrote the driver's node id.
    gpus = unlisted_gpus(on_gpu["agent_id"].dropna().unique(), not versions & {"1", "2"}, reading)
    if "gpu_stride" in tags and (stride := number_in(min(tags["gpu_stride"]))):
        gpus["gpu"] %= stride  # A file of several hosts adds a multiple of it for each.
    for pid in sorted({*operations["pid"].unique(), *calls["pid"].unique()}):
        own, made = operations[operations["pid"] == pid], calls[calls["pid"] == pid]
        is_range, is_marker = own["type"] == _MARKER, made["api"] == _MARKER
        # rocm-trace-lite stores ranges among the operations, without their threads.
        markers = pd.concat([made[is_marker], own[is_range]])[["name", "tid", "start", "end"]]
        made = made[~is_marker].drop(columns=["name", "pid"])
        dispatches, copies = split_operations(own[~is_range].drop(columns="pid"), made, reading)
        yield Profile(database.path, int(pid) or None, gpus, dispatches, copies, made, markers)


def _strings(database: Database, table: str) -> "pd.Series[Any]":
    rows = database.select(database.name(table), {"id": "id"}, {"text": "string"})
    return rows.set_index("id")["text"]


def _calls(database: Database, strings: "pd.Series[Any]") -> pd.DataFrame:
    """Return the calls and the markers. A marker's message is its `name`."""
    numbers = {name: f"t.{name}" for name in ("tid", "start", "end")}
    numbers |= {"call": "t.id", "pid": f"coalesce(t.pid, {_NO_PID})"}
    numbers |= {"api": "t.apiName_id", "name": "t.args_id"}
    calls = database.select(f"{database.name('rocpd_api')} t", numbers)
    texts = _strings(database, "rocpd_ustring") if "rocpd_ustring" in database.tables else strings
    calls["api"] = looked_up(strings, calls["api"]).cat.remove_unused_categories()
    calls["name"] = looked_up(texts, calls["name"]).cat.remove_unused_categories()
    given = arguments.in_texts(calls["name"], r"\b{}=(\w+)").astype(object)
    of_copies = ["stream", "size", "width", "height", "kind"]
    for table, names in (("rocpd_kernelapi", ["stream"]), ("rocpd_copyapi", of_copies)):
        rows = details(database, table, [], names)
        for name in rows:
            values = looked_up(rows[name], calls["call"]).astype(object)
            given[name] = values.where(values.notna(), given[name])
    return arguments.with_arguments(calls, given)


def _operations(database: Database, strings: "pd.Series[Any]") -> pd.DataFrame:
    numbers = {"id": "t.id", "agent_id": "t.gpuId", "queue": "t.queueId", "start": "t.start"}
    numbers |= {"end": "t.end", "name": "t.description_id", "type": "t.opType_id"}
    has_launches = "completionSignal" in database.columns("rocpd_op")
    texts = {"launch": "t.completionSignal" if has_launches else "NULL"}
    rows = database.select(f"{database.name('rocpd_op')} t", numbers, texts)
    for name in ("name", "type"):
        rows[name] = looked_up(strings, rows[name]).cat.remove_unused_categories()
    links = database.select(database.name("rocpd_api_ops"), {"call": "api_id", "id": "op_id"})
    rows["call"] = looked_up(links.set_index("id")["call"], rows["id"])
    return rows


def _owners(operations: pd.DataFrame, calls: pd.DataFrame, named: set[str]) -> "pd.Series[Any]":
    """Return each operation's pid: that of its call, or else that of its block of ids."""
    by_call = looked_up(calls.set_index("call")["pid"], operations["call"])
    sessions = calls[["pid"]].assign(session=calls["call"] // _SESSION_IDS).drop_duplicates()
    sessions = sessions.drop_duplicates("session", keep=False)
    by_session = looked_up(sessions.set_index("session")["pid"], operations["id"] // _SESSION_IDS)
    if len(named) > 1:  # rocm-trace-lite has merged processes, and does not say whose a row is.
        return by_call.fillna(_NO_PID)
    return by_call.fillna(by_session).fillna(number_in(min(named, default="")) or _NO_PID)
