"""Imports rocprofv3's JSON, in which each process has an entry with lists of records."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rocproxy.errors import SourceError
from rocproxy.formats.import_ import arguments
from rocproxy.formats.import_.arguments import by_text, direction_in
from rocproxy.formats.import_.json_stream import json_values
from rocproxy.formats.import_.profiles import Profile, frame_of, gpus_of, looked_up, processes_of
from rocproxy.formats.import_.reading import ImportedProcess, Reading
from rocproxy.formats.import_.recognising import Sample
from rocproxy.formats.rocprofv3.json_lists import LISTS, RecordList
from rocproxy.formats.rocprofv3.sdk_records import KERNEL_RESOURCES, markers_among
from rocproxy.trace.imported import LACKS
from rocproxy.trace.tables.packets import SHAPE

_TOOL = "rocprofiler-sdk-tool"
_ENTRY = f"{_TOOL}.item"
_PID, _OWN_REPORT = f"{_ENTRY}.metadata.pid", f"{_ENTRY}.metadata.rocproxy"
_GPU = 2  # an agent's type


def recognise(sample: Sample) -> bool:
    """Say whether a file is rocprofv3's JSON."""
    start = sample.head.removeprefix(b"\xef\xbb\xbf").lstrip()
    return start.startswith(b"{") and f'"{_TOOL}"'.encode() in start


def read(paths: Sequence[Path], reading: Reading) -> list[ImportedProcess]:
    """Return the processes of all files."""
    reading.expected = sum(path.stat().st_size for path in paths)
    problems: dict[str, None] = {}  # Each process of an export repeats those of its trace.
    profiles = [profile for path in paths for profile in _profiles(path, problems, reading)]
    for problem in problems:
        reading.flaw("incomplete_export", 1, problem)
    return processes_of(profiles, reading)


def _profiles(path: Path, problems: dict[str, None], reading: Reading) -> Iterator[Profile]:
    places = {f"{_ENTRY}.{place}.item": name for name, (place, _) in LISTS.items()}
    lists = {name: RecordList(path, name) for name in LISTS}
    about: dict[str, Any] = {}
    with reading.open_binary(path) as file:
        for place, value in json_values(file, path, {_ENTRY, _PID, _OWN_REPORT, *places}):
            if name := places.get(place):
                lists[name].append(value)
            elif place != _ENTRY:
                about[place] = value
            else:
                profile = _profile(path, about.pop(_PID, None), lists)
                if isinstance(report := about.pop(_OWN_REPORT, None), dict):
                    _restore(profile, report, problems, reading)
                yield profile
    reading.files.append(path)


def _profile(path: Path, pid: object, lists: dict[str, RecordList]) -> Profile:
    if pid is not None and not (isinstance(pid, int) and 0 <= pid < 1 << 31):
        raise SourceError(f"{path} has a `metadata.pid` that is no process id.")
    names = _operations(lists["kinds"].take())
    agents, symbols, messages, dispatches, copies, marks = (
        frame_of(lists[name].take())
        for name in ("agents", "symbols", "messages", "dispatches", "copies", "markers")
    )
    symbols = symbols.set_index("kernel_id")
    spelled = symbols["symbol"].astype(object).replace("", None)
    spelled = spelled.fillna(symbols["name"].astype(object).replace("", None)).astype("category")
    dispatches["kernel"] = looked_up(spelled, dispatches["kernel_id"])
    copies["direction"] = by_text(_named(copies, names)["api"], direction_in, object)
    marks["name"] = looked_up(messages.set_index("call")["name"], marks["call"])
    hip = lists["hip"].take()
    calls = _named(frame_of(hip.drop_columns("arguments")), names)
    calls = arguments.with_arguments(calls, _arguments(hip["arguments"]))
    beneath = _named(frame_of(lists["hsa"].take()), names)
    beneath = beneath[
        beneath["call"].isin(dispatches["call"]) | beneath["call"].isin(copies["call"])
    ]
    return Profile(
        path,
        pid or None,
        gpus_of(agents[agents["type"].isin([_GPU])]),
        dispatches,
        copies.drop(columns=["kind", "operation"]),
        pd.concat([calls, beneath]).drop(columns=["category", "kind", "operation"]),
        markers_among(_named(marks, names)),
        symbols[list(KERNEL_RESOURCES)],
    )


def _operations(kinds: pa.Table) -> pd.DataFrame:
    """A record's `kind` is a position in the list of kinds, and `operation` one in that entry."""
    rows = [
        (kind, operation, entry["name"], function)
        for kind, entry in enumerate(kinds.to_pylist())
        for operation, function in enumerate(entry["operations"] or ())
    ]
    types = {"kind": "Int32", "operation": "Int32", "category": "category", "api": "category"}
    return pd.DataFrame(rows, columns=list(types)).astype(types)


def _named(records: pd.DataFrame, names: pd.DataFrame) -> pd.DataFrame:
    return records.merge(names, how="left", on=["kind", "operation"])


def _arguments(lists: pa.ChunkedArray) -> pd.DataFrame:
    given = pa.table({"all": pc.list_flatten(lists)}).flatten().rename_columns(["name", "value"])
    rows = frame_of(given).set_axis(pc.list_parent_indices(lists).to_numpy())
    return arguments.in_rows(rows)


def _restore(
    profile: Profile, report: dict[str, Any], problems: dict[str, None], reading: Reading
) -> None:
    """Keep rocproxy's own export simulated, untimed or incomplete. It writes 0 for a null."""
    notes, lacks = (
        list(map(str, one)) if isinstance(one := report.get(key), list) else []
        for key in ("notes", "lacks")
    )
    reading.simulated |= bool(report.get("simulated"))
    reading.lacks |= LACKS.keys() & lacks
    for label, _, text in (note.partition(": ") for note in notes):
        if label == "Incomplete":
            problems[text] = None
    if not report.get("timed", True):
        reading.lacks.add("gpu_times")
    elif not len(profile.calls):
        reading.lacks.add("submit_times")
    zero_is_null = ["tid", *SHAPE, *reading.lacks & {"lds", "scratch"}]
    if "copy_sizes" in lacks:
        zero_is_null.append("bytes")
    for work in (profile.dispatches, profile.copies):
        for name in work.columns.intersection(zero_is_null):
            work[name] = work[name].replace(0, None)
        has_stream = work["call"].isin(profile.calls["call"]) & ("streams" not in lacks)
        work["stream"] = work["stream"].where(has_stream | (work["stream"] != 0))
        # Work with no GPU time starts and ends at its submission.
        is_untimed = (work["start"] == work["end"]).fillna(False)
        work["time"] = work["start"].where(is_untimed)
        work.loc[is_untimed, ["start", "end"]] = None
    profile.kernels = profile.kernels.where((profile.kernels != 0).any(axis="columns"), axis=0)
