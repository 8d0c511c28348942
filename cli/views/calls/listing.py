"""What the lists of calls and of packets have in common."""

from collections.abc import Callable, Iterable, Iterator

import click
import pandas as pd

from rocproxy.trace import Trace
from rocproxy.trace.derived import add_derived
from rocproxy.trace.tables import TABLES

from ..progress import Progress
from ..terminal import Terminal
from ..trust_view import show_problems, show_simulation

_ROWS_AT_ONCE = 4096


def show_verdict(trace: Trace) -> Terminal:
    """Say on standard error how far to trust the trace, and return that terminal."""
    remarks = Terminal(stderr=True)
    show_problems(remarks, trace)
    show_simulation(remarks, trace)
    return remarks


def absence(trace: Trace) -> str | None:
    """Return why HIP's calls were not recorded, or None if they were."""
    if trace.has_calls or trace.count("calls"):
        return None
    if trace.imported:
        return f"The trace has no HIP calls: it is imported from {trace.imported}."
    if any(launch.features.get("calls") is False for launch in trace.launches):
        return "The trace has no HIP calls: it was recorded with --no-calls."
    return "The trace has no HIP calls: the rocproxy that made it did not record them."


def call_width(trace: Trace) -> int:
    """Return the digits that the number of a call can have."""
    counts = trace.processes[["calls", "unrecorded_calls", "lost_calls"]].sum(axis="columns")
    return len(str(max(counts, default=0)))


def with_progress(
    trace: Trace, table: str, select: Callable[..., Iterator[pd.DataFrame]]
) -> Iterator[pd.DataFrame]:
    """Yield what `select(on_progress=...)` does, a few rows at a time."""
    with Progress(f"Reading {TABLES[table].plural}", trace.count(table)) as progress:
        for batch in select(on_progress=progress.update):
            progress.wipe()
            for start in range(0, len(batch), _ROWS_AT_ONCE):
                yield batch.iloc[start : start + _ROWS_AT_ONCE]


def print_json(table: str, batches: Iterable[pd.DataFrame]) -> None:
    """Print rows of a table as one JSON array, with a row on each line."""
    separator = "\n"
    click.echo("[", nl=False)
    for batch in batches:
        add_derived(rows := batch.copy(), table)
        # As objects, because pandas 2 rounds a column of integers that has nulls.
        lines = rows.astype(object).to_json(orient="records", lines=True).splitlines()
        click.echo(separator + ",\n".join(lines), nl=False)
        separator = ",\n"
    click.echo("\n]")
