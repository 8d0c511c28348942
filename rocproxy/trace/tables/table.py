"""The definition of a table, from which its storage, checks and exports follow."""

from dataclasses import dataclass

import pyarrow as pa


@dataclass(frozen=True, kw_only=True)
class Table:
    """What rocproxy needs to know about one table."""

    name: str
    schema: pa.Schema
    noun: str
    """What a message calls one row."""
    plural: str
