"""Reads one of rocprofv3's tables, as rocprofv3 wrote it or as a spreadsheet saved it again.

Arrow parses the lines that are proper CSV. The others are mended first: rocprofv3 does not escape
the quotes in a name, and a marker's message may span lines.
"""

import io
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from rocproxy.errors import SourceError
from rocproxy.formats.import_.reading import Reading, excerpt, lines_of, open_text

_HEADER_WITHIN = 20  # lines
_MOST_LINES_IN_A_CELL = 64
_MOST_COLUMNS = 256
_LONGEST_HEADER = 1 << 14
_QUOTED = r'"[^"]*(?:""[^"]*)*"'
_NUMBER = re.compile(r"[0-9]{1,30}(?:[.,][0-9]{1,30})?(?:[eE]\+?[0-9]{1,2})?")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}([,.' \xa0\u202f])[0-9]{3}(?:\1[0-9]{3}){0,5}")
_FREE_TEXT = ("Kernel_Name", "Function")
_TEXT = (*_FREE_TEXT, "Direction", "Agent_Type", "Name", "Domain", "Guid")


@dataclass(frozen=True)
class Header:
    """A table's column names, as `key` gives them."""

    keys: list[str]
    separator: str
    line: int

    def has(self, *columns: str) -> bool:
        """Say whether the table has all of these columns."""
        return all(key(column) in self.keys for column in columns)


def key(column: str) -> str:
    """Return a column's name without case, spaces or punctuation, which users may change."""
    return re.sub(r"[\W_]", "", column).lower()


def find_header(file: TextIO, known: Collection[str]) -> Header | None:
    """Read up to the first line that names two of the `known` columns."""
    wanted = set(map(key, known))
    for number in range(1, _HEADER_WITHIN + 1):
        line = file.readline(_LONGEST_HEADER)
        separator = max(",;\t", key=line.count)
        keys = [key(name) for name in line.split(separator)]
        if len(wanted.intersection(keys)) >= 2:
            return Header(keys, separator, number)
    return None


def read_table(
    path: Path, needed: Collection[str], optional: Collection[str], reading: Reading
) -> pd.DataFrame:
    """Return columns as int64 or categories. Rows that cannot be read are counted in `reading`.

    `attrs["exponents"]` says whether a number had an exponent, which rocprofv3 never writes.
    `attrs["agents_by_type"]` says whether agents are spelled "GPU 0". A CPU is then -1.
    """
    with _open(path) as file:
        header = find_header(file, needed) or Header([], ",", 0)
        if absent := [name for name in needed if not header.has(name)]:
            raise SourceError(
                f"{path} has no column {absent[0]}. Import the file as rocprofv3 wrote it."
            )
        if len(header.keys) > _MOST_COLUMNS:
            raise SourceError(f"{path} has over {_MOST_COLUMNS} columns. Delete the added ones.")
        if header.line > 1:
            reading.notes.append(f"What stands above the column names of {path} is left out.")
        table = _Table(path, header, [*needed, *filter(header.has, optional)], reading)
        pieces = [table.read(block, file) for block in reading.blocks(file)]
    reading.files.append(path)
    frame: pd.DataFrame = pa.concat_tables(pieces or [table.read("", io.StringIO())]).to_pandas()
    frame.attrs["exponents"] = table.exponents
    frame.attrs["agents_by_type"] = table.agents_by_type
    return frame


def _open(path: Path) -> TextIO:
    """Open a table. If its lines end in a bare line feed, a carriage return is part of a name."""
    with open_text(path, newline="") as file:
        saved_again = file.readline(_LONGEST_HEADER).endswith(("\r", "\r\n"))
    return open_text(path, newline=None if saved_again else "\n")


class _Table:
    def __init__(self, path: Path, header: Header, columns: list[str], reading: Reading) -> None:
        self._path, self._header, self._reading = path, header, reading
        self._places = {name: header.keys.index(key(name)) for name in columns}
        self._line = header.line + 1
        self.exponents = self.agents_by_type = False
        mark, count = header.separator, len(header.keys)
        plain = f'[^{mark}"\r\n]*'
        cell, padded = f"(?:{plain}|{_QUOTED})", f"(?:{plain}| *{_QUOTED} *)"
        self._proper = f"{cell}(?:{mark}{cell}){{{count - 1}}}"
        self._padded = re.compile(f"{padded}(?:{mark}{padded}){{{count - 1}}}")
        before = next((self._places[name] for name in _FREE_TEXT if name in columns), 0)
        opening = f'((?:{cell}{mark}){{{before}}})"'
        self._opening = re.compile(opening)
        self._unescaped = re.compile(
            f'{opening}(.*)"((?:{mark}{cell}){{{count - before - 1}}})', re.DOTALL
        )

    def read(self, block: str, file: TextIO) -> pa.Table:
        """Return the rows of a block. A cell that goes on past its end is taken from `file`."""
        for _ in range(_MOST_LINES_IN_A_CELL):
            last = block[block.rfind("\n", 0, -1) + 1 :].removesuffix("\n")
            if self._mended(last) or not (more := file.readline()):
                break
            block += more
        lines = lines_of(block)
        numbers = np.arange(self._line, self._line + len(lines))
        self._line += len(lines)
        proper = pc.match_substring_regex(lines, f"^{self._proper}$")
        blank = pc.match_substring_regex(lines, r'^[\s,;"]*$')
        if not pc.all(pc.and_not(proper, blank)).as_py():
            kept = dict(self._rows(lines.to_pylist(), proper.to_pylist(), blank.to_pylist()))
            numbers, block = numbers[np.fromiter(kept, np.intp)], "\n".join(kept.values())
        return self._typed(self._parsed(block), numbers)

    def _rows(
        self, lines: list[str], proper: list[bool], blank: list[bool]
    ) -> Iterator[tuple[int, str]]:
        """Yield each row as proper CSV, after the position of its first line."""
        remaining = iter(range(len(lines)))
        for at in remaining:
            if blank[at]:
                continue
            text = lines[at]
            row, end = text if proper[at] else self._mended(text), at + 1
            last = min(len(lines), at + _MOST_LINES_IN_A_CELL)
            while not row and end < last and self._continues(text, lines[end], proper[end]):
                text, end = f"{text}\n{lines[end]}", end + 1
                row = self._mended(text)
            if row:
                yield at, row
                list(islice(remaining, end - at - 1))  # Pass over the row's other lines.
            else:
                why = f"{excerpt(lines[at])} does not have the {len(self._header.keys)} columns"
                self._reading.unread(self._path, self._line - len(lines) + at, why)

    def _continues(self, text: str, line: str, proper: bool) -> bool:
        return not proper and bool(self._opening.match(text)) and not self._opening.match(line)

    def _mended(self, text: str) -> str | None:
        text = text.removesuffix("\r")
        if self._padded.fullmatch(text):
            mark = self._header.separator
            cells = re.findall(f' *({_QUOTED}|[^{mark}"]*) *{mark}', text + mark)
            return mark.join(cells)
        if found := self._unescaped.fullmatch(text):
            return '{}"{}"{}'.format(found[1], found[2].replace('"', '""'), found[3])
        return None

    def _parsed(self, block: str) -> pa.Table:
        names = [str(place) for place in self._places.values()]
        if not block:
            return pa.schema([(name, pa.string()) for name in names]).empty_table()
        data = block.encode()
        return arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(
                column_names=[str(place) for place in range(len(self._header.keys))],
                block_size=len(data) + 1,
                use_threads=False,
            ),
            arrow_csv.ParseOptions(delimiter=self._header.separator, newlines_in_values=True),
            arrow_csv.ConvertOptions(
                include_columns=names, column_types=dict.fromkeys(names, pa.string())
            ),
        )

    def _typed(self, cells: pa.Table, numbers: np.ndarray) -> pa.Table:
        columns, good = {}, np.ones(cells.num_rows, np.bool_)
        for name, place in self._places.items():
            texts = cells[str(place)].combine_chunks()
            columns[name] = _texts(name, texts) if name in _TEXT else self._integers(name, texts)
            bad = np.flatnonzero(good & columns[name].is_null().to_numpy(zero_copy_only=False))
            if len(bad):
                why = f"{name} is {excerpt(texts[bad[0]].as_py())}"
                why += "" if name in _TEXT else ", which is not plainly a whole number"
                self._reading.unread(self._path, int(numbers[bad[0]]), why, len(bad))
                good[bad] = False
        return pa.table(columns).filter(good)

    def _integers(self, name: str, texts: pa.Array) -> pa.Array:
        if (
            pc.all(pc.ascii_is_decimal(texts)).as_py()
            and pc.max(pc.utf8_length(texts)).as_py() < 19
        ):
            return texts.cast(pa.int64())
        distinct = texts.dictionary_encode()
        values = [text.strip() for text in distinct.dictionary.to_pylist()]
        cpus = []
        if name.endswith("Agent_Id"):
            self.agents_by_type |= any(value.upper().startswith("GPU") for value in values)
            cpus = [at for at, value in enumerate(values) if value.upper().startswith("CPU")]
            values = [value.rpartition(" ")[2] for value in values]
        # 1.000 may be one or a thousand. Another value, such as 1.024, can tell.
        grouped = (
            _GROUPED.fullmatch(value) for value in values if value[-4:] not in (".000", ",000")
        )
        marks = {found[1] for found in grouped if found}
        if self._header.separator == ",":
            marks.add(",")
        numbers = [_whole(value, marks) for value in values]
        for at in cpus:
            numbers[at] = -1
        self.exponents |= any(n and "e" in v.lower() for n, v in zip(numbers, values, strict=True))
        return pa.array(numbers, pa.int64()).take(distinct.indices)


def _texts(name: str, texts: pa.Array) -> pa.Array:
    texts = pc.utf8_trim(texts, " ") if name != "Function" else texts
    if name == "Kernel_Name":
        texts = pc.if_else(pc.equal(texts, ""), None, texts)
    return texts.dictionary_encode()


def _whole(text: str, thousands_marks: Collection[str]) -> int | None:
    """Return a number however a spreadsheet spelled it, or None if it is unclear or not whole."""
    if grouped := _GROUPED.fullmatch(text):
        if text[-4:] in (".000", ",000") and len(text) < 8 and grouped[1] not in thousands_marks:
            return None
        text = text.replace(grouped[1], "")
    if not _NUMBER.fullmatch(text):
        return None
    number = Decimal(text.replace(",", "."))
    return int(number) if number == int(number) and number < 1 << 63 else None
