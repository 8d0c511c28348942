"""One row for each process that used the HSA runtime or ROCTx."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from rocproxy.trace.tables.schema import INT32, INT64, TEXT, TEXTS, columns
from rocproxy.trace.tables.table import Table

_IDENTITY = (
    ("launch", TEXT),
    ("host", TEXT),
    ("command", TEXT),
    ("runtime_file?", TEXT),
    ("runtime_version?", TEXT),
    ("runtime_api?", TEXT),
    ("gpus", INT32),
    ("gpu_names?", TEXT),
    ("started?", INT64),
    ("wall_offset?", INT64),
    ("ending", TEXT),
    ("exit_status?", INT32),
    ("abrupt_cause?", TEXT),
)
_REMARKS = (
    ("lost_packets", INT64),
    ("lost_events", INT64),
    ("loss_errno?", INT32),
    ("blind_spots", TEXTS),
    ("plugins?", TEXTS),
    ("plugin_errors?", TEXTS),
    ("tool_notes?", TEXTS),
    ("variables", TEXTS),
)


def define(others: Sequence[Table]) -> Table:
    """Return the definition of `processes`, which counts the rows of all other tables."""
    given = [column for table in others for column in table.process_columns]
    names = {name.removesuffix("?") for name, _ in given}
    counts = [column for column in _counts(others) if column[0].removesuffix("?") not in names]
    return Table(
        name="processes",
        notes={"tool_notes": "Other profiler:"},
        schema=columns(*_IDENTITY, *counts, *_REMARKS, *given),
        description="One row per process that used the HSA runtime or ROCTx.",
        noun="process",
        plural="processes",
        is_state=True,
        in_every_trace=True,
    )


def _counts(tables: Sequence[Table]) -> Iterator[tuple[str, pa.DataType]]:
    """Yield the columns that count rows: those stored, those left out on request, those lost."""

    def count(table: Table, name: str) -> tuple[str, pa.DataType]:
        return (name if table.in_every_trace else f"{name}?"), INT64

    yield from (count(table, table.name) for table in tables)
    yield from (count(table, name) for table in tables if (name := table.unrecorded_column))
    yield from ((f"{loss.column}?", INT64) for table in tables for loss in table.losses)
