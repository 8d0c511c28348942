"""A CSV file for each table, safe to open in a spreadsheet."""

from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rocproxy.analysis.axis import Axis
from rocproxy.formats.export import text_rows
from rocproxy.formats.export.columns import blocks
from rocproxy.formats.export.task import ExportTask
from rocproxy.formats.export.text_rows import Piece
from rocproxy.text import plural
from rocproxy.trace.derived import has_stand_ins, submit_times
from rocproxy.trace.tables import TABLES
from rocproxy.trace.tables.table import Table

LONG_TEXTS = "long_texts.csv"

# A spreadsheet's limits. It splits a longer cell, and the rest could be read as a formula.
_CELL_BYTES = 32_000
_SHEET_ROWS = (1 << 20) - 1
_EXACT_BELOW = 10**15

_KEPT_CHARACTERS = 200
_PIECE_CHARACTERS = _CELL_BYTES // 4
_BLOCKS = [f"blocks_{axis}" for axis in "xyz"]


def write(task: ExportTask, folder: Path) -> None:
    """Write every table into `folder`."""
    task.expect(*TABLES)
    cells = _Cells(task, folder / LONG_TEXTS)
    for table in TABLES.values():
        with (folder / f"{table.name}.csv").open("wb") as file:
            file.write(text_rows.header(_column_names(table)))
            for rows in task.in_batches(task.trace.scan_joined(table.name, table.schema.names)):
                if has_stand_ins(table.name, task.trace.lacks):
                    rows["time"] = submit_times(rows, task.trace.lacks)
                text_rows.write_rows(file, text_rows.separated(cells.of(table, rows)), len(rows))
                task.written[table.name] += len(rows)
    task.notes += _notes(task, cells)


def _column_names(table: Table) -> list[str]:
    """Return a table's own columns, and those that `_Cells.of` adds."""
    names = list(table.schema.names)
    if table.name == "packets":
        names += _BLOCKS
    if table.duration:
        names += ["elapsed", "duration"]
    return [*names, "simulated"]


class _Cells:
    """Turns columns into cells, and remembers what a spreadsheet will make of them."""

    def __init__(self, task: ExportTask, long_texts: Path) -> None:
        self.long: set[str] = set()
        self.any_defused = self.any_inexact = False
        self._long_texts = long_texts
        self._simulated = str(task.trace.simulated).lower()
        self._axis = Axis(task.trace.path)

    def of(self, table: Table, rows: pd.DataFrame) -> Iterator[Piece]:
        for field in table.schema:
            yield self._column(rows[field.name], field.type)
        if table.name == "packets":
            yield from (blocks(rows, axis) for axis in "xyz")
        if table.duration:
            start, end = table.duration
            time = rows[table.window[0] if table.window else start]
            self.any_inexact |= bool((time >= _EXACT_BELOW).any())
            yield time + self._axis.shifts(rows["process"])
            yield rows[end] - rows[start]
        yield self._simulated

    def _column(self, column: "pd.Series[Any]", type_: pa.DataType) -> Piece:
        if pa.types.is_dictionary(type_):
            return text_rows.rewritten(column, self._quoted)
        if type_ == pa.uint64():
            return text_rows.hexadecimal(column)
        if pa.types.is_list(type_):
            return self._quoted(pc.binary_join(pa.array(column, type_), "\n"))
        if type_ == pa.binary():
            picks, values = pd.factorize(column)
            return text_rows.picked(["", *(f"0x{value.hex()}" for value in values)], picks + 1)
        return column

    def _quoted(self, texts: pa.Array) -> pa.Array:
        self.any_defused |= bool(pc.match_substring_regex(texts, text_rows.FORMULA).true_count)
        too_long = pc.greater(pc.binary_length(texts), _CELL_BYTES).fill_null(False)
        if too_long.true_count:
            stubs = [self._set_aside(text) for text in texts.filter(too_long).to_pylist()]
            texts = pc.replace_with_mask(texts, too_long, pa.array(stubs))
        return text_rows.quoted(texts)

    def _set_aside(self, text: str) -> str:
        """Write a text to the file of long ones, and return a short one that refers to it."""
        key = f"text-{sha256(text.encode()).hexdigest()[:16]}"
        if key not in self.long:
            with self._long_texts.open("ab") as file:
                if not self.long:
                    file.write(text_rows.header(["key", "piece", "text"]))
                _write_pieces(file, key, text)
            self.long.add(key)
        return f"{text[:_KEPT_CHARACTERS]}... [{key}]"


def _write_pieces(file: BinaryIO, key: str, text: str) -> None:
    pieces = [text[at : at + _PIECE_CHARACTERS] for at in range(0, len(text), _PIECE_CHARACTERS)]
    cells = [f'"{key}"', np.arange(len(pieces)), text_rows.quoted(pa.array(pieces))]
    text_rows.write_rows(file, text_rows.separated(cells), len(pieces))


def _notes(task: ExportTask, cells: _Cells) -> Iterator[str]:
    if not task.trace.timed:
        yield "No GPU times: start, end and duration of packets and copies are empty."
    if cells.any_defused:
        yield (
            "Formulas: text that a spreadsheet would run, or that starts with an apostrophe, has "
            "an apostrophe in front. Take one off to get it back."
        )
    if cells.long:
        yield (
            f"Long texts: {plural(len(cells.long), 'text')} would not fit a spreadsheet's cell. "
            f"The cell ends in a key of {LONG_TEXTS}, which has the whole text in pieces."
        )
    if cells.any_inexact:
        yield (
            "Large numbers: a spreadsheet rounds these times, as it keeps 15 digits. Use the "
            "columns elapsed and duration there."
        )
    if large := [f"{table}.csv" for table, rows in task.written.items() if rows > _SHEET_ROWS]:
        yield (
            f"Many rows: a spreadsheet shows only the first {_SHEET_ROWS:,} of "
            f"{' and '.join(large)}. Export less with --ranks or --window."
        )
