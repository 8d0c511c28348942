"""One row for each ROCTx range or mark."""

from rocproxy.trace.tables.schema import BOOL, INT32, INT64, TEXT, TEXTS, columns
from rocproxy.trace.tables.table import Table

RANGE_KINDS = ("push", "start", "mark")

RANGES = columns(
    ("id", INT64),
    ("parent?", INT64),
    ("kind", TEXT),
    ("name", TEXT),
    ("path", TEXT),
    ("depth", INT64),
    ("tid", INT32),
    ("start", INT64),
    ("end?", INT64),
    ("open", BOOL),
    ("number?", INT64),
    ("path_number?", INT64),
    ("whole?", BOOL),
)

TABLE = Table(
    name="ranges",
    schema=RANGES,
    description="One row per ROCTx range or mark, by process and start.",
    noun="range",
    plural="ranges",
    order=("process", "start", "depth"),
    hidden=("path_number",),
    categories={"kind": RANGE_KINDS},
    rising=("id", "parent", "depth", "start", "end", "number", "path_number"),
    window=("start", "end"),
    duration=("start", "end"),
    age="end",
    process_columns=(("range_counts?", TEXTS),),
    in_every_trace=True,
)
