"""The definition of a table, from which its storage, checks and exports follow."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pyarrow as pa


@dataclass(frozen=True)
class Loss:
    """A count in `processes` that makes a trace incomplete. Its column is the problem's `cause`."""

    column: str
    noun: str
    """What it counts."""
    message: str
    """`{count}` becomes "3 commands", and `{why}` a sentence on why the spool had no room."""


@dataclass(frozen=True, kw_only=True)
class Table:
    """What rocproxy needs to know about one table. docs/architecture.md shows how to add one."""

    name: str
    schema: pa.Schema
    description: str
    """The docstring of its attribute in `Trace`."""
    noun: str
    """What a message calls one row."""
    plural: str

    order: tuple[str, ...] = ()
    """The columns by which `Trace` sorts it. Without any, the rows stay as they are stored."""
    hidden: tuple[str, ...] = ()
    """Columns that are stored and exported, but that `Trace` gives only when asked by name."""
    categories: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Columns of text with the same categories in every trace, so that they can be compared."""
    rising: tuple[str, ...] = ()
    """Columns whose values seldom repeat. Numbers in them are stored as differences."""

    window: tuple[str, ...] = ()
    """What places a row in time: one column, or a start and an end, where null means still open.

    A table without any is loaded whole, whatever the window.
    """
    duration: tuple[str, str] | None = None
    """The columns between which a row lasts."""
    age: str | None = None
    """The time by which --keep-last keeps the newest rows, where null is the newest of all.

    A table without one is never cut. One whose rows can be left out on request needs it.
    """
    counted_by_queue: bool = False
    """Whether `queues` counts what was left out on request. A queue's rows then have no gaps."""
    is_state: bool = False
    """Whether a process has a few rows that are replaced as it runs, and not rows that pile up."""

    losses: tuple[Loss, ...] = ()
    """The counts of what it lacks, which its decoder gives."""
    process_columns: tuple[tuple[str, pa.DataType], ...] = ()
    """Other columns that its decoder gives `processes`, as `schema.columns` takes them."""
    notes: Mapping[str, str] = field(default_factory=dict)
    """Columns of `processes` with sentences that every summary shows, and the label of each."""
    in_every_trace: bool = False
    """True only for the tables of the first release. Older traces lack any other, and its count."""

    @property
    def unrecorded_column(self) -> str | None:
        """The column of `processes` that counts its rows that were left out on request."""
        if self.age is None or self.counted_by_queue:
            return None
        return f"unrecorded_{self.name}"
