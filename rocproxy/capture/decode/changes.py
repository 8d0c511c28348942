"""Turns the records of what plugins did into rows of `changes`."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rocproxy.capture.decode.packets import kernel_columns
from rocproxy.capture.decode.process import Process
from rocproxy.capture.decode.row_per_record import RowPerRecord
from rocproxy.capture.spool.layout import ChunkKind, structure
from rocproxy.trace import aql
from rocproxy.trace.compute import arrays
from rocproxy.trace.files.store import queue_number
from rocproxy.trace.tables.changes import CHANGE_KINDS, TABLE

CHANGE_RECORD = structure(
    packet="64u1", ticks="u8", index="u8", queue="u4", offset="i4", plugins="u4", code_epoch="u4"
)
CHANGE_CHUNKS = ChunkKind("CHANGES", 4, CHANGE_RECORD)


class ChangeDecoder(RowPerRecord):
    """Decodes the packets that plugins replaced or injected."""

    table = TABLE
    chunk_kinds = (CHANGE_CHUNKS,)

    def columns(self, records: NDArray[np.void]) -> dict[str, pa.Array]:
        """Return each packet's columns, its place in the queue, and the plugins that wrote it."""
        process = self.process
        words = np.ascontiguousarray(records["packet"]).view(np.uint64)
        packets = aql.Packets(np.ascontiguousarray(words.T))
        queues, queue_picks = np.unique(records["queue"], return_inverse=True)
        numbers = np.array([queue_number(process.number, queue) for queue in queues.tolist()])
        masks, mask_picks = np.unique(records["plugins"], return_inverse=True)
        columns = packets.columns() | {
            "queue": arrays.numbers(numbers[queue_picks], pa.int64()),
            "index": arrays.numbers(records["index"], pa.int64()),
            "offset": arrays.numbers(records["offset"], pa.int32()),
            "change": arrays.categories((records["offset"] != 0).astype(np.int32), CHANGE_KINDS),
            "plugin": arrays.texts([_names(process, mask) for mask in masks.tolist()], mask_picks),
        }
        return columns | kernel_columns(
            process.kernels, *packets.field("kernel_object"), records["code_epoch"]
        )


def _names(process: Process, mask: int) -> str | None:
    return ", ".join(name for bit, name in enumerate(process.plugins) if mask >> bit & 1) or None
