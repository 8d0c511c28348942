"""Writes rows of text a column at a time, for CSV and JSON."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rocproxy.trace.compute import arrays

Piece = Any
"""A `str` for all rows, or a value for each: integers, or an Arrow array. Null is left empty."""

FORMULA = r"^(?:\s*[=+\-@＝＋－＠]|[\t\r\n'])"  # noqa: RUF001 (spreadsheets take the wide forms too)
"""The texts before which `defused` puts an apostrophe. Taking one off gives the text back."""

_BYTES_AT_ONCE = 16 << 20
_HEX_PAIRS = np.frombuffer(bytes(range(256)).hex().encode(), np.uint16)


def write_rows(file: BinaryIO, pieces: Iterable[Piece], rows: int, skip: int = 0) -> None:
    """Write each row's pieces one after another, except for the first `skip` bytes of all."""
    if not rows:
        return
    columns: list[Piece] = []
    for piece in map(_simplified, pieces):
        if columns and isinstance(piece, str) and isinstance(columns[-1], str):
            columns[-1] += piece
        else:
            columns.append(piece)
    # In memory a name is held only once, but as text a batch can take gigabytes. So cut it up.
    ends = np.cumsum(sum((_widths(column) for column in columns), np.zeros(rows, np.int64)))
    cuts = np.unique(ends.searchsorted(np.arange(0, ends[-1] + 1, _BYTES_AT_ONCE)))
    for first, end in pairwise([*cuts.tolist(), rows]):
        texts = [
            one if isinstance(one, str) else one[first:end].cast(pa.string()) for one in columns
        ]
        lines = pc.binary_join_element_wise(
            *texts, pa.nulls(end - first, pa.string()), "", null_handling="replace"
        )
        file.write(content(lines)[skip:])
        skip = 0


def content(values: pa.Array) -> memoryview:
    """Return the bytes of all the strings of an array, end to end."""
    offsets = np.frombuffer(values.buffers()[1], np.int32)[values.offset :]
    return memoryview(values.buffers()[2] or b"")[offsets[0] : offsets[len(values)]]


def separated(cells: Iterable[Piece]) -> list[Piece]:
    """Return the pieces of a line of CSV."""
    return [*[piece for cell in cells for piece in (",", cell)][1:], "\n"]


def header(names: Iterable[str]) -> bytes:
    """Return the first line of a CSV file."""
    return "".join(separated(f'"{name}"' for name in names)).encode()


def rewritten(column: "pd.Series[Any]", rewrite: Callable[[pa.Array], pa.Array]) -> Piece:
    """Return a column of categories after applying `rewrite` to its distinct texts."""
    codes = column.cat.codes.to_numpy()
    texts = pa.array(column.cat.categories.to_numpy(object), pa.string())
    return pa.DictionaryArray.from_arrays(
        arrays.numbers(codes, pa.int32(), codes >= 0), rewrite(texts)
    )


def picked(texts: Sequence[str] | pa.Array, picks: NDArray[Any]) -> Piece:
    """Return `texts[pick]` for each pick."""
    return pa.DictionaryArray.from_arrays(picks, pa.array(texts, pa.string()))


def defused(texts: pa.Array) -> pa.Array:
    """Put an apostrophe before each text that a spreadsheet would run as a formula."""
    risky = pc.match_substring_regex(texts, FORMULA)
    return pc.if_else(risky, pc.binary_join_element_wise("'", texts, ""), texts)


def quoted(texts: pa.Array) -> pa.Array:
    """Return texts as cells of CSV, which no spreadsheet runs."""
    return pc.binary_join_element_wise(
        '"', pc.replace_substring(defused(texts), '"', '""'), '"', ""
    )


def hexadecimal(column: "pd.Series[Any]") -> Piece:
    """Return unsigned numbers as 0x7f00."""
    picks, values = pd.factorize(column)
    raw = np.asarray(values.to_numpy(np.uint64), ">u8").view(np.uint8)
    digits = pa.Array.from_buffers(
        pa.binary(16), len(values), [None, pa.py_buffer(_HEX_PAIRS[raw])]
    )
    short = pc.ascii_lpad(pc.ascii_ltrim(digits.cast(pa.string()), "0"), 1, "0")
    texts = pc.binary_join_element_wise("0x", short, "")
    return pa.DictionaryArray.from_arrays(arrays.numbers(picks, pa.int32(), picks >= 0), texts)


def _simplified(piece: Piece) -> Piece:
    """Return a column as an Arrow array, or as one `str` if it is the same in every row."""
    if isinstance(piece, str):
        return piece
    column = piece if isinstance(piece, pa.Array) else pa.array(piece)
    if column.null_count == len(column):
        return ""
    values = column.indices if pa.types.is_dictionary(column.type) else column
    if pa.types.is_integer(values.type) and not column.null_count:
        numbers = values.to_numpy()
        if numbers[0] == numbers[-1] and (numbers == numbers[0]).all():
            return str(column[0].as_py())
    return column


def _widths(column: Piece) -> Any:
    """Return about how many bytes each row takes."""
    if isinstance(column, str):
        return len(column)
    if not pa.types.is_dictionary(column.type):
        return 20
    lengths = pc.binary_length(column.dictionary)
    longest = pc.max(lengths).as_py()
    return longest if longest <= 64 else lengths.take(column.indices).fill_null(0).to_numpy()
