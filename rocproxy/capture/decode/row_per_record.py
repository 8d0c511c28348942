"""The usual decoder: each record becomes one row."""

from abc import ABC, abstractmethod

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rocproxy.capture.decode.base import Batch, TableDecoder
from rocproxy.capture.decode.ranges import RangeDecoder
from rocproxy.capture.spool.layout import Unrecorded
from rocproxy.trace.compute import arrays


class RowPerRecord(TableDecoder, ABC):
    """Decodes one kind of record, and fills in the columns that tables have in common.

    `ticks`, which the record must have, becomes the first column of the table's `window`. If it has
    `tid`, that gives the thread and the call site. If it has `context`, that gives `range`, or says
    that it is left out on request.
    """

    @abstractmethod
    def columns(self, records: NDArray[np.void]) -> dict[str, pa.Array]:
        """Return the table's own columns for one or more records. Any that is left out is null."""

    def decode(self, batch: Batch) -> None:
        """Append a row for each record that is wanted."""
        [kind] = self.chunk_kinds
        self.append(batch.records(kind))

    def append(self, records: NDArray[np.void]) -> None:
        """Append a row for each of these records that is wanted."""
        fields = records.dtype.names or ()
        if "context" in fields and not self.table.unrecorded_column:
            raise TypeError(f"{self.table.name} needs an `age`, because a pause leaves rows out.")
        if len(records) and "context" in fields:
            is_wanted = records["context"] < min(Unrecorded).value
            if not is_wanted.all():
                self.count_unrecorded(len(records) - int(np.count_nonzero(is_wanted)))
                records = records[is_wanted]
        if not len(records):
            return
        process = self.process
        process.extend_clock(int(records["ticks"].max()))
        columns = process.identity_columns(len(records))
        columns[self.table.window[0]] = arrays.numbers(
            process.clock.times(records["ticks"]), pa.int64()
        )
        if "tid" in fields:
            columns |= process.stacks.columns(records["tid"])
        if "context" in fields:
            columns["range"] = self.shared.decoder(RangeDecoder).column(records["context"])
        columns |= self.columns(records)
        self.appender.append(arrays.table_of(self.table.schema, columns, len(records)))
