"""Encodes protobuf a column at a time: an array holds one encoded field for each message."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rocproxy.trace.compute import arrays

Fields = Any
"""An Arrow array of encoded fields, empty where a message has none; or `bytes` for all of them."""

_VARINT, _FIXED64, _DELIMITED = 0, 1, 2


def number(field: int, value: int) -> bytes:
    """Return one integer field."""
    return _varint(field << 3 | _VARINT) + _varint(value)


def nested(field: int, *content: bytes | str) -> bytes:
    """Return one string, or one message of the fields in `content`."""
    body = b"".join(
        one.encode(errors="backslashreplace") if isinstance(one, str) else one for one in content
    )
    return _varint(field << 3 | _DELIMITED) + _varint(len(body)) + body


def numbers(field: int, values: NDArray[Any], present: arrays.Mask | None = None) -> Fields:
    """Return an integer field for each value, or for those that are `present`."""
    return _rows(_varints(field << 3 | _VARINT, values), present)


def fixed_numbers(fields: NDArray[Any], values: NDArray[Any], counts: NDArray[Any]) -> Fields:
    """Return fixed64 fields, numbered 16 or more. Message n gets `counts[n]` of them."""
    tags = _varints(None, fields << 3 | _FIXED64)
    encoded = np.hstack([tags, values.astype("<u8").view(np.uint8).reshape(-1, 8)])
    return _binary(encoded, np.r_[0, np.cumsum(counts)] * encoded.shape[1])


def messages(field: int, *content: Fields, present: arrays.Mask | None = None) -> Fields:
    """Return a string or a message for each row of `content`, or for those that are `present`."""
    whole = joined(*delimited(field, *content))
    return whole if present is None else pc.if_else(present, whole, b"")


def delimited(field: int, *content: Fields) -> list[Fields]:
    """Return the pieces of `messages`, not yet joined: that saves a copy inside another message."""
    lengths = sum(len(one) if isinstance(one, bytes) else np.diff(_offsets(one)) for one in content)
    if isinstance(lengths, int):
        return [nested(field, *content)]
    filled = [one for one in content if isinstance(one, bytes) or one.total_values_length]
    if not all(isinstance(one, bytes) for one in filled) and lengths.min() == lengths.max():
        return [_varint(field << 3 | _DELIMITED) + _varint(int(lengths[0])), *filled]
    return [_rows(_varints(field << 3 | _DELIMITED, lengths)), *filled]


def joined(*fields: Fields) -> Fields:
    """Return each row's fields, one after another."""
    # Joining costs the same for each piece, however small, so merge the constant ones first.
    pieces: list[Fields] = []
    for one in fields:
        if pieces and isinstance(one, bytes) and isinstance(pieces[-1], bytes):
            pieces[-1] += one
        else:
            pieces.append(one)
    return pieces[0] if len(pieces) == 1 else pc.binary_join_element_wise(*pieces, b"")


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)


def _varints(tag: int | None, values: NDArray[Any]) -> NDArray[np.uint8]:
    """Return a row of bytes for each value. Protobuf allows padding, so all have one width."""
    values = values.astype(np.uint64)
    width = max((int(values.max(initial=0)).bit_length() + 6) // 7, 1)
    head = b"" if tag is None else _varint(tag)
    encoded = np.empty((len(values), len(head) + width), np.uint8)
    encoded[:, : len(head)] = np.frombuffer(head, np.uint8)
    for place in range(width):
        more = np.uint8(0x80 if place + 1 < width else 0)
        encoded[:, len(head) + place] = (values >> np.uint64(7 * place)).astype(np.uint8) | more
    return encoded


def _rows(encoded: NDArray[np.uint8], present: arrays.Mask | None = None) -> Fields:
    if present is None:
        return _binary(encoded, np.arange(len(encoded) + 1) * encoded.shape[1])
    return _binary(encoded[present], np.r_[0, np.cumsum(present)] * encoded.shape[1])


def _binary(data: NDArray[np.uint8], offsets: NDArray[Any]) -> Fields:
    buffers = [None, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(data.reshape(-1))]
    return pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers)


def _offsets(fields: Fields) -> NDArray[np.int32]:
    return np.frombuffer(fields.buffers()[1], np.int32)[fields.offset :][: len(fields) + 1]
