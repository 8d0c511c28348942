"""One row for each frame of each distinct call stack."""

from rocproxy.trace.tables.schema import ADDRESS, BOOL, INT32, SOURCE_LINE, TEXT, TEXTS, columns
from rocproxy.trace.tables.table import Table

STACKS = columns(
    ("stack", INT32),
    ("frame", INT32),
    ("role", TEXT),
    *SOURCE_LINE,
    ("inlined", BOOL),
    ("object", TEXT),
    ("offset", ADDRESS),
    ("language?", TEXT),
)

TABLE = Table(
    name="stacks",
    schema=STACKS,
    description="One row per frame of each call stack, innermost first. Needs `--stacks`.",
    noun="stack frame",
    plural="stack frames",
    process_columns=(("stack_notes?", TEXTS),),
    notes={"stack_notes": "Call sites:"},
    in_every_trace=True,
)
