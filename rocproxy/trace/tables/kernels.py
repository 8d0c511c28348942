"""One row for each kernel that was loaded on a GPU."""

from rocproxy.trace.tables.packets import ORIGINS
from rocproxy.trace.tables.schema import ADDRESS, INT32, INT64, TEXT, columns
from rocproxy.trace.tables.table import Table

KERNELS = columns(
    ("kernel_object", ADDRESS),
    ("symbol", TEXT),
    ("name", TEXT),
    ("origin", TEXT),
    ("code_object?", TEXT),
    ("agent?", TEXT),
    ("gpu?", INT32),
    ("loaded", INT64),
    ("vgprs?", INT32),
    ("agprs?", INT32),
    ("sgprs?", INT32),
    ("wavefront?", INT32),
    ("lds?", INT64),
    ("scratch?", INT64),
    ("kernarg_size?", INT64),
)

TABLE = Table(
    name="kernels",
    schema=KERNELS,
    description="One row per kernel loaded on a GPU, whether or not it ran.",
    noun="kernel",
    plural="kernels",
    categories={"origin": ORIGINS},
    in_every_trace=True,
)
