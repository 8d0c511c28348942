"""Rows as plain arrays. A DataFrame of a small part takes longer to make than the part to read."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rocproxy.trace.compute import arrays
from rocproxy.trace.compute.arrays import Mask
from rocproxy.trace.tables.schema import IMPORTED

if TYPE_CHECKING:
    import pandas as pd

NULL = -1
"""The code of a null among texts."""


class Texts(NamedTuple):
    """A column of text: each row's position in `names`, or NULL."""

    codes: NDArray[Any]
    names: NDArray[np.object_]

    def at(self, row: int) -> str | None:
        """Return the text of one row."""
        code = self.codes[row]
        return None if code == NULL else str(self.names[code])

    def among(self, *wanted: str) -> Mask:
        """Say of each row whether it has one of a few texts."""
        found = np.zeros(len(self.codes), np.bool_)
        for code, name in enumerate(self.names.tolist()):
            if name in wanted:
                found |= self.codes == code
        return found


class Columns:
    """Rows of the table `table`, from the part at `path`. Never write to the arrays it gives."""

    def __init__(self, rows: pa.Table, table: str = "packets", path: Path | None = None) -> None:
        self._rows, self._table, self.path = rows, table, path
        self._arrays = {
            name: chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()
            for name, chunks in zip(rows.column_names, rows.columns, strict=True)
        }
        self._texts: dict[str, Texts] = {}

    def __len__(self) -> int:
        return int(self._rows.num_rows)

    def __contains__(self, column: str) -> bool:
        return column in self._arrays

    @cached_property
    def frame(self) -> "pd.DataFrame":
        """The same rows as a DataFrame."""
        from rocproxy.trace.compute.frames import to_frame  # `StoredTrace` does without pandas.

        return to_frame(self._rows, self._table)

    @property
    def process(self) -> int:
        """The process of the first row, and so of a whole part."""
        return int(self._arrays["process"][0].as_py())

    @property
    def is_imported(self) -> bool:
        """Whether the rows come from another tool."""
        return IMPORTED in (self._rows.schema.metadata or ())

    def has_submit_time(self) -> Mask:
        """Say of each packet or copy whether `time` is its submission. It also needs `start`.

        Where an imported source does not tell, `time` repeats `start`.
        """
        if not self.is_imported:
            return np.ones(len(self), np.bool_)
        found: Mask = self.numbers("time") != self.numbers("start", NULL)
        return found

    def where(self, chosen: Mask) -> "Columns":
        """Return some of the rows."""
        return Columns(self._rows.filter(arrays.numbers(chosen, pa.bool_())), self._table)

    def is_text(self, column: str) -> bool:
        """Say whether a column is for `texts`, and not for `numbers`."""
        return bool(pa.types.is_dictionary(self._arrays[column].type))

    def known(self, column: str) -> Mask:
        """Say of each row whether it is not null."""
        return arrays.valid_of(self._arrays[column])

    def numbers(self, column: str, null: int = 0) -> NDArray[Any]:
        """Return integers or booleans in their own width, without a copy if none is null."""
        array = self._arrays[column]
        dtype = arrays.dtype_of(array.type)
        if array.null_count == len(array):
            return np.full(len(array), null, dtype)
        if dtype == np.bool_:
            bits = np.unpackbits(np.frombuffer(array.buffers()[1], np.uint8), bitorder="little")
            values = bits[array.offset : array.offset + len(array)].view(dtype)
        else:
            values = arrays.values_of(array, dtype)
        return (
            np.where(self.known(column), values, dtype.type(null)) if array.null_count else values
        )

    def texts(self, column: str) -> Texts:
        """Return a column of text. Its names are this part's own, and some may have no row."""
        if column not in self._texts:
            array = self._arrays[column]
            names = array.dictionary.to_numpy(zero_copy_only=False)
            self._texts[column] = Texts(arrays.codes_of(array), names)
        return self._texts[column]

    def codes(self, column: str) -> NDArray[Any]:
        """Return just the codes of `texts`. Unlike that, it does not make Arrow import pandas."""
        return arrays.codes_of(self._arrays[column])

    def among(self, column: str, *wanted: str) -> Mask:
        """Return `texts(column).among(*wanted)`, likewise without pandas."""
        names = np.array(self._arrays[column].dictionary.to_pylist(), object)
        return Texts(self.codes(column), names).among(*wanted)

    def values(self, column: str, rows: NDArray[np.intp]) -> list[Any]:
        """Return a few rows of any column as Python's values, with None for null."""
        if self.is_text(column):
            codes, names = self.codes(column)[rows], self._arrays[column].dictionary.to_pylist()
            return [None if code == NULL else names[code] for code in codes.tolist()]
        values, known = self.numbers(column)[rows].tolist(), self.known(column)[rows].tolist()
        return [value if is_known else None for value, is_known in zip(values, known, strict=True)]
