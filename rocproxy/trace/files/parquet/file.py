"""A Parquet file of one row group, with one data page a column.

The numbers in each structure are those of its fields in the format's parquet.thrift.
"""

import base64
import zlib
from collections.abc import Container, Mapping, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from rocproxy.trace.files.parquet import encodings
from rocproxy.trace.files.parquet.encodings import Encoding
from rocproxy.trace.files.parquet.statistics import (
    TYPE_DEFINED_ORDER,
    ColumnStatistics,
    encode_statistics,
    stored_statistics,
)
from rocproxy.trace.files.parquet.thrift import Value, binary, i32, i64, sequence, struct
from rocproxy.trace.tables.schema import TEXT

_MAGIC = b"PAR1"
_FORMAT_VERSION = 2
_BOOLEAN, _INT32, _INT64, _BYTE_ARRAY = 0, 1, 2, 6
_UTF8, _UINT_64 = 0, 14
_DATA_PAGE, _DICTIONARY_PAGE = 0, 2
_ZSTD = 6

_PHYSICAL_TYPES = {
    pa.bool_(): _BOOLEAN,
    pa.int32(): _INT32,
    pa.int64(): _INT64,
    pa.uint64(): _INT64,
    pa.binary(): _BYTE_ARRAY,
    TEXT: _BYTE_ARRAY,
}
_CONVERTED_TYPES = {pa.uint64(): _UINT_64, TEXT: _UTF8}
_ALWAYS_USED = {Encoding.PLAIN, Encoding.RLE}
_ENCODINGS_USED = {
    main: sequence([i32(one) for one in sorted({*_ALWAYS_USED, main})]) for main in Encoding
}

_codec = pa.Codec("zstd", compression_level=-3)


class _Pages(NamedTuple):
    """A column's pages, before they get their place in a file."""

    dictionary: bytes
    data: bytes
    encoding: Encoding
    unpacked: int  # bytes before compression
    statistics: ColumnStatistics | None


class _Schema(NamedTuple):
    """A schema as a footer states it. It is worked out once for all the parts of a table."""

    elements: Value
    key_values: Value  # From these, readers restore the Arrow schema exactly.
    orders: Value
    physical_types: list[int]
    paths: list[Value]


def encode(table: pa.Table, rising: Container[str] = ()) -> bytearray:
    """Return a table of one or more rows as a file. The columns in `rising` are delta-encoded."""
    schema, columns = table.schema, table.columns
    for at, column in enumerate(columns):
        # `depth` is declared without nulls, for speed, but another profiler can make it unknown.
        if column.null_count and not schema.field(at).nullable:
            schema = schema.set(at, schema.field(at).with_nullable(True))
    pages = [
        _encode_column(field, column, field.name in rising)
        for field, column in zip(schema, columns, strict=True)
    ]
    return _assemble(schema, table.num_rows, pages)


def with_columns(file: bytes, columns: pa.Table, rising: Container[str] = ()) -> bytearray:
    """Return a file of `encode` with some columns replaced. The others are copied undecoded."""
    reader = pq.ParquetFile(pa.BufferReader(file))
    schema, stored, names = reader.schema_arrow, reader.metadata.row_group(0), columns.column_names
    pages = [
        _encode_column(schema.field(at), columns[name], name in rising)
        if name in names
        else _copy_column(file, stored.column(at))
        for at, name in enumerate(schema.names)
    ]
    return _assemble(schema, stored.num_rows, pages)


def _encode_column(field: pa.Field, chunks: pa.ChunkedArray, rising: bool) -> _Pages:
    # The encodings take buffers as they are, from their first bit.
    whole = chunks.num_chunks == 1 and chunks.chunk(0).offset == 0
    column = chunks.chunk(0) if whole else pa.concat_arrays(chunks.chunks)
    values = encodings.values(column, rising)
    dictionary, dictionary_size = b"", 0
    if values.dictionary_size:
        dictionary, dictionary_size = _dictionary_page(values.dictionary_size, values.dictionary)
    levels = encodings.levels(column) if field.nullable else b""
    data, data_size = _data_page(len(column), values.encoding, levels, values.data)
    statistics = ColumnStatistics(column.null_count, values.bounds)
    return _Pages(dictionary, data, values.encoding, dictionary_size + data_size, statistics)


