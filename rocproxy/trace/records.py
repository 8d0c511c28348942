"""Plain records: rows of tables, and dataclasses built from JSON that may be damaged.

This module runs before the traced program starts, so it uses the standard library only.
"""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from types import UnionType
from typing import Any, TypeVar, cast, get_args, get_origin

Row = Mapping[str, Any]
"""A row of a table, by its columns' names."""

_Record = TypeVar("_Record")


def from_json(record: type[_Record], content: object) -> _Record:
    """Return `content` as a `record`. Raise TypeError or ValueError if it does not fit."""
    return cast(_Record, _convert(record, content, "its content"))


def _convert(type_: Any, value: Any, name: str) -> Any:
    origin, arguments = get_origin(type_), get_args(type_)
    if type_ is Any:
        return value
    if origin is UnionType:  # always `X | None`
        return None if value is None else _convert(arguments[0], value, name)
    expected: Any = dict if is_dataclass(type_) else origin or type_
    if type(value) is not expected:
        raise TypeError(f"{name} is of type {type(value).__name__}, not {expected.__name__}")
    if origin is list:
        return [_convert(arguments[0], item, name) for item in value]
    if origin is dict:
        return {arguments[0](key): _convert(arguments[1], value[key], name) for key in value}
    if expected is dict:
        # A later rocproxy may add fields without raising the format version.
        known = [one for one in fields(type_) if one.name in value]
        return type_(**{one.name: _convert(one.type, value[one.name], one.name) for one in known})
    return value
