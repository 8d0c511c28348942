"""Turns copy records into rows of `copies`."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rocproxy.capture.decode.calls import CallDecoder
from rocproxy.capture.decode.row_per_record import RowPerRecord
from rocproxy.capture.decode.times import TimedDecoder
from rocproxy.capture.spool.layout import ChunkKind, structure
from rocproxy.trace.compute import arrays
from rocproxy.trace.tables.copies import DIRECTIONS, TABLE

COPY_RECORD = structure(
    index="u8",
    ticks="u8",
    tid="u4",
    context="u4",
    call="u8",
    bytes="u8",
    source="u8",
    destination="u8",
    source_gpu="i4",
    destination_gpu="i4",
    completion_signal="u8",
    dependency_count="u8",
    dependencies="5u8",
)
COPY_CHUNKS = ChunkKind("COPIES", 2, COPY_RECORD)


class CopyDecoder(TimedDecoder, RowPerRecord):
    """Decodes asynchronous copies."""

    table = TABLE
    chunk_kinds = (COPY_CHUNKS,)

    def columns(self, records: NDArray[np.void]) -> dict[str, pa.Array]:
        """Return each copy's size, its two ends and its signals."""
        on_gpu = {end: records[f"{end}_gpu"] >= 0 for end in ("source", "destination")}
        directions = 2 * on_gpu["source"].astype(np.int32) + on_gpu["destination"]
        signals = {f"dep_signal_{slot}": row for slot, row in enumerate(records["dependencies"].T)}
        signals["completion_signal"] = records["completion_signal"]
        columns = {
            "index": arrays.numbers(records["index"], pa.int64()),
            "bytes": arrays.numbers(records["bytes"], pa.int64()),
            "direction": arrays.categories(directions, DIRECTIONS),
            "dependencies": arrays.numbers(records["dependency_count"], pa.int64()),
        }
        for name, handles in signals.items():
            columns[name] = arrays.numbers(handles, pa.uint64(), handles != 0)
        for end, valid in on_gpu.items():
            gpus, picks = np.unique(records[f"{end}_gpu"], return_inverse=True)
            agents = [self.process.gpu_name(gpu) if gpu >= 0 else "host" for gpu in gpus.tolist()]
            columns[end] = arrays.numbers(records[end], pa.uint64())
            columns[f"{end}_agent"] = arrays.texts(agents, picks)
            columns[f"{end}_gpu"] = arrays.numbers(records[f"{end}_gpu"], pa.int32(), valid)
        calls = self.shared.decoder(CallDecoder)
        return columns | calls.sender_columns(records["tid"], records["call"])
