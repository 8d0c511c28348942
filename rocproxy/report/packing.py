"""Packs JSON and columns of 64-bit integers into text that assets/unpack.js reads.

A block is the base64 of a zlib stream: JSON, a zero byte, and the columns. A column has a byte for
each row if some are null. Its known values follow, less their minimum, as planes: every lowest
byte, then every second byte, and so on. A column that moves in small steps stores the steps.
"""

import base64
import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rocproxy.analysis.statistics import Integers
from rocproxy.trace.compute.arrays import Mask

_EFFORT = 3  # Higher levels take several times as long, for a few percent.


@dataclass(frozen=True)
class Column:
    """A column to pack. `values` leaves out the nulls, and `known` marks the other rows.

    If `text` is set, the values are the numbers that `Names` gave to texts.
    """

    values: Integers
    known: Mask | None = None
    text: bool = False


def pack(content: Mapping[str, Any], tables: Mapping[str, Mapping[str, Column]]) -> str:
    """Return a block. Columns with no known value are left out."""
    body = bytearray()
    layout = {
        table: {name: _append(body, one) for name, one in columns.items() if len(one.values)}
        for table, columns in tables.items()
    }
    header = json.dumps({"content": content, "tables": layout}, allow_nan=False).encode()
    return base64.b64encode(zlib.compress(header + b"\0" + body, _EFFORT)).decode()


def _append(body: bytearray, column: Column) -> dict[str, Any]:
    at, values, first = len(body), column.values, None
    rows = len(values if column.known is None else column.known)
    if rows > len(values):
        body += np.asarray(column.known).tobytes()
    # Differences may wrap. The reader's sums wrap likewise.
    steps = np.diff(values, prepend=values[:1])
    distance_from_max = int(values.max()) * len(values) - values.sum(dtype=float)
    if 4 * np.abs(steps).sum(dtype=float) < distance_from_max:
        values, first = steps, str(values[0])
    bias = values.min()
    width = ((int(values.max()) - int(bias)).bit_length() + 7) // 8
    body += (values - bias).view(np.uint8).reshape(-1, 8).T[:width].tobytes()
    sizes = {"at": at, "rows": rows, "known": len(values), "width": width}
    # As text, because JavaScript would round these numbers.
    return sizes | {"first": first, "bias": str(bias), "text": column.text}
