"""One row for each AQL packet that the program wrote."""

import pyarrow as pa

from rocproxy.trace.tables.copies import DIRECTIONS
from rocproxy.trace.tables.schema import (
    ADDRESS,
    BOOL,
    CALL_SITE,
    DEP_SIGNALS,
    HIP_CALL,
    INT32,
    INT64,
    TEXT,
    columns,
)
from rocproxy.trace.tables.table import Table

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
SHAPE = tuple(f"{size}_{axis}" for size in ("grid", "workgroup") for axis in "xyz")

PACKETS = columns(
    ("queue", INT64),
    ("index", INT64),
    ("time", INT64),
    ("tid?", INT32),
    ("kind", TEXT),
    ("header", INT32),
    ("barrier", BOOL),
    ("acquire", TEXT),
    ("release", TEXT),
    ("kernel?", TEXT),
    ("symbol?", TEXT),
    ("origin?", TEXT),
    ("transfer?", TEXT),
    ("dimensions?", INT32),
    *((f"grid_{axis}?", INT64) for axis in "xyz"),
    *((f"workgroup_{axis}?", INT32) for axis in "xyz"),
    ("lds?", INT64),
    ("scratch?", INT64),
    ("kernel_object?", ADDRESS),
    ("kernarg?", ADDRESS),
    ("correlation?", ADDRESS),
    ("completion_signal?", ADDRESS),
    *((f"{name}?", ADDRESS) for name in DEP_SIGNALS),
    ("wait_value?", INT64),
    ("wait_mask?", ADDRESS),
    ("wait_condition?", INT64),
    ("vendor_format?", INT32),
    ("doorbell", INT64),
    ("depth", INT64),
    ("range?", TEXT),
    ("start?", INT64),
    ("end?", INT64),
    *CALL_SITE,
    *HIP_CALL,
    ("bytes?", INT64),
    ("direction?", TEXT),
    ("rest?", pa.binary()),
)

TABLE = Table(
    name="packets",
    schema=PACKETS,
    description="One row per AQL packet: by time, with each queue in index order.",
    noun="packet",
    plural="packets",
    hidden=("rest",),
    categories={
        "kind": KINDS,
        "acquire": SCOPES,
        "release": SCOPES,
        "origin": ORIGINS,
        "transfer": TRANSFERS,
        "direction": DIRECTIONS,
    },
    rising=(
        "queue",
        "index",
        "time",
        "kernarg",
        "correlation",
        "doorbell",
        "depth",
        "start",
        "end",
        "call",
    ),
    window=("time",),
    duration=("start", "end"),
    age="time",
    counted_by_queue=True,
    in_every_trace=True,
)
