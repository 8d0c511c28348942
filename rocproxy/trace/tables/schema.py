"""The columns of every table. docs/trace-format.md says what they mean.

A new table is a schema here and a name in `store.TABLES`. A new column needs nothing more: parts
that lack it read as null.
"""

import json
from collections.abc import Container

import pyarrow as pa

KINDS = (
    "dispatch",
    "barrier_and",
    "barrier_or",
    "barrier_value",
    "agent_dispatch",
    "pm4",
    "vendor",
    "unknown",
)
BARRIERS = ("barrier_and", "barrier_or", "barrier_value")
UNDECODED = ("vendor", "unknown")
SCOPES = ("none", "agent", "system", "reserved")
ORIGINS = ("user", "runtime")
TRANSFERS = ("copy", "fill")
DIRECTIONS = ("host_to_host", "host_to_device", "device_to_host", "device_to_device")
CHANGE_KINDS = ("replaced", "injected")
RANGE_KINDS = ("push", "start", "mark")
SHMEM_SOURCES = ("device", "host")

DEP_SIGNALS = tuple(f"dep_signal_{slot}" for slot in range(5))
SHAPE = tuple(f"{size}_{axis}" for size in ("grid", "workgroup") for axis in "xyz")
NEVER = (1 << 63) - 1
"""Stands for a null `end` where times are compared."""

IMPORTED = b"imported"  # a key in the metadata of an imported part

TEXT = pa.dictionary(pa.int32(), pa.string())
_TEXTS = pa.list_(pa.string())
_INT32, _INT64, _ADDRESS, _BOOL = pa.int32(), pa.int64(), pa.uint64(), pa.bool_()

_NULLABLE_DTYPES = {_INT32: "Int32", _INT64: "Int64", _ADDRESS: "UInt64", _BOOL: "boolean"}


def _table(*columns: tuple[str, pa.DataType]) -> pa.Schema:
    """Return a schema. A name that ends in `?` is a column that can be null."""
    everywhere = [("process", _INT32), ("pid", _INT32), ("rank?", _INT32)]
    fields = [
        pa.field(name.removesuffix("?"), type_, nullable=name.endswith("?"))
        for name, type_ in (*everywhere, *columns)
    ]
    return pa.schema(fields, metadata={"pandas": _pandas_metadata(fields)})


def loosened(schema: pa.Schema, names: Container[str]) -> pa.Schema:
    """Return the schema of an imported table, in which the columns `names` can be null too.

    Recorded traces keep the strict one: a column that can be null is slower in pandas.
    """
    fields = [field.with_nullable(field.nullable or field.name in names) for field in schema]
    return pa.schema(fields, metadata={"pandas": _pandas_metadata(fields), IMPORTED: ""})


def _pandas_metadata(fields: list[pa.Field]) -> str:
    # Without this pandas turns an integer column with nulls into floats, which rounds addresses.
    columns = [
        {"name": field.name, "pandas_type": str(field.type), "numpy_type": dtype}
        for field in fields
        if field.nullable and (dtype := _NULLABLE_DTYPES.get(field.type))
    ]
    content = {"index_columns": [], "column_indexes": [], "columns": columns}
    return json.dumps(content, separators=(",", ":"))


_SOURCE = (("function?", TEXT), ("file?", TEXT), ("line?", _INT32))
CALL_SITE = (("stack?", _INT32), ("api?", TEXT), ("site?", TEXT), *_SOURCE)

PACKETS = _table(
    ("queue", _INT64),
    ("index", _INT64),
    ("time", _INT64),
    ("tid?", _INT32),
    ("kind", TEXT),
    ("header", _INT32),
    ("barrier", _BOOL),
    ("acquire", TEXT),
    ("release", TEXT),
    ("kernel?", TEXT),
    ("symbol?", TEXT),
    ("origin?", TEXT),
    ("transfer?", TEXT),
    ("dimensions?", _INT32),
    *((f"grid_{axis}?", _INT64) for axis in "xyz"),
    *((f"workgroup_{axis}?", _INT32) for axis in "xyz"),
    ("lds?", _INT64),
    ("scratch?", _INT64),
    ("kernel_object?", _ADDRESS),
    ("kernarg?", _ADDRESS),
    ("correlation?", _ADDRESS),
    ("completion_signal?", _ADDRESS),
    *((f"{name}?", _ADDRESS) for name in DEP_SIGNALS),
    ("wait_value?", _INT64),
    ("wait_mask?", _ADDRESS),
    ("wait_condition?", _INT64),
    ("vendor_format?", _INT32),
    ("doorbell", _INT64),
    ("depth", _INT64),
    ("range?", TEXT),
    ("start?", _INT64),
    ("end?", _INT64),
    *CALL_SITE,
    ("rest?", pa.binary()),
)

QUEUES = _table(
    ("queue", _INT64),
    ("agent?", TEXT),
    ("gpu?", _INT32),
    ("size?", _INT64),
    ("type?", TEXT),
    ("priority", TEXT),
    ("ring?", _ADDRESS),
    ("hsa_id?", _ADDRESS),
    ("created?", _INT64),
    ("destroyed?", _INT64),
    ("first_index", _INT64),
    ("reserved", _INT64),
    ("submitted", _INT64),
    ("recorded", _INT64),
    ("consumed", _INT64),
    ("injected?", _INT64),
    ("lost", _INT64),
    ("paused", _INT64),
    ("before_delay", _INT64),
    ("after_duration", _INT64),
    ("dropped", _INT64),
    ("missing", _INT64),
    ("surplus", _INT64),
    ("settled", _BOOL),
    ("proxied", _BOOL),
    ("unproxied_reason?", TEXT),
    ("error?", TEXT),
)

