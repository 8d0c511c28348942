"""Arrow arrays, built straight from buffers.

`pyarrow.array` would import pandas, which costs the collector more time and memory than a small
trace does.
"""

import sys
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

Mask = NDArray[np.bool_]

# Integers that lie this close together index a table, which is quicker than hashing them.
_DIRECT_RANGE = 1 << 16
_FEW_NAMES = 1024


@cache
def dtype_of(type_: pa.DataType) -> np.dtype[Any]:
    """Return numpy's name for an Arrow integer or boolean type."""
    return np.dtype(str(type_))


def numbers(values: NDArray[Any], type_: pa.DataType, valid: Mask | None = None) -> pa.Array:
    """Return integers or booleans, null where `valid` is false."""
    data = np.ascontiguousarray(values, dtype_of(type_))
    buffer = _bits(data) if type_ == pa.bool_() else pa.py_buffer(data)
    return pa.Array.from_buffers(type_, len(values), [_bits(valid), buffer])


def constant(value: int | None, type_: pa.DataType, length: int) -> pa.Array:
    """Return one number, or null, `length` times."""
    if value is None:
        return pa.nulls(length, type_)
    return numbers(np.full(length, value, dtype_of(type_)), type_)


def categories(codes: NDArray[Any], names: Sequence[str], valid: Mask | None = None) -> pa.Array:
    """Return the text `names[code]` for each code, null where `valid` is false."""
    indices = numbers(codes, pa.int32(), valid)
    dictionary = _remembered_strings(tuple(names)) if len(names) <= _FEW_NAMES else _strings(names)
    return pa.DictionaryArray.from_arrays(indices, dictionary, safe=False)


def texts(values: Sequence[str | None], picks: NDArray[Any] | None = None) -> pa.Array:
    """Return `values`, or `values[pick]` for each pick, as categories. Values may repeat."""
    known: dict[str, int] = {}
    codes = np.array(
        [-1 if value is None else known.setdefault(value, len(known)) for value in values], np.int32
    )
    if picks is not None and not known:
        return pa.nulls(len(picks), pa.dictionary(pa.int32(), pa.string()))
    if picks is not None:
        codes = codes.take(picks, mode="wrap")  # which spares the bounds check
    return categories(codes, list(known), codes >= 0)


def blobs(rows: NDArray[np.uint8], valid: Mask) -> pa.Array:
    """Return a binary array that has the next of `rows` wherever `valid` is true."""
    offsets = _offsets(np.where(valid, np.int32(rows.shape[1]), np.int32(0)))
    return pa.Array.from_buffers(
        pa.binary(), len(valid), [_bits(valid), offsets, pa.py_buffer(rows.ravel())]
    )


def values_of(array: pa.Array, dtype: DTypeLike) -> NDArray[Any]:
    """Return a view of an array of integers. What it holds for a null means nothing."""
    return np.frombuffer(array.buffers()[1], dtype)[array.offset : array.offset + len(array)]


def int64_column(table: pa.Table, name: str) -> NDArray[np.int64]:
    """Return `values_of` a table's column of 64-bit integers."""
    chunks = table[name]
    column = chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()
    return values_of(column, np.int64)


def valid_of(array: pa.Array) -> Mask:
    """Return which values of an array are not null."""
    if array.null_count in (0, len(array)):
        return np.full(len(array), not array.null_count)
    bits = np.unpackbits(np.frombuffer(array.buffers()[0], np.uint8), bitorder="little")
    return bits[array.offset : array.offset + len(array)].view(np.bool_)


def codes_of(array: pa.Array) -> NDArray[Any]:
    """Return the codes of an array of text, with -1 for null, in a type with room for one more."""
    small = np.int8 if len(array.dictionary) < 127 else np.int32
    if array.null_count == len(array):
        return np.full(len(array), -1, small)
    codes: NDArray[Any] = values_of(array.indices, dtype_of(array.indices.type)).astype(small)
    if array.null_count:
        codes |= valid_of(array).view(np.int8) - 1  # all ones where null
    return codes


def factorize(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return each integer's position among the distinct ones, and those. Nothing is sorted."""
    low, high = values.min(), values.max()
    span = int(high) - int(low)
    # Addresses and sizes are multiples of a power of two, and without it they often lie close.
    bits = int(np.bitwise_or.reduce(values)) if span >= _DIRECT_RANGE else 1
    shift = (bits & -bits).bit_length() - 1
    if span >> shift < _DIRECT_RANGE and span <= min(np.iinfo(values.dtype).max, sys.maxsize):
        offsets = np.subtract(values, low, out=np.empty(len(values), np.intp), casting="unsafe")
        if shift:
            offsets >>= shift
        seen = np.zeros((span >> shift) + 1, np.bool_)
        seen[offsets] = True
        distinct = np.flatnonzero(seen)
        positions = np.empty(len(seen), np.uint16)
        positions[distinct] = np.arange(len(distinct))
        return positions.take(offsets, mode="wrap"), (distinct << shift).astype(values.dtype) + low
    encoded = numbers(values, pa.from_numpy_dtype(values.dtype)).dictionary_encode()
    return values_of(encoded.indices, np.int32), values_of(encoded.dictionary, values.dtype)


def table_of(schema: pa.Schema, columns: Mapping[str, pa.Array], length: int) -> pa.Table:
    """Return a table of `columns`, with nulls for those of the schema that are left out."""
    nulls = cache(lambda type_: pa.nulls(length, type_))
    arrays = [columns[one.name] if one.name in columns else nulls(one.type) for one in schema]
    return pa.Table.from_arrays(arrays, schema=schema)


def with_columns(table: pa.Table, columns: pa.Table) -> pa.Table:
    """Return `table` with `columns` in place of those of the same names."""
    for name in columns.column_names:
        at = table.schema.get_field_index(name)
        table = table.set_column(at, table.field(at), columns[name])
    return table


def table_of_rows(schema: pa.Schema, rows: Sequence[Mapping[str, Any]]) -> pa.Table:
    """Return a table of Python values, with nulls for the keys that a row leaves out."""
    arrays = [_column([row.get(field.name) for row in rows], field.type) for field in schema]
    return pa.Table.from_arrays(arrays, schema=schema)


def _column(values: list[Any], type_: pa.DataType) -> pa.Array:
    if pa.types.is_dictionary(type_):
        return texts(values)
    if pa.types.is_list(type_):
        items = _strings([item for value in values for item in value])
        buffers = [None, _offsets([len(value) for value in values])]
        return pa.Array.from_buffers(type_, len(values), buffers, children=[items])
    valid = np.array([value is not None for value in values], np.bool_)
    if not valid.any():
        return pa.nulls(len(values), type_)
    return numbers(np.array([value or 0 for value in values], dtype_of(type_)), type_, valid)


def _strings(values: Sequence[str]) -> pa.Array:
    encoded = [value.encode(errors="backslashreplace") for value in values]
    buffers = [None, _offsets([len(one) for one in encoded]), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(values), buffers)


@lru_cache(maxsize=16)  # The next part mostly has the same names.
def _remembered_strings(values: tuple[str, ...]) -> pa.Array:
    return _strings(values)


def _offsets(lengths: Sequence[int] | NDArray[Any]) -> pa.Buffer:
    offsets = np.zeros(len(lengths) + 1, np.int32)
    np.cumsum(lengths, dtype=np.int32, out=offsets[1:])
    return pa.py_buffer(offsets)


def _bits(mask: Mask | None) -> pa.Buffer | None:
    return None if mask is None else pa.py_buffer(np.packbits(mask, bitorder="little"))
