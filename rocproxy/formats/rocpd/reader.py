"""Imports rocpd databases. Each run's tables end in its own suffix, and a file may hold several."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from rocproxy.errors import SourceError
from rocproxy.formats.import_ import arguments
from rocproxy.formats.import_.arguments import by_text, direction_in
from rocproxy.formats.import_.database import Database, has_table, open_database
from rocproxy.formats.import_.profiles import Profile, gpus_of, looked_up, processes_of
from rocproxy.formats.import_.reading import ImportedProcess, Reading, excerpt
from rocproxy.formats.import_.recognising import Sample
from rocproxy.formats.rocprofv3.sdk_records import KERNEL_RESOURCES, markers_among
from rocproxy.trace.ranks import rank_and_size
from rocproxy.trace.tables.packets import SHAPE

_VERSION = "3"
_PROCESSES = "rocpd_info_process"
_OF_WORK = {"process": "t.pid", "thread": "t.tid", "start": "t.start", "end": "t.end"}
_OF_DISPATCHES = {
    **{name: f"t.{name}" for name in ("agent_id", "kernel_id")},
    **{name: f"t.{name.replace('_', '_size_')}" for name in SHAPE},
    "number": "t.dispatch_id",
    "queue": "t.queue_id",
    "stream": "t.stream_id",
    "lds": "t.group_segment_size",
    "scratch": "t.private_segment_size",
}
_OF_COPIES = {
    "name_id": "t.name_id",
    "bytes": "t.size",
    "stream": "t.stream_id",
    "source_id": "t.src_agent_id",
    "destination_id": "t.dst_agent_id",
}
_OF_EVENTS = {"event": "t.event_id", "category_id": "e.category_id"}


def recognise(sample: Sample) -> bool:
    """Say whether a file is a rocpd database. An rpd database has the same prefix."""
    tables = ("rocpd_info_", "rocpd_event", "rocpd_kernel_dispatch", "rocpd_metadata")
    is_rpd = has_table(sample, "rocpd_op", telltale=b"rocpd_op")
    return not is_rpd and has_table(sample, *tables, telltale=b"rocpd_")


def read(paths: Sequence[Path], reading: Reading) -> list[ImportedProcess]:
    """Return the processes of all databases. A run that several of them hold counts once."""
    reading.expected = sum(path.stat().st_size for path in paths)
    profiles: list[Profile] = []
    seen: set[tuple[object, ...]] = set()
    for path in paths:
        with open_database(path, reading) as database:
            _check_version(database)
            for run in _runs(database):
                if (identity := run.identity()) in seen:
                    reading.notes.append(f"{path} repeats a process, which counts once.")
                else:
                    seen.add(identity)
                    profiles += run.profiles()
    return processes_of(profiles, reading)


def _check_version(database: Database) -> None:
    tags = [database.tags(name) for name in database.tables if name.startswith("rocpd_metadata")]
    versions = {version for own in tags for version in own.get("schema_version", ())}
    if not versions:
        raise SourceError(
            f"{database.path} is a rocpd database that names no schema version, so rocprofv3 may "
            "not have finished writing it."
        )
    if unknown := sorted(one for one in versions if one.partition(".")[0] != _VERSION):
        raise SourceError(
            f"{database.path} has rocpd schema version {excerpt(unknown[0])}, and this rocproxy "
            f"reads version {_VERSION}. Turn it into CSV with `rocpd convert -i FILE -f csv -d "
            "DIR`, and import DIR."
        )


def _runs(database: Database) -> Iterator["_Run"]:
    tables = [name for name in database.tables if name.startswith(_PROCESSES)]
    for table in tables or [_PROCESSES]:
        guids = database.select(database.name(table), {}, {"guid": "guid"})["guid"].unique()
        for guid in guids:
            yield _Run(database, table.removeprefix(_PROCESSES), guid)


class _Run:
    """The rows that share a suffix and a guid. An id means something only among them."""

    def __init__(self, database: Database, suffix: str, guid: str) -> None:
        self._database, self._suffix, self._guid = database, suffix, guid
        self._processes = self._listed(
            "info_process", {"pid": "t.pid", "node": "t.nid"}, {"variables": "t.environment"}
        )

    def identity(self) -> tuple[object, ...]:
        """Return what is equal in a merged database and in the one that the run came from."""
        [span] = self._select(
            "kernel_dispatch", {"rows": "count(*)", "start": "min(t.start)"}
        ).to_dict("records")
        return self._guid, *self._processes["pid"], *span.values()

    def profiles(self) -> Iterator[Profile]:
        """Yield each process. Unlike AMD's views, this keeps a row that refers to a missing one."""
        strings = self._listed("string", {}, {"text": "t.string"})["text"]
        threads = self._listed("info_thread", {"tid": "t.tid"})["tid"]
        resources = {ours: f"t.{theirs}" for ours, theirs in KERNEL_RESOURCES.items()}
        symbol = "coalesce(nullif(t.kernel_name, ''), nullif(t.display_name, ''))"
        kernels = self._listed("info_kernel_symbol", resources, {"kernel": symbol})
        dispatches = self._with_events("kernel_dispatch", _OF_WORK | _OF_DISPATCHES)
        dispatches["kernel"] = looked_up(kernels.pop("kernel"), dispatches["kernel_id"])
        copies = self._with_events("memory_copy", _OF_WORK | _OF_COPIES)
        copies["direction"] = by_text(_texts(strings, copies["name_id"]), direction_in, object)
        regions = self._regions(strings)
        for rows in (dispatches, copies, regions):
            rows["tid"] = looked_up(threads, rows.pop("thread"))
        markers = markers_among(regions)
        calls = regions[regions["category"].astype("string").str.match("HIP_|HSA_", na=False)]
        calls = self._with_arguments(calls.drop(columns=["category", "name"]))
        tables = [
            dict(list(rows.groupby(rows.pop("process").fillna(-1))))
            for rows in (dispatches, copies, calls, markers)
        ]
        agents = self._agents()
        known = self._processes.to_dict("index")
        for number in sorted({number for table in tables for number in table}):
            process = known.get(number, {})
            own = [
                table.get(number, rows[:0])
                for table, rows in zip(tables, (dispatches, copies, calls, markers), strict=True)
            ]
            gpus = gpus_of(_agents_of(agents, number, process.get("node")))
            variables = _object_in(process.get("variables"))
            rank, _ = rank_and_size({name: str(value) for name, value in variables.items()})
            yield Profile(self._database.path, process.get("pid"), gpus, *own, kernels, rank)  # type: ignore[arg-type, call-arg]

    def _agents(self) -> pd.DataFrame:
        numbers = {"id": "t.id", "process": "t.pid", "host": "t.nid"}
        numbers |= {"node": "t.absolute_index", "position": "t.type_index"}
        return self._select("info_agent", numbers, {"agent": "t.name"}, where="t.type = 'GPU'")

    def _regions(self, strings: "pd.Series[Any]") -> pd.DataFrame:
        """Return the calls and the markers. Those of no length are stored apart, as samples."""
        message = {"message": "nullif(e.extdata, '{}')"}
        parts = [
            self._with_events("region", _OF_WORK | _OF_EVENTS | {"name": "t.name_id"}, message)
        ]
        if f"rocpd_sample{self._suffix}" in self._database.tables:
            instant = {"track": "t.track_id", "start": "t.timestamp", "end": "t.timestamp"}
            samples = self._with_events("sample", instant | _OF_EVENTS, message)
            tracks = self._listed(
                "track", {"process": "t.pid", "thread": "t.tid", "name": "t.name_id"}
            )
            parts.append(samples.join(tracks, on="track").drop(columns="track"))
        for rows in parts:
            labels = by_text(rows.pop("message"), _message_in, object)
            rows["api"] = _texts(strings, rows["name"])
            rows["name"] = labels
        regions = pd.concat(parts, ignore_index=True)
        return regions.assign(category=_texts(strings, regions.pop("category_id")))

    def _with_arguments(self, calls: pd.DataFrame) -> pd.DataFrame:
        events = calls.pop("event")
        if f"rocpd_arg{self._suffix}" not in self._database.tables:
            return arguments.with_arguments(calls, pd.DataFrame())
        wanted = ", ".join(f"'{name}'" for name in arguments.ARGUMENTS)
        texts = {"name": "t.name", "value": "t.value"}
        rows = self._select("arg", {"event": "t.event_id"}, texts, where=f"t.name IN ({wanted})")
        by_event = arguments.in_rows(rows.dropna().set_index("event"))
        return arguments.with_arguments(calls, by_event.reindex(events).set_axis(calls.index))

    def _listed(
        self, table: str, numbers: Mapping[str, str], texts: Mapping[str, str] | None = None
    ) -> pd.DataFrame:
        rows = self._select(table, {"id": "t.id", **numbers}, texts)
        return rows.dropna(subset="id").drop_duplicates("id").set_index("id")

    def _with_events(
        self, table: str, numbers: Mapping[str, str], texts: Mapping[str, str] | None = None
    ) -> pd.DataFrame:
        """An event's `stack_id` is the correlation id, which work shares with its call."""
        join = f"LEFT JOIN {self._name('event')} e ON e.id = t.event_id AND e.guid = t.guid"
        return self._select(table, {**numbers, "call": "nullif(e.stack_id, 0)"}, texts, join=join)

    def _select(
        self,
        table: str,
        numbers: Mapping[str, str],
        texts: Mapping[str, str] | None = None,
        *,
        join: str = "",
        where: str = "1",
    ) -> pd.DataFrame:
        source = f"{self._name(table)} t {join} WHERE t.guid = ? AND {where}"
        return self._database.select(source, numbers, texts, [self._guid])

    def _name(self, table: str) -> str:
        return self._database.name(f"rocpd_{table}{self._suffix}")


def _agents_of(agents: pd.DataFrame, process: object, host: int | None) -> pd.DataFrame:
    """Each process lists its host's GPUs, unless the processes of a run share one list."""
    own = agents[agents["process"].isin([process])]
    return own if len(own) or host is None else agents[agents["host"].isin([host])]


def _texts(strings: "pd.Series[Any]", ids: "pd.Series[Any]") -> "pd.Series[Any]":
    return looked_up(strings, ids).cat.remove_unused_categories()


def _message_in(text: str) -> str | None:
    message = _object_in(text).get("message")
    # JSON can spell half a surrogate pair, which is no text.
    return message.encode(errors="backslashreplace").decode() if isinstance(message, str) else None


def _object_in(text: object) -> dict[str, Any]:
    try:
        found = json.loads(text, strict=False) if isinstance(text, str) else None
    except (ValueError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}
