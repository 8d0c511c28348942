"""One row for each queue, with the proof that its packets are all there."""

from rocproxy.trace.tables.schema import ADDRESS, BOOL, INT32, INT64, TEXT, columns
from rocproxy.trace.tables.table import Table

QUEUES = columns(
    ("queue", INT64),
    ("agent?", TEXT),
    ("gpu?", INT32),
    ("size?", INT64),
    ("type?", TEXT),
    ("priority", TEXT),
    ("ring?", ADDRESS),
    ("hsa_id?", ADDRESS),
    ("created?", INT64),
    ("destroyed?", INT64),
    ("first_index", INT64),
    ("reserved", INT64),
    ("submitted", INT64),
    ("recorded", INT64),
    ("consumed", INT64),
    ("injected?", INT64),
    ("lost", INT64),
    ("paused", INT64),
    ("before_delay", INT64),
    ("after_duration", INT64),
    ("dropped", INT64),
    ("missing", INT64),
    ("surplus", INT64),
    ("settled", BOOL),
    ("proxied", BOOL),
    ("unproxied_reason?", TEXT),
    ("error?", TEXT),
)

TABLE = Table(
    name="queues",
    schema=QUEUES,
    description="One row per queue.",
    noun="queue",
    plural="queues",
    is_state=True,
    in_every_trace=True,
)
