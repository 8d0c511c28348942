"""The lists in rocprofv3's JSON that are read, and the columns that their records become."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from rocproxy.errors import SourceError
from rocproxy.formats.import_.arguments import ARGUMENTS
from rocproxy.formats.rocprofv3.sdk_records import KERNEL_RESOURCES

_BATCH_RECORDS = 1 << 11
_SMALL, _LARGE, _TEXT = pa.int32(), pa.int64(), pa.string()
_ARGUMENTS = pa.list_(pa.struct([("name", _TEXT), ("value", _TEXT)]))

Fields = dict[str, tuple[str, pa.DataType]]
"""For each column, the keys that lead to it in a record, joined by dots, and its type."""

_TIMED: Fields = {
    "call": ("correlation_id.internal", _LARGE),
    "tid": ("thread_id", _SMALL),
    "start": ("start_timestamp", _LARGE),
    "end": ("end_timestamp", _LARGE),
}
_NAMED: Fields = _TIMED | {"kind": ("kind", _SMALL), "operation": ("operation", _SMALL)}
_STREAM: Fields = {"stream": ("stream_id.handle", _SMALL)}
_OF_DISPATCHES: Fields = {
    "agent_id": ("dispatch_info.agent_id.handle", _LARGE),
    "queue": ("dispatch_info.queue_id.handle", _LARGE),
    "kernel_id": ("dispatch_info.kernel_id", _LARGE),
    "number": ("dispatch_info.dispatch_id", _LARGE),
    "lds": ("dispatch_info.group_segment_size", _SMALL),
    "scratch": ("dispatch_info.private_segment_size", _SMALL),
    **{f"grid_{axis}": (f"dispatch_info.grid_size.{axis}", _LARGE) for axis in "xyz"},
    **{f"workgroup_{axis}": (f"dispatch_info.workgroup_size.{axis}", _SMALL) for axis in "xyz"},
}
_OF_COPIES: Fields = {
    "bytes": ("bytes", _LARGE),
    "source_id": ("src_agent_id.handle", _LARGE),
    "destination_id": ("dst_agent_id.handle", _LARGE),
}
_OF_AGENTS: Fields = {
    "id": ("id.handle", _LARGE),
    "type": ("type", _SMALL),
    "node": ("logical_node_id", _LARGE),
    "position": ("gpu_index", _LARGE),
    "agent": ("name", _TEXT),
}
_OF_SYMBOLS: Fields = {
    "kernel_id": ("kernel_id", _LARGE),
    "symbol": ("kernel_name", _TEXT),
    "name": ("formatted_kernel_name", _TEXT),
    **{ours: (theirs, _LARGE) for ours, theirs in KERNEL_RESOURCES.items()},
}
_OF_KINDS: Fields = {"name": ("kind", _TEXT), "operations": ("operations", pa.list_(_TEXT))}

LISTS: dict[str, tuple[str, Fields]] = {
    "dispatches": ("buffer_records.kernel_dispatch", _TIMED | _STREAM | _OF_DISPATCHES),
    "copies": ("buffer_records.memory_copy", _NAMED | _STREAM | _OF_COPIES),
    "hip": ("buffer_records.hip_api", _NAMED | {"arguments": ("args", _ARGUMENTS)}),
    "hsa": ("buffer_records.hsa_api", _NAMED),
    "markers": ("buffer_records.marker_api", _NAMED),
    "messages": ("strings.marker_api", {"call": ("key", _LARGE), "name": ("value", _TEXT)}),
    "kinds": ("strings.buffer_records", _OF_KINDS),
    "agents": ("agents", _OF_AGENTS),
    "symbols": ("kernel_symbols", _OF_SYMBOLS),
}
"""Each list's place in a process's entry, and its fields."""


class RecordList:
    """Gathers one list's records. They are kept as columns, which take far less memory."""

    def __init__(self, path: Path, name: str) -> None:
        self._path = path
        self._place, self._fields = LISTS[name]
        self._type = _struct(dict(self._fields.values()))
        self._records: list[Any] = []
        self._batches: list[pa.Table] = []

    def append(self, record: Any) -> None:
        """Add a record, as the parser gives it."""
        if "arguments" in self._fields and isinstance(record, dict):
            record["args"] = _useful(record.get("args"))
        self._records.append(record)
        if len(self._records) == _BATCH_RECORDS:
            self._convert()

    def take(self) -> pa.Table:
        """Return the records so far, and forget them. A field that a record lacks is null."""
        self._convert()
        batches, self._batches = self._batches, []
        return pa.concat_tables(batches)

    def _convert(self) -> None:
        try:
            records = pa.array(self._records, self._type)
        except (pa.ArrowException, OverflowError, TypeError, ValueError):
            raise SourceError(
                f"{self._path} has a record in `{self._place}` with a value of the wrong type or "
                "size. It is damaged, or from a version of rocprofv3 that this rocproxy cannot read."
            ) from None
        columns = {
            name: pc.struct_field(records, keys.split("."))
            for name, (keys, _) in self._fields.items()
        }
        self._batches.append(pa.table(columns))
        self._records = []


def _useful(arguments: object) -> list[dict[str, str]]:
    return [
        {"name": one["name"], "value": str(one.get("value"))}
        for one in (arguments if isinstance(arguments, list) else ())
        if isinstance(one, dict) and one.get("name") in ARGUMENTS
    ]


def _struct(types: dict[str, pa.DataType]) -> pa.DataType:
    """Return the type of a record that has these types at these dotted places."""
    members: dict[str, Any] = {}
    for place, kind in types.items():
        key, _, rest = place.partition(".")
        members[key] = members.get(key, {}) | {rest: kind} if rest else kind
    return pa.struct(
        [(key, _struct(one) if isinstance(one, dict) else one) for key, one in members.items()]
    )
