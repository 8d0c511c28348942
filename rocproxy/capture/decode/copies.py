"""Turns copy records into rows of `copies`."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rocproxy.capture.decode.process import Process
from rocproxy.capture.decode.ranges import Ranges
from rocproxy.trace.compute import arrays
from rocproxy.trace.tables.copies import COPIES, DIRECTIONS


def table(records: NDArray[np.void], process: Process, ranges: Ranges) -> pa.Table:
    """Return the rows. The process's clock must cover the records' ticks."""
    on_gpu = {end: records[f"{end}_gpu"] >= 0 for end in ("source", "destination")}
    signals = {f"dep_signal_{slot}": row for slot, row in enumerate(records["dependencies"].T)}
    signals["completion_signal"] = records["completion_signal"]
    columns = process.identity_columns(len(records)) | {
        "index": arrays.numbers(records["index"], pa.int64()),
        "time": arrays.numbers(process.clock.times(records["ticks"]), pa.int64()),
        "bytes": arrays.numbers(records["bytes"], pa.int64()),
        "direction": arrays.categories(2 * on_gpu["source"] + on_gpu["destination"], DIRECTIONS),
        "range": ranges.column(records["context"]),
        "dependencies": arrays.numbers(records["dependency_count"], pa.int64()),
    }
    columns |= process.stacks.columns(records["tid"])
    for name, handles in signals.items():
        columns[name] = arrays.numbers(handles, pa.uint64(), handles != 0)
    for end, valid in on_gpu.items():
        gpus, picks = np.unique(records[f"{end}_gpu"], return_inverse=True)
        agents = [process.gpu_name(gpu) if gpu >= 0 else "host" for gpu in gpus.tolist()]
        columns[end] = arrays.numbers(records[end], pa.uint64())
        columns[f"{end}_agent"] = arrays.texts(agents, picks)
        columns[f"{end}_gpu"] = arrays.numbers(records[f"{end}_gpu"], pa.int32(), valid)
    return arrays.table_of(COPIES, columns, len(records))
