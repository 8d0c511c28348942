"""Writes imported processes as a trace."""

import re
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from rocproxy.errors import SourceError
from rocproxy.formats.import_.completing import complete
from rocproxy.formats.import_.reading import ImportedProcess, Reading
from rocproxy.trace.compute import arrays
from rocproxy.trace.files import parts, store
from rocproxy.trace.imported import ALWAYS_LACKING, Origin
from rocproxy.trace.names import comparable, demangle, origin_of, transfer_of
from rocproxy.trace.tables import TABLES
from rocproxy.trace.tables.schema import TEXT, loosened

_PART_ROWS = 4 * parts.FULL_PART_ROWS
_DESCRIPTOR_SUFFIX = re.compile(r"(\.kd| \(\.kd\)| \[clone \.kd\])$")
_NO_LOSS = ("lost", "paused", "before_delay", "after_duration", "dropped", "missing", "surplus")
_UNKNOWN_WITHOUT = {"start": "gpu_times", "end": "gpu_times", "call": "calls"}
_NULLS_MEAN = {
    "depth": ("packets", "depth"),
    "copy_sizes": ("copies", "bytes"),
    "copy_directions": ("copies", "direction"),
}


def write(
    output: Path,
    manifest: store.Manifest,
    source: str,
    processes: Sequence[ImportedProcess],
    reading: Reading,
) -> None:
    """Write a trace, in place of the one in `output` if there is one."""
    complete(processes, reading)
    lacks = reading.lacks | ALWAYS_LACKING
    names = {name for process in processes for name in process.kernels["kernel"].unique()}
    # A plain name may be a symbol or a shortened C++ name. It is a symbol if others are mangled.
    if any("(" in name for name in names) or not any(name.startswith("_Z") for name in names):
        lacks.add("symbols")
    frames = [_frames(number, process, lacks) for number, process in enumerate(processes)]
    for lack, (table, column) in _NULLS_MEAN.items():
        if _has_nulls([own[table] for own in frames], column):
            lacks.add(lack)
    origin = Origin(
        source,
        [str(path.absolute()) for path in reading.files],
        sorted(lacks),
        list(dict.fromkeys(reading.notes)),
        reading.flaws(),
    )
    targets = processes[0].gpu_names or ["GPU"]
    launch = store.Launch(
        command=manifest.command,
        spool="",
        host="",
        features={"timing": "gpu_times" not in lacks, "shmem": False},
        simulator={"arch": targets[0], "gpus": len(targets)} if reading.simulated else None,
        imported=origin,
        finished=True,
        processes=len(processes),
    )
    tables = {
        name: [own.get(name, pd.DataFrame()) for own in frames]
        for name in TABLES
        if any(name in own for own in frames)
    }
    # Try the numbers before anything is replaced, because one may not fit its column.
    for name, shares in tables.items():
        for frame, field in product(shares, TABLES[name].schema):
            if field.name in frame and field.type != TEXT:
                for piece in _pieces(frame[[field.name]]):
                    _column(piece[field.name], field)
    described = list(_process_rows(launch, processes, frames))
    store.create_trace(output, manifest, force=True)
    with store.creating(output):
        for name, shares in tables.items():
            _write_table(output, name, shares)
        _begin_table(output, "processes", described[0].schema)
        for number, row in enumerate(described):
            parts.write_part(store.part_path(output, "processes", number), row)
        parts.write_empty_tables(output, launch.id)
    store.write_launch(output, launch)


def _frames(number: int, process: ImportedProcess, lacks: set[str]) -> dict[str, pd.DataFrame]:
    packets, queues = process.packets, process.queues
    counts = packets["queue"].value_counts()
    numbers = {own: store.queue_number(number, n) for n, own in enumerate(queues["queue"], 1)}
    packets = packets.assign(
        index=packets.groupby("queue").cumcount(),
        queue=packets["queue"].map(numbers),
        **_named(packets["kernel"], lacks),
    )
    queues = queues.assign(
        recorded=queues["queue"].map(counts),
        queue=list(numbers.values()),
        proxied=True,
        settled=False,
        **dict.fromkeys(_NO_LOSS, 0),
    )
    kernels = process.kernels.assign(**_named(process.kernels["kernel"], lacks))
    frames = {
        "packets": packets,
        "queues": queues,
        "kernels": kernels.assign(name=kernels["kernel"]),
        "copies": process.copies.assign(index=np.arange(len(process.copies))),
        "ranges": process.ranges,
        "calls": pd.DataFrame() if "calls" in lacks else process.calls,
        "stacks": process.stacks,
        **process.other_tables,
    }
    # What one process lacks is left out of all, so that ranks can be compared.
    unknown = [column for column, lack in _UNKNOWN_WITHOUT.items() if lack in lacks]
    for name in ("packets", "copies"):
        frames[name] = frames[name].drop(columns=unknown, errors="ignore")
    owner = {"process": number, "pid": process.pid, "rank": process.rank}
    known: dict[str, Any] = {key: value for key, value in owner.items() if value is not None}
    return {name: frame.assign(**known) for name, frame in frames.items()}


