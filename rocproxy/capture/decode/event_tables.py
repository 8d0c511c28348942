"""The decoders of `kernels` and `stacks`, whose rows come from events and not from records.

When a collector resumes, the process has taken the journal's events again. The trace has their rows
already, so each decoder begins by discarding them.
"""

from rocproxy.capture.decode.base import Batch, SharedState, TableDecoder
from rocproxy.capture.decode.process import Row
from rocproxy.trace.compute import arrays
from rocproxy.trace.tables import kernels, stacks


class KernelDecoder(TableDecoder):
    """Stores the kernels that the process has loaded."""

    table = kernels.TABLE

    def __init__(self, shared: SharedState) -> None:
        super().__init__(shared)
        self.process.take_kernel_rows()

    def decode(self, batch: Batch) -> None:
        """Append the kernels that are new."""
        self.process.extend_clock(self.process.newest_ticks)
        if rows := self.process.take_kernel_rows():
            self.appender.append(arrays.table_of_rows(self.table.schema, rows))


class StackDecoder(TableDecoder):
    """Stores the frames of each distinct call stack."""

    table = stacks.TABLE

    def __init__(self, shared: SharedState) -> None:
        super().__init__(shared)
        self.process.stacks.user_code = tuple(shared.features.get("user_code", ()))
        self.process.stacks.mark_stored()

    def decode(self, batch: Batch) -> None:
        """Append the frames of the stacks that are new."""
        if rows := self.process.stacks.take_rows(self.process.identity()):
            self.appender.append(arrays.table_of_rows(self.table.schema, rows))

    def process_columns(self, final: bool) -> Row:
        """Return the count of its frames, and why any lack Python's lines."""
        return super().process_columns(final) | {"stack_notes": self.process.stacks.notes()}