def _copy_column(file: bytes, stored: pq.ColumnChunkMetaData) -> _Pages:
    data = stored.data_page_offset
    start = stored.dictionary_page_offset or data
    end = start + stored.total_compressed_size
    unpacked, statistics = stored.total_uncompressed_size, stored_statistics(stored)
    return _Pages(
        file[start:data], file[data:end], _main_encoding(stored.encodings), unpacked, statistics
    )


@cache
def _main_encoding(names: tuple[str, ...]) -> Encoding:
    [main] = {Encoding[name] for name in names} - _ALWAYS_USED or {Encoding.PLAIN}
    return main


def _assemble(schema: pa.Schema, length: int, columns: Sequence[_Pages]) -> bytearray:
    file, rows = bytearray(_MAGIC), i64(length)
    described = _describe(schema.serialize().to_pybytes())
    chunks = [
        _add_column(file, *column, rows)
        for column in zip(described.physical_types, described.paths, columns, strict=True)
    ]
    unpacked = sum(pages.unpacked for pages in columns)
    row_group = struct({1: sequence(chunks), 2: i64(unpacked), 3: rows})  # RowGroup
    _, footer = struct(  # FileMetaData
        {
            1: i32(_FORMAT_VERSION),
            2: described.elements,
            3: rows,
            4: sequence([row_group]),
            5: described.key_values,
            7: described.orders,
        }
    )
    file += footer + len(footer).to_bytes(4, "little") + _MAGIC
    return file


def _add_column(
    file: bytearray, physical_type: int, path: Value, pages: _Pages, rows: Value
) -> Value:
    """Append a column's pages, and return its ColumnChunk."""
    start = len(file)
    file += pages.dictionary
    file += pages.data
    metadata = {  # ColumnMetaData
        1: i32(physical_type),
        2: _ENCODINGS_USED[pages.encoding],
        3: path,
        4: i32(_ZSTD),
        5: rows,
        6: i64(pages.unpacked),
        7: i64(len(file) - start),
        9: i64(start + len(pages.dictionary)),
    }
    if pages.dictionary:
        metadata[11] = i64(start)
    if pages.statistics:
        metadata[12] = encode_statistics(pages.statistics, 32 if physical_type == _INT32 else 64)
    return struct({2: i64(0), 3: struct(metadata)})


@lru_cache(maxsize=64)  # the next part mostly has the same dictionaries
def _dictionary_page(size: int, body: bytes) -> tuple[bytes, int]:
    return _page(_DICTIONARY_PAGE, {7: struct({1: i32(size), 2: i32(Encoding.PLAIN)})}, body)


@lru_cache(maxsize=16)  # columns that are null, constant or rise together have equal pages
def _data_page(rows: int, encoding: Encoding, levels: bytes, data: bytes) -> tuple[bytes, int]:
    header = struct({1: i32(rows), 2: i32(encoding), 3: i32(Encoding.RLE), 4: i32(Encoding.RLE)})
    return _page(_DATA_PAGE, {5: header}, levels + data)


def _page(type_: int, own_header: Mapping[int, Value], body: bytes) -> tuple[bytes, int]:
    """Return a page, and its size before compression."""
    packed = _codec.compress(body, asbytes=True)
    signed_crc = (zlib.crc32(packed) ^ 1 << 31) - (1 << 31)
    _, header = struct(  # PageHeader
        {1: i32(type_), 2: i32(len(body)), 3: i32(len(packed)), 4: i32(signed_crc), **own_header}
    )
    return header + packed, len(header) + len(body)


@cache
def _describe(serialized: bytes) -> _Schema:
    """Translate a serialized Arrow schema into Parquet's terms."""
    schema = pa.ipc.read_schema(pa.py_buffer(serialized))
    elements = [struct({4: binary(b"schema"), 5: i32(len(schema))})]
    for field in schema:
        element = {  # SchemaElement
            1: i32(_PHYSICAL_TYPES[field.type]),
            3: i32(int(field.nullable)),
            4: binary(field.name.encode()),
        }
        if field.type in _CONVERTED_TYPES:
            element[6] = i32(_CONVERTED_TYPES[field.type])
        elements.append(struct(element))
    keys = {**(schema.metadata or {}), b"ARROW:schema": base64.b64encode(serialized)}
    pairs = [struct({1: binary(key), 2: binary(value)}) for key, value in keys.items()]
    return _Schema(
        elements=sequence(elements),
        key_values=sequence(pairs),
        orders=sequence([TYPE_DEFINED_ORDER] * len(schema)),
        physical_types=[_PHYSICAL_TYPES[field.type] for field in schema],
        paths=[sequence([binary(name.encode())]) for name in schema.names],
    )
