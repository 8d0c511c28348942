"""Joins what plugins changed to what the program wrote."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rocproxy.trace.tables.changes import CHANGES, TABLE

ORDER = [*TABLE.order]


def gpu_order(packets: pd.DataFrame, changes: pd.DataFrame) -> NDArray[np.intp]:
    """Return what the GPU got, queue by queue, as positions in `packets` followed by `changes`."""
    places = pd.concat([packets[ORDER[:2]].assign(offset=0), changes[ORDER]], ignore_index=True)
    return places.drop_duplicates(keep="last").sort_values(ORDER).index.to_numpy(np.intp)


def gpu_packets(packets: pd.DataFrame, changes: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `gpu_order`, with the columns of `changes`."""
    both = pd.concat([packets.assign(offset=np.int32(0)), changes], ignore_index=True)
    # Columns whose categories differ come out of concat as plain text.
    texts = dict.fromkeys(changes.select_dtypes("category"), "category")
    columns = [name for name in CHANGES.names if name not in TABLE.hidden]
    return both[columns].astype(texts).take(gpu_order(packets, changes)).reset_index(drop=True)
