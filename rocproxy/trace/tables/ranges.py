"""One row for each ROCTx range or mark."""

from rocproxy.trace.tables.schema import BOOL, INT32, INT64, TEXT, columns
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
)

TABLE = Table(name="ranges", schema=RANGES, noun="range", plural="ranges")