KERNELS = _table(
    ("kernel_object", _ADDRESS),
    ("symbol", TEXT),
    ("name", TEXT),
    ("origin", TEXT),
    ("code_object?", TEXT),
    ("agent?", TEXT),
    ("gpu?", _INT32),
    ("loaded", _INT64),
    ("vgprs?", _INT32),
    ("agprs?", _INT32),
    ("sgprs?", _INT32),
    ("wavefront?", _INT32),
    ("lds?", _INT64),
    ("scratch?", _INT64),
    ("kernarg_size?", _INT64),
)

COPIES = _table(
    ("index", _INT64),
    ("time", _INT64),
    ("tid?", _INT32),
    ("bytes", _INT64),
    ("direction", TEXT),
    ("source_agent?", TEXT),
    ("destination_agent?", TEXT),
    ("source_gpu?", _INT32),
    ("destination_gpu?", _INT32),
    ("source", _ADDRESS),
    ("destination", _ADDRESS),
    ("completion_signal?", _ADDRESS),
    ("dependencies", _INT64),
    *((f"{name}?", _ADDRESS) for name in DEP_SIGNALS),
    ("range?", TEXT),
    ("start?", _INT64),
    ("end?", _INT64),
    *CALL_SITE,
)

STACKS = _table(
    ("stack", _INT32),
    ("frame", _INT32),
    ("role", TEXT),
    *_SOURCE,
    ("inlined", _BOOL),
    ("object", TEXT),
    ("offset", _ADDRESS),
)

# The columns of PACKETS that a packet's own bytes decide.
_DECODED = list(PACKETS)[PACKETS.get_field_index("kind") : PACKETS.get_field_index("doorbell")]

CHANGES = _table(
    ("queue", _INT64),
    ("index", _INT64),
    ("offset", _INT32),
    ("time", _INT64),
    ("change", TEXT),
    ("plugin?", TEXT),
    *((field.name + "?" * field.nullable, field.type) for field in _DECODED),
    ("rest?", pa.binary()),
)

RANGES = _table(
    ("id", _INT64),
    ("parent?", _INT64),
    ("kind", TEXT),
    ("name", TEXT),
    ("path", TEXT),
    ("depth", _INT64),
    ("tid", _INT32),
    ("start", _INT64),
    ("end?", _INT64),
    ("open", _BOOL),
)

# Device commands and host calls. Each names only the columns that mean something for it.
SHMEM = _table(
    ("source", TEXT),  # SHMEM_SOURCES
    ("index?", _INT64),  # among the process's pickups, from 0; or host calls, from -1 down
    ("queue?", _INT64),  # device: the ring
    ("seq?", _INT64),
    ("slot?", _INT32),
    ("command", TEXT),  # one of trace/shmem_commands.py
    ("pe?", _INT32),
    ("peer?", _INT32),
    ("bytes?", _INT64),
    ("count?", _INT64),
    ("op?", TEXT),
    ("datatype?", TEXT),
    ("window?", _INT32),
    ("team?", _ADDRESS),
    ("root?", _INT32),
    ("pe_start?", _INT32),
    ("log_stride?", _INT32),
    ("pe_size?", _INT32),
    *((f"{name}?", _ADDRESS) for name in ("src", "dst", "psync", "work", "status")),
    ("value?", _INT64),
    ("compare?", _INT64),
    ("thread?", _INT32),
    ("time", _INT64),  # device: pickup
    ("start?", _INT64),  # device: submit
    ("end?", _INT64),  # device: completion
    ("api?", TEXT),
    ("tid?", _INT32),
    ("range?", TEXT),
    ("layout?", TEXT),
    ("element?", pa.binary()),
)

PROCESSES = _table(
    ("launch", TEXT),
    ("host", TEXT),
    ("command", TEXT),
    ("runtime_file?", TEXT),
    ("runtime_version?", TEXT),
    ("runtime_api?", TEXT),
    ("gpus", _INT32),
    ("gpu_names?", TEXT),
    ("started?", _INT64),
    ("wall_offset?", _INT64),
    ("ending", TEXT),
    ("exit_status?", _INT32),
    ("abrupt_cause?", TEXT),
    ("packets", _INT64),
    ("queues", _INT64),
    ("kernels", _INT64),
    ("copies", _INT64),
    ("stacks", _INT64),
    ("changes", _INT64),
    ("ranges", _INT64),
    ("shmem", _INT64),
    ("unrecorded_copies", _INT64),
    ("unrecorded_ranges", _INT64),
    ("unrecorded_shmem?", _INT64),
    ("undecoded_shmem?", _INT64),
    ("lost_shmem?", _INT64),
    ("lost_shmem_times?", _INT64),
    ("lost_packets", _INT64),
    ("lost_events", _INT64),
    ("loss_errno?", _INT32),
    ("blind_spots", _TEXTS),
    ("plugins?", _TEXTS),
    ("plugin_errors?", _TEXTS),
    ("shmem_notes?", _TEXTS),
    ("tool_notes?", _TEXTS),
    ("variables", _TEXTS),
    ("pe?", _INT32),
    ("pes?", _INT32),
    ("shmem_state?", TEXT),
    ("shmem_layout?", TEXT),
    ("shmem_version?", TEXT),
    ("shmem_rings?", _INT32),
)

SCHEMAS = {
    "packets": PACKETS,
    "queues": QUEUES,
    "kernels": KERNELS,
    "copies": COPIES,
    "stacks": STACKS,
    "changes": CHANGES,
    "ranges": RANGES,
    "shmem": SHMEM,
    "processes": PROCESSES,
}
