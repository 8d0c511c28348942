"""What the arguments of HIP's calls tell: their size, direction and stream."""

import re
from collections.abc import Callable
from typing import Any

import pandas as pd

from rocproxy.formats.import_.hip_functions import hip_function
from rocproxy.trace.tables.copies import DIRECTIONS

_SIZES = ("sizeBytes", "size", "ByteCount")
_STREAMS = ("stream", "hStream")
ARGUMENTS = (*_SIZES, *_STREAMS, "count", "width", "height", "kind")
"""The names of the arguments that are of use."""

_NUMBER = re.compile("0x[0-9a-f]{1,15}|0|[1-9][0-9]{0,17}")
_DIRECTION = re.compile("(host|device)_?to_?(host|device)", re.IGNORECASE)
_FILL_OF_WORDS = re.compile("hipMemsetD(8|16|32)")
_NULL_STREAM = ("nil", "(nil)", "null", "(null)", "nullptr")
_LEGACY_STREAM = 1  # hipStreamLegacy, another name of the null stream


def by_text(texts: "pd.Series[Any]", rule: Callable[[str], Any], dtype: Any) -> "pd.Series[Any]":
    """Apply a rule once to each distinct text. A null stays null."""
    texts = texts.astype("category")
    # The last is for the code -1, of a null.
    values = pd.Series([*map(rule, texts.cat.categories), None], dtype=dtype)
    return values.take(texts.cat.codes.to_numpy()).set_axis(texts.index)


def number_in(text: str) -> int | None:
    """Return the number that a text spells, in decimal or hexadecimal."""
    return int(text, 0) if _NUMBER.fullmatch(text) else None


def direction_in(text: str) -> str | None:
    """Return the direction in a copy's name, or in a `hipMemcpyKind` as a word or a number."""
    if found := _DIRECTION.search(text):
        return f"{found[1]}_to_{found[2]}".lower()
    number = number_in(text)
    return DIRECTIONS[number] if number is not None and number < len(DIRECTIONS) else None


def in_texts(texts: "pd.Series[Any]", pattern: str) -> pd.DataFrame:
    """Return the arguments in one text for each call. `pattern` has {} for an argument's name."""
    columns = {}
    for name in ARGUMENTS:
        search = re.compile(pattern.format(name)).search
        columns[name] = by_text(
            texts,
            lambda text, search=search: (one := search(text)) and one[1],
            "category",  # type: ignore[misc]
        )
    return pd.DataFrame(columns)


def in_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """Return a column for each argument, from `name` and `value` in rows labelled by their call."""
    named = {name: rows["value"][rows["name"] == name] for name in ARGUMENTS}
    return pd.DataFrame({name: one[~one.index.duplicated()] for name, one in named.items()})


def with_arguments(calls: pd.DataFrame, arguments: pd.DataFrame) -> pd.DataFrame:
    """Add `bytes`, `direction` and `stream_handle`. `arguments` has texts, labelled as `calls`."""
    arguments = arguments.reindex(calls.index, columns=ARGUMENTS)
    numbers = {name: by_text(arguments[name], number_in, "Int64") for name in ARGUMENTS}
    kinds = by_text(calls["api"], lambda api: (one := hip_function(api)) and one.kind, "category")
    is_plane = by_text(
        calls["api"], lambda api: bool(re.match("hipMem(cpy|set)2D", api)), "boolean"
    )
    sizes = (numbers["width"] * numbers["height"]).where(is_plane)
    sizes = sizes.fillna(numbers["count"] * by_text(calls["api"], _word_bytes, "Int64"))
    handles = by_text(calls["api"], _implied_stream, "Int64")
    for name in _SIZES:
        sizes = sizes.fillna(numbers[name])
    for name in _STREAMS:
        handles = handles.fillna(by_text(arguments[name], _stream_handle, "Int64"))
    return calls.assign(
        bytes=sizes.where(kinds.isin(["copy", "fill", "allocate"])),
        direction=by_text(arguments["kind"], direction_in, object).where(kinds == "copy"),
        # The argument of a call that creates a stream is where the handle will go.
        stream_handle=handles.where(kinds != "create"),
    )


def _word_bytes(api: str) -> int | None:
    return int(found[1]) // 8 if (found := _FILL_OF_WORDS.match(api)) else None


def _implied_stream(api: str) -> int | None:
    """A copy or fill that takes no stream uses the null stream."""
    takes_none = re.match("hipMem(cpy|set)", api) and not re.search("Async|Stream|_spt", api)
    return 0 if takes_none else None


def _stream_handle(text: str) -> int | None:
    handle = 0 if text.lower() in _NULL_STREAM else number_in(text)
    return 0 if handle == _LEGACY_STREAM else handle
