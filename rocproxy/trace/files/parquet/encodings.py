"""Parquet's encodings of one column. Widths are powers of two, which numpy packs at once."""

from enum import IntEnum
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rocproxy.trace.compute import arrays
from rocproxy.trace.files.parquet.thrift import varint, zigzag

_DELTA_BLOCK = 4096
_SAMPLE = 256  # The first values are usually enough to see that a column varies.


class Encoding(IntEnum):
    """The encodings that we use, by Parquet's numbers."""

    PLAIN = 0
    RLE = 3
    DELTA_BINARY_PACKED = 5
    RLE_DICTIONARY = 8


class Values(NamedTuple):
    """The values of a column that are not null, encoded."""

    encoding: Encoding
    data: bytes
    dictionary: bytes = b""
    dictionary_size: int = 0
    bounds: tuple[int, int] | None = None
    """The least and the greatest, if the values are integers."""


def levels(column: pa.Array) -> bytes:
    """Encode which rows of a nullable column have a value. Arrow's bitmap is already that."""
    rows = len(column)
    if column.null_count in (0, rows):
        encoded = _run(rows, bytes([column.null_count == 0]))
    else:
        encoded = _groups(rows) + column.buffers()[0][: -(-rows // 8)].to_pybytes()
    return len(encoded).to_bytes(4, "little") + encoded


def values(column: pa.Array, rising: bool) -> Values:
    """Encode a column.

    `rising` says that its values seldom repeat: 64-bit ones that mostly move by small steps, or
    binary ones that all have one length.
    """
    count = len(column) - column.null_count
    if not count:
        return Values(Encoding.PLAIN, b"")
    if column.type == pa.bool_():
        present = column.drop_null() if column.null_count else column
        return Values(Encoding.PLAIN, present.buffers()[1][: -(-count // 8)].to_pybytes())
    if column.type == pa.binary() and rising:
        return Values(Encoding.PLAIN, _plain_blobs(column, count))
    if column.type == pa.binary():
        column = column.dictionary_encode()
    if pa.types.is_dictionary(column.type):
        texts, data = column.dictionary, _indexed(_present(column.indices), count)
        return Values(Encoding.RLE_DICTIONARY, data, _plain(texts), len(texts))
    numbers = _present(column)
    if len(numbers) == 1:
        data, only = b"\1" + _run(count, b"\0"), numbers.item()
        return Values(Encoding.RLE_DICTIONARY, data, numbers.tobytes(), 1, (only, only))
    if rising:
        data = _deltas(numbers.view(np.int64))
        return Values(Encoding.DELTA_BINARY_PACKED, data, bounds=_bounds(numbers))
    codes, unique = arrays.factorize(numbers)
    data = _indexed(codes, count)
    return Values(Encoding.RLE_DICTIONARY, data, unique.tobytes(), len(unique), _bounds(unique))


def _bounds(numbers: NDArray[Any]) -> tuple[int, int]:
    # Quicker than `min` and `max`, most of all on the few values of a dictionary.
    return numbers.item(numbers.argmin()), numbers.item(numbers.argmax())


def _present(column: pa.Array) -> NDArray[Any]:
    """Return the integers that are not null, or only one of them if they are all equal."""
    numbers = arrays.values_of(column, arrays.dtype_of(column.type))
    if column.null_count:
        valid, rows = _unpack(column.buffers()[0].to_pybytes(), len(column))
        # Comparing all rows costs less than gathering most of them.
        promising = 4 * len(rows) > len(column) and not _differ(numbers[rows[:_SAMPLE]])
        if promising and not np.count_nonzero((numbers != numbers[rows[0]]) & valid):
            return numbers[rows[:1]]
        numbers = numbers.take(rows, mode="wrap")
    return numbers if _differ(numbers[:_SAMPLE]) or _differ(numbers) else numbers[:1]


def _differ(numbers: NDArray[Any]) -> bool:
    return bool(np.count_nonzero(numbers != numbers[0]))


@lru_cache(maxsize=8)  # the columns of one type of packet share their nulls
def _unpack(bitmap: bytes, length: int) -> tuple[arrays.Mask, NDArray[np.intp]]:
    bits = np.unpackbits(np.frombuffer(bitmap, np.uint8), count=length, bitorder="little")
    return bits.view(np.bool_), np.flatnonzero(bits.view(np.bool_))


def _indexed(codes: NDArray[Any], count: int) -> bytes:
    """Encode `count` positions in a dictionary. If they are all equal, `codes` has only one."""
    largest = int(codes.max())
    bits = next(bits for bits in (1, 2, 4, 8, 16, 32) if largest < 1 << bits)
    dtype = f"u{max(bits // 8, 1)}"
    if len(codes) == 1:
        data = _run(count, codes.astype(dtype).tobytes())
    else:
        padded = np.zeros(count + -count % 8, dtype)
        padded[:count] = codes
        data = _groups(count) + _pack(padded, bits).tobytes()
    return bytes([bits]) + data


def _pack(codes: NDArray[Any], bits: int) -> NDArray[Any]:
    """Fold pairs of bytes into one, until all eight bits of each are used."""
    while bits < 8:
        pairs = codes.view(np.uint16)
        codes, bits = (pairs | pairs >> (8 - bits)).astype(np.uint8), 2 * bits
    return codes


def _plain(column: pa.Array) -> bytes:
    """Encode strings, each after its length."""
    _, offset_buffer, data = column.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32, len(column) + 1).tolist()
    text = data.to_pybytes()
    return b"".join(
        [(end - at).to_bytes(4, "little") + text[at:end] for at, end in pairwise(offsets)]
    )


def _plain_blobs(column: pa.Array, count: int) -> bytes:
    """Encode `count` values of one length as `_plain` would, without a loop in Python."""
    _, offsets, data = column.buffers()
    width = int(np.frombuffer(offsets, np.int32)[len(column)]) // count
    rows = np.empty(count, [("length", "u4"), ("value", f"V{width}")])
    rows["length"], rows["value"] = width, np.frombuffer(data, f"V{width}", count)
    return rows.tobytes()


def _deltas(numbers: NDArray[np.int64]) -> bytes:
    """Encode two or more numbers as differences, in blocks of one miniblock each."""
    count = len(numbers) - 1
    steps = np.empty(count + -count % _DELTA_BLOCK, np.int64)
    np.subtract(numbers[1:], numbers[:-1], out=steps[:count])
    steps[count:] = steps[count - 1]
    blocks = steps.reshape(-1, _DELTA_BLOCK)
    pieces = [varint(_DELTA_BLOCK), varint(1), varint(len(numbers)), zigzag(int(numbers[0]))]
    lows, highs = blocks.min(axis=1).tolist(), blocks.max(axis=1).tolist()
    for block, low, high in zip(blocks, lows, highs, strict=True):
        width = next(width for width in (0, 1, 2, 4, 8) if high - low < 1 << 8 * width)
        pieces += [zigzag(low), bytes([8 * width])]
        if width:
            # Narrowing before subtracting is quicker, and gives the same low bytes.
            pieces.append((block.astype(f"u{width}") - low % (1 << 8 * width)).tobytes())
    return b"".join(pieces)


def _run(count: int, value: bytes) -> bytes:
    return varint(count << 1) + value


def _groups(count: int) -> bytes:
    """Return the header of `count` packed values, which come in groups of eight."""
    return varint(-(-count // 8) << 1 | 1)
