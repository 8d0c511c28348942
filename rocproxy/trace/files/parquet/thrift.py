"""As much of Thrift's compact protocol as Parquet's metadata needs."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

Value = tuple[int, bytes]  # the protocol's number for its type, and its encoding
_I32, _I64, _BINARY, _LIST, _STRUCT = 5, 6, 8, 9, 12


@lru_cache(maxsize=256)
def varint(number: int) -> bytes:
    """Encode a number that is not negative, seven bits a byte."""
    encoded = bytearray()
    while number > 127:
        encoded.append(number & 127 | 128)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


def zigzag(number: int) -> bytes:
    """Encode a signed number."""
    return varint(number << 1 ^ number >> 63)


@lru_cache(maxsize=256)
def i32(number: int) -> Value:
    """A 32-bit integer or an enumerator."""
    return _I32, zigzag(number)


@lru_cache(maxsize=256)
def i64(number: int) -> Value:
    """A 64-bit integer."""
    return _I64, zigzag(number)


def binary(data: bytes) -> Value:
    """A string."""
    return _BINARY, varint(len(data)) + data


def sequence(items: Sequence[Value]) -> Value:
    """A list of one or more values of one type."""
    size, type_ = len(items), items[0][0]
    head = bytes([size << 4 | type_]) if size < 15 else bytes([0xF0 | type_]) + varint(size)
    return _LIST, head + b"".join([encoded for _, encoded in items])


def struct(fields: Mapping[int, Value]) -> Value:
    """A structure. Its field numbers must rise, by less than 16 at a time."""
    encoded, previous = bytearray(), 0
    for number, (type_, value) in fields.items():
        encoded.append(number - previous << 4 | type_)
        encoded += value
        previous = number
    return _STRUCT, bytes(encoded) + b"\0"