def _named(spelled: "pd.Series[str]", lacks: set[str]) -> dict[str, Any]:
    """Return the columns that follow from a kernel's name, as the source spells it."""
    # In CSV two quotes are one, but rocprofv3 does not escape those of a literal operator.
    given = [
        re.sub(r'operator"(?!")', 'operator""', _DESCRIPTOR_SUFFIX.sub("", name))
        for name in spelled.cat.categories
    ]
    # One log can have a kernel both mangled and in the spelling of HIP's own demangler.
    spellings = {comparable(name): demangle(name) for name in sorted(given, reverse=True)}
    rules = {
        "kernel": lambda name: spellings[comparable(name)],
        "origin": origin_of,
        "transfer": transfer_of,
    }
    columns = {}
    for column, rule in (rules if "symbols" in lacks else rules | {"symbol": str}).items():
        # The last is for the code -1, of a packet that has no kernel.
        columns[column] = pd.Categorical([*map(rule, given), None]).take(
            spelled.cat.codes.to_numpy()
        )
    return columns


def _has_nulls(frames: Sequence[pd.DataFrame], column: str) -> bool:
    return any(column not in one or one[column].isna().any() for one in frames if len(one))


def _pieces(frame: pd.DataFrame) -> Iterator[pd.DataFrame]:
    return (frame.iloc[first : first + _PART_ROWS] for first in range(0, len(frame), _PART_ROWS))


def _column(values: "pd.Series[Any]", field: pa.Field) -> pa.Array:
    if field.type == TEXT:
        values = values.astype("category")
        codes = values.cat.codes.to_numpy()
        return arrays.categories(codes.clip(0), values.cat.categories.tolist(), codes >= 0)
    try:
        return pa.array(values, field.type, from_pandas=True)
    except pa.ArrowInvalid as error:
        raise SourceError(f"The source has a number that is no {field.name}: {error}.") from None


def _process_rows(
    launch: store.Launch,
    processes: Sequence[ImportedProcess],
    frames: Sequence[dict[str, pd.DataFrame]],
) -> Iterator[pa.Table]:
    schema = loosened(TABLES["processes"].schema, ("pid", "host", "command", "gpus"))
    lists: dict[str, Any] = {one.name: [] for one in schema if pa.types.is_list(one.type)}
    counts = {one.name: 0 for one in schema if one.type == pa.int64() and not one.nullable}
    for number, (process, own) in enumerate(zip(processes, frames, strict=True)):
        row = lists | counts | {name: len(frame) for name, frame in own.items()}
        row |= {"process": number, "pid": process.pid, "rank": process.rank, "launch": launch.id}
        if process.gpu_names:
            row |= {
                "gpus": len(process.gpu_names),
                "gpu_names": ", ".join(dict.fromkeys(process.gpu_names)),
            }
        yield arrays.table_of_rows(schema, [row | {"ending": "unknown"}])


def _begin_table(output: Path, name: str, schema: pa.Schema) -> None:
    (output / name).mkdir()
    parts.write_part(output / name / "empty.parquet", arrays.table_of_rows(schema, []))


def _write_table(output: Path, name: str, frames: Sequence[pd.DataFrame]) -> None:
    """Convert and write a part at a time, so that no table is in memory twice."""
    strict = TABLES[name].schema
    loose = [one.name for one in strict if not one.nullable and _has_nulls(frames, one.name)]
    schema = loosened(strict, loose)
    _begin_table(output, name, schema)
    for process, frame in enumerate(frames):
        appender = parts.Appender(output, name, process, parts.Position())
        for piece in _pieces(frame):
            known = {one.name: _column(piece[one.name], one) for one in schema if one.name in piece}
            table = arrays.table_of(schema, known, len(piece))
            appender.append(pa.table([_own_texts(one) for one in table.columns], schema=schema))


def _own_texts(column: pa.ChunkedArray) -> pa.Array:
    """Keep only the texts that a part uses, as a program may name a new range each step."""
    values = column.combine_chunks()
    if values.type != TEXT:
        return values
    used = values.indices.dictionary_encode()
    return pa.DictionaryArray.from_arrays(used.indices, values.dictionary.take(used.dictionary))
