"""One row for each asynchronous copy."""

from rocproxy.trace.tables.schema import (
    ADDRESS,
    CALL_SITE,
    DEP_SIGNALS,
    HIP_CALL,
    INT32,
    INT64,
    TEXT,
    columns,
)
from rocproxy.trace.tables.table import Table

DIRECTIONS = ("host_to_host", "host_to_device", "device_to_host", "device_to_device")

COPIES = columns(
    ("index", INT64),
    ("time", INT64),
    ("tid?", INT32),
    ("bytes", INT64),
    ("direction", TEXT),
    ("source_agent?", TEXT),
    ("destination_agent?", TEXT),
    ("source_gpu?", INT32),
    ("destination_gpu?", INT32),
    ("source", ADDRESS),
    ("destination", ADDRESS),
    ("completion_signal?", ADDRESS),
    ("dependencies", INT64),
    *((f"{name}?", ADDRESS) for name in DEP_SIGNALS),
    ("range?", TEXT),
    ("start?", INT64),
    ("end?", INT64),
    *CALL_SITE,
    *HIP_CALL,
)

TABLE = Table(
    name="copies",
    schema=COPIES,
    description="One row per asynchronous copy, by process and in the order of their submission.",
    noun="copy",
    plural="copies",
    order=("process", "index"),
    categories={"direction": DIRECTIONS},
    rising=("index", "time", "start", "end", "call"),
    window=("time",),
    duration=("start", "end"),
    age="time",
    in_every_trace=True,
)
