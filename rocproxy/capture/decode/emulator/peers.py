"""Makes the rows of `peer_accesses` from the records that precede a dispatch's own."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rocproxy.capture.decode.base import TableDecoder
from rocproxy.capture.decode.emulator.files import OWNER_GPU_BITS, PEER_LAYOUT
from rocproxy.trace.compute import arrays
from rocproxy.trace.tables.counters import PEER_SUMS
from rocproxy.trace.tables.peer_accesses import ACCESSES, PEER_ACCESSES, TABLE


class PeerDecoder(TableDecoder):
    """Stores the rows that the decoder of `counters` hands it."""

    table = TABLE

    def add(
        self, dispatches: pa.Table, records: NDArray[np.void], picks: NDArray[np.intp]
    ) -> dict[str, NDArray[np.int64]]:
        """Append the rows of the dispatches whose records are at `picks`. Return PEER_SUMS."""
        counts = records["peers"][picks]
        owners = np.arange(len(picks)).repeat(counts)
        found = records.view(PEER_LAYOUT)[
            np.arange(len(owners)) + (picks - counts.cumsum())[owners]
        ]
        if len(found):
            self.appender.append(_table(dispatches, owners, found))
        sums = {name: np.zeros(len(picks), np.int64) for name in PEER_SUMS}
        for name, totals in sums.items():
            np.add.at(totals, owners, found[name.removeprefix("peer_")])
        return sums


def _table(dispatches: pa.Table, owners: NDArray[np.intp], found: NDArray[np.void]) -> pa.Table:
    rows = dispatches.take(arrays.numbers(owners, pa.int64())).combine_chunks()
    pids, places = np.divmod(found["owner"], 1 << OWNER_GPU_BITS)
    columns = {name: rows[name].chunk(0) for name in rows.column_names}
    columns |= {name: arrays.numbers(found[name], pa.int64()) for name in ACCESSES}
    columns |= {
        "gpu": arrays.numbers(found["own"] % (1 << OWNER_GPU_BITS) - 1, pa.int32()),
        "peer_pid": arrays.numbers(pids, pa.int32()),
        "peer_gpu": arrays.numbers(places - 1, pa.int32(), places != 0),
    }
    return arrays.table_of(PEER_ACCESSES, columns, len(found))
