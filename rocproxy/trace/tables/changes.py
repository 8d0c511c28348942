"""One row for each packet that a plugin replaced or injected."""

import pyarrow as pa

from rocproxy.trace.tables import packets
from rocproxy.trace.tables.packets import PACKETS
from rocproxy.trace.tables.schema import INT32, INT64, TEXT, columns
from rocproxy.trace.tables.table import Table

CHANGE_KINDS = ("replaced", "injected")
# The columns of PACKETS that a packet's own bytes decide.
_DECODED = list(PACKETS)[PACKETS.get_field_index("kind") : PACKETS.get_field_index("doorbell")]

CHANGES = columns(
    ("queue", INT64),
    ("index", INT64),
    ("offset", INT32),
    ("time", INT64),
    ("change", TEXT),
    ("plugin?", TEXT),
    *((f"{field.name}?" if field.nullable else field.name, field.type) for field in _DECODED),
    ("rest?", pa.binary()),
)

TABLE = Table(
    name="changes",
    schema=CHANGES,
    description="One row per packet that a plugin replaced or injected, in ring order.",
    noun="change",
    plural="changes",
    order=("queue", "index", "offset"),
    hidden=("rest",),
    categories={**packets.TABLE.categories, "change": CHANGE_KINDS},
    rising=("queue", "index", "time", "kernarg", "correlation"),
    window=("time",),
    in_every_trace=True,
)
