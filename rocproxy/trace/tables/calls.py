"""One row for each call of HIP or RCCL that sends work, waits, or makes or frees something."""

from rocproxy.trace.tables.copies import DIRECTIONS
from rocproxy.trace.tables.schema import ADDRESS, BOOL, CALL_SITE, INT32, INT64, TEXT, columns
from rocproxy.trace.tables.table import Loss, Table

CALL_KINDS = (
    "launch",
    "graph_launch",
    "copy",
    "fill",
    "prefetch",
    "record",  # an event or a value, in a stream
    "wait",  # a stream waits for an event or a value
    "callback",
    "synchronize",  # the host waits for a stream, an event or the device
    "poll",
    "allocate",
    "free",
    "load",  # a code object
    "create",  # a stream, an event, a graph or a communicator
    "update",  # a graph that can be launched
    "destroy",
    "capture",  # begins or ends one
    "collective",  # of RCCL, or a send or a receive
    "group",  # begins or ends a group of those
)
HOST_MEMORIES = ("pageable", "pinned", "managed")
OPERATIONS = (
    *("all_reduce", "all_gather", "reduce_scatter", "reduce", "broadcast", "gather", "scatter"),
    *("all_to_all", "all_to_all_v", "send", "receive", "init", "split"),
)
# These two are in the order of RCCL's enumerations.
DATATYPES = (
    *("int8", "uint8", "int32", "uint32", "int64", "uint64", "float16", "float32", "float64"),
    *("bfloat16", "float8e4m3", "float8e5m2"),
)
REDUCTIONS = ("sum", "prod", "max", "min", "avg", "custom")
RCCL_PREFIX = "nccl"
"""How the name of each of RCCL's functions begins."""

CALLS = columns(
    ("call", INT64),
    ("api", TEXT),
    ("kind", TEXT),
    ("tid?", INT32),
    ("start", INT64),
    ("end?", INT64),
    ("stream?", INT32),
    ("bytes?", INT64),
    ("direction?", TEXT),
    ("host_memory?", TEXT),
    ("gpu?", INT32),
    ("blocking", BOOL),
    ("captured", BOOL),
    ("result?", INT32),
    ("polls?", INT64),
    ("handle?", ADDRESS),
    ("range?", TEXT),
    *(column for column in CALL_SITE if column[0] != "api?"),
    ("operation?", TEXT),
    ("communicator?", TEXT),
    ("comm_rank?", INT32),
    ("comm_size?", INT32),
    ("peer?", INT32),
    ("sequence?", INT64),
    ("datatype?", TEXT),
    ("reduction?", TEXT),
    ("by_rccl?", BOOL),
)

TABLE = Table(
    name="calls",
    schema=CALLS,
    description="One row per call of HIP or RCCL, by process and in the order in which they began.",
    noun="HIP call",
    plural="HIP calls",
    order=("process", "call"),
    categories={"kind": CALL_KINDS, "direction": DIRECTIONS, "host_memory": HOST_MEMORIES},
    rising=("call", "start", "end"),
    window=("start", "end"),
    duration=("start", "end"),
    age="end",
    losses=(Loss("lost_calls", "HIP call", "{count} could not be recorded. {why}"),),
    process_columns=(("hip_version?", TEXT), ("uses_rccl?", BOOL)),
)
