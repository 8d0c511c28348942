"""The columns of `calls` that only RCCL's calls have."""

from enum import IntEnum

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rocproxy.capture.spool.layout import structure
from rocproxy.capture.spool.reader import DamagedSpoolError
from rocproxy.trace.compute import arrays
from rocproxy.trace.tables.calls import DATATYPES, OPERATIONS, REDUCTIONS

RcclOperation = IntEnum(
    "RcclOperation",
    "NONE ALL_REDUCE ALL_GATHER REDUCE_SCATTER REDUCE BROADCAST GATHER SCATTER ALL_TO_ALL "
    "ALL_TO_ALL_V SEND RECEIVE INIT SPLIT",
    start=0,
)
NO_RCCL_VALUE = 255
RCCL_RECORD = structure(
    communicator="u8",
    sequence="i8",
    rank="i4",
    size="i4",
    peer="i4",
    operation="u1",
    datatype="u1",
    reduction="u1",
    unused="28u1",
    kind="u1",
    also_unused="4u1",
)


def rccl_columns(details: NDArray[np.void], is_rccl: arrays.Mask) -> dict[str, pa.Array]:
    """Return the columns of some calls. `details` has a record for each that `is_rccl`."""
    rows = np.zeros(len(is_rccl), RCCL_RECORD)
    rows[is_rccl] = details
    operations, datatypes, reductions = rows["operation"], rows["datatype"], rows["reduction"]
    if operations.max() >= len(RcclOperation):
        raise DamagedSpoolError("a call of RCCL has an unknown operation")
    picks, ids = arrays.factorize(rows["communicator"])
    has_size = rows["size"] > 0
    return {
        "operation": arrays.categories(np.maximum(operations, 1) - 1, OPERATIONS, operations != 0),
        "communicator": arrays.texts([f"{id_:016x}" if id_ else None for id_ in ids], picks),
        "comm_rank": arrays.numbers(rows["rank"], pa.int32(), has_size & (rows["rank"] >= 0)),
        "comm_size": arrays.numbers(rows["size"], pa.int32(), has_size),
        "peer": arrays.numbers(rows["peer"], pa.int32(), is_rccl & (rows["peer"] >= 0)),
        "sequence": arrays.numbers(rows["sequence"], pa.int64(), is_rccl & (rows["sequence"] >= 0)),
        "datatype": _named(datatypes, DATATYPES, is_rccl & (datatypes < len(DATATYPES))),
        "reduction": _named(reductions, REDUCTIONS, is_rccl & (reductions != NO_RCCL_VALUE)),
    }


def _named(codes: NDArray[np.uint8], names: tuple[str, ...], known: arrays.Mask) -> pa.Array:
    return arrays.categories(np.minimum(codes, len(names) - 1), names, known)
