"""Joins what plugins changed to what the program wrote."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rocproxy.trace.problems import Problem, Row
from rocproxy.trace.schema import CHANGES

ORDER = ["queue", "index", "offset"]


def gpu_order(packets: pd.DataFrame, changes: pd.DataFrame) -> NDArray[np.intp]:
    """Return what the GPU got, queue by queue, as positions in `packets` followed by `changes`."""
    places = pd.concat([packets[ORDER[:2]].assign(offset=0), changes[ORDER]], ignore_index=True)
    return places.drop_duplicates(keep="last").sort_values(ORDER).index.to_numpy(np.intp)


def gpu_packets(packets: pd.DataFrame, changes: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `gpu_order`, with the columns of `changes`."""
    both = pd.concat([packets.assign(offset=np.int32(0)), changes], ignore_index=True)
    # Columns whose categories differ come out of concat as plain text.
    texts = dict.fromkeys(changes.select_dtypes("category"), "category")
    columns = [name for name in CHANGES.names if name != "rest"]
    return both[columns].astype(texts).take(gpu_order(packets, changes)).reset_index(drop=True)


def unaccounted(queues: Sequence[Row], parts: Iterable[pd.DataFrame]) -> Iterator[Problem]:
    """Hold the rows of injected packets against what the real write indices gained by them."""
    expected = {queue["queue"]: queue["injected"] for queue in queues if queue["injected"]}
    if not expected:
        return
    found: Counter[int] = Counter()
    for part in parts:
        found.update(part["queue"][part["offset"] != 0].tolist())
    # Rows beyond the count are no fault: after a kill, the count is the last one sampled.
    if count := sum(max(injected - found[queue], 0) for queue, injected in expected.items()):
        message = f"The trace lacks {count:,} of the packets that plugins injected."
        yield Problem("missing_changes", count, message)
