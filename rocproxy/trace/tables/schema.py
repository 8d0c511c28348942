"""The types and the columns that tables share. docs/trace-format.md says what each means.

A part that lacks a column reads it as null, so a new column needs no new format version.
"""

import json
from collections.abc import Container

import pyarrow as pa

DEP_SIGNALS = tuple(f"dep_signal_{slot}" for slot in range(5))
NEVER = (1 << 63) - 1
"""Stands for a null `end` where times are compared."""

IMPORTED = b"imported"  # a key in the metadata of an imported part

TEXT = pa.dictionary(pa.int32(), pa.string())
TEXTS = pa.list_(pa.string())
INT32, INT64, ADDRESS, BOOL = pa.int32(), pa.int64(), pa.uint64(), pa.bool_()

_NULLABLE_DTYPES = {INT32: "Int32", INT64: "Int64", ADDRESS: "UInt64", BOOL: "boolean"}


def columns(*own: tuple[str, pa.DataType]) -> pa.Schema:
    """Return a schema. A name that ends in `?` is a column that can be null."""
    everywhere = [("process", INT32), ("pid", INT32), ("rank?", INT32)]
    fields = [
        pa.field(name.removesuffix("?"), type_, nullable=name.endswith("?"))
        for name, type_ in (*everywhere, *own)
    ]
    return pa.schema(fields, metadata={"pandas": _pandas_metadata(fields)})


def loosened(schema: pa.Schema, names: Container[str]) -> pa.Schema:
    """Return the schema of an imported table, in which the columns `names` can be null too.

    Recorded traces keep the strict one: a column that can be null is slower in pandas.
    """
    fields = [field.with_nullable(field.nullable or field.name in names) for field in schema]
    return pa.schema(fields, metadata={"pandas": _pandas_metadata(fields), IMPORTED: ""})


def _pandas_metadata(fields: list[pa.Field]) -> str:
    # Without this pandas turns an integer column with nulls into floats, which rounds addresses.
    columns = [
        {"name": field.name, "pandas_type": str(field.type), "numpy_type": dtype}
        for field in fields
        if field.nullable and (dtype := _NULLABLE_DTYPES.get(field.type))
    ]
    content = {"index_columns": [], "column_indexes": [], "columns": columns}
    return json.dumps(content, separators=(",", ":"))


SOURCE_LINE = (("function?", TEXT), ("file?", TEXT), ("line?", INT32))
HIP_CALL = (("call?", INT64), ("stream?", INT32))
CALL_SITE = (("stack?", INT32), ("api?", TEXT), ("site?", TEXT), *SOURCE_LINE)
