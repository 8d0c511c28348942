"""What a decoder is, and what the recorder gives it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from rocproxy.capture.checkpoint import SpoolProgress
from rocproxy.capture.decode.process import Process, Row
from rocproxy.capture.spool.layout import ChunkKind
from rocproxy.capture.spool.reader import Span, Spool
from rocproxy.errors import TraceError
from rocproxy.trace.files import parts
from rocproxy.trace.records import from_json
from rocproxy.trace.tables.table import Table

_State = TypeVar("_State")
_Decoder = TypeVar("_Decoder", bound="Decoder")


@dataclass(frozen=True)
class Batch:
    """The spans of a spool that one flush moves into the trace."""

    spool: Spool
    spans: Sequence[Span]
    is_last: bool = True
    """Whether it has the last of the spans that were listed after `read_counters`."""

    def records(self, kind: ChunkKind) -> NDArray[np.void]:
        """Return the records of one kind. There may be none."""
        return self.spool.records(kind, self.spans)


@dataclass
class SharedState:
    """What all decoders of one process share."""

    trace: Path
    features: Mapping[str, Any]
    process: Process
    progress: SpoolProgress
    spool: Path
    computes: bool  # whether the simulator runs the kernels' instructions
    decoders: dict[type["Decoder"], "Decoder"] = field(default_factory=dict)
    appenders: dict[str, parts.Appender] = field(default_factory=dict)  # by table

    def decoder(self, kind: type[_Decoder]) -> _Decoder:
        """Return another decoder of this process."""
        return cast(_Decoder, self.decoders[kind])


class Decoder:
    """Decodes some kinds of chunk for one process. The recorder calls the methods in this order."""

    chunk_kinds: ClassVar[tuple[ChunkKind, ...]] = ()
    """The chunks that it reads. As in DECODERS, a kind may rely on those before it."""

    def __init__(self, shared: SharedState) -> None:
        self.shared, self.process = shared, shared.process

    def read_counters(self, spool: Spool) -> None:
        """Read what the shim overwrites in place, before the records that it counts are listed."""

    def prepare(self, batch: Batch) -> None:
        """See a batch before any decoder stores rows of it."""

    def decode(self, batch: Batch) -> None:
        """Store a batch's rows. Append to a table once at most, since one append can be undone."""

    def finish(self) -> None:
        """Store what was held back. The process has ended, and all its records are decoded."""

    def process_columns(self, final: bool) -> Row:
        """Return its columns of `processes`. `final` says that `finish` has been called."""
        return {}

    def snapshot_fields(self) -> Row:
        """Return the fields that it adds to the process's Snapshot."""
        return {}

    def discard(self) -> None:
        """Delete its own files beside the spool. The trace has all of the process by now."""


class TableDecoder(Decoder):
    """A decoder that appends rows to a table."""

    table: ClassVar[Table]
    is_looked_up: ClassVar[bool] = False
    """Whether later records refer to its rows, so that --keep-last spares them while any wait."""

    def __init__(self, shared: SharedState) -> None:
        super().__init__(shared)
        position = shared.progress.tables.get(self.table.name, parts.Position())
        self.appender = shared.appenders[self.table.name] = self.open_appender(position)

    def open_appender(self, position: parts.Position) -> parts.Appender:
        """Return what writes its rows, from `position` on."""
        return parts.Appender(self.shared.trace, self.table.name, self.process.number, position)

    def saved_state(self, kind: type[_State]) -> _State:
        """Return a dataclass as the last checkpoint has it. Each later checkpoint saves it too."""
        states, name = self.shared.progress.decoders, self.table.name
        try:
            state = states[name] = from_json(kind, states.get(name, {}))
        except (ValueError, TypeError) as error:
            raise TraceError(f"Cannot resume {name} from the checkpoint: {error}.") from error
        return state

    def count_unrecorded(self, rows: int) -> None:
        """Count rows that are left out on request, such as during a pause."""
        counts = self.shared.progress.unrecorded
        counts[self.table.name] = counts.get(self.table.name, 0) + rows

    def process_columns(self, final: bool) -> Row:
        """Return the counts of its rows: those stored, and those left out on request."""
        name, progress = self.table.name, self.shared.progress
        row = {name: self.appender.position.rows}
        if column := self.table.unrecorded_column:
            row[column] = progress.unrecorded.get(name, 0) + progress.dropped.rows.get(name, 0)
        return row
