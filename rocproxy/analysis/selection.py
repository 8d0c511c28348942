"""Picks packets out of a trace, reading no more of it than the caller asks for."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa

from rocproxy.analysis.calls.selection import containing
from rocproxy.trace import Trace, aql
from rocproxy.trace.files import parts
from rocproxy.trace.tables.packets import PACKETS


@dataclass(frozen=True, kw_only=True)
class Filter:
    """A packet must match every field that is not empty, and any one of that field's values."""

    kinds: Collection[str] = ()
    kernels: Collection[str] = ()
    """Plain text to find in the kernel's name or symbol."""
    origins: Collection[str] = ()
    queues: Collection[int] = ()
    ranks: Collection[int] = ()
    calls: Collection[int] = ()
    streams: Collection[int] = ()
    apis: Collection[str] = ()
    """Plain text to find in the name of the HIP function."""

    def apply(self, packets: pd.DataFrame) -> pd.DataFrame:
        """Return the rows of `packets` that match."""
        keep = pd.Series(True, packets.index)
        for column, values in (
            ("kind", self.kinds),
            ("origin", self.origins),
            ("queue", self.queues),
            ("call", self.calls),
            ("stream", self.streams),
        ):
            if values:
                keep &= packets[column].isin(values)
        if self.ranks:  # A program without a launcher is rank 0.
            keep &= packets["rank"].fillna(0).isin(self.ranks)
        if self.kernels:
            names, symbols = packets["kernel"], packets["symbol"]
            keep &= containing(names, self.kernels) | containing(symbols, self.kernels)
        if self.apis:
            keep &= containing(packets["api"], self.apis)
        return packets[keep]


def select(
    trace: Trace,
    wanted: Filter,
    *,
    limit: int | None = None,
    raw: bool = False,
    on_progress: Callable[[int], None] = lambda _: None,
) -> Iterator[pd.DataFrame]:
    """Yield the first `limit` packets that match, in batches that are never empty.

    They come process by process, each queue in index order and each batch in order of time. `raw`
    adds a column of that name, with the packet's 64 bytes in hexadecimal. `on_progress` is told
    how many packets have been read so far.
    """
    if raw:
        trace.require_bytes()
    done = 0
    for part in trace.scan_stored("packets", PACKETS.names):
        done += len(part)
        on_progress(done)
        batch = _by_time(wanted.apply(part)).iloc[:limit]
        if len(batch):
            yield (batch.assign(raw=_hexadecimal(batch)) if raw else batch).drop(columns="rest")
        if limit is not None and (limit := limit - len(batch)) == 0:
            return


def _by_time(packets: pd.DataFrame) -> pd.DataFrame:
    # Times can dip within a queue that several threads share; its order must not change.
    times = packets.groupby("queue")["time"].cummax()
    return packets.iloc[times.argsort(kind="stable").to_numpy()]


def _hexadecimal(packets: pd.DataFrame) -> list[str]:
    schema = parts.select("packets", aql.ENCODED_COLUMNS)
    table = pa.Table.from_pandas(packets, schema, preserve_index=False)
    return [packet.tobytes().hex() for packet in aql.encode(table)]
