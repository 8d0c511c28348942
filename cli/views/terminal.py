"""Styled lines and tables. Text is never read as markup, and a number is never cut short."""

import json
import os
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.text import Text

from rocproxy.distinct import distinct_names
from rocproxy.text import plural, printable, shorten_kernel

if TYPE_CHECKING:
    import pandas as pd

Cell = str | float | None

_WIDTH_OF_A_FILE = 160
_MIN_NAME_WIDTH = 16
_GAP = "  "
_QUANTITY = re.compile(r"[-+]?\d.*|-")


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # rich would exit with 1, which to some commands is a verdict.


class Terminal:
    """Standard output or standard error, whether or not it is a terminal."""

    def __init__(self, *, stderr: bool = False, full_names: bool = False) -> None:
        # Without a height, rich takes a dumb terminal for 80 columns, whatever COLUMNS says.
        self._console = _Console(
            stderr=stderr, height=25, color_system=None if os.environ.get("NO_COLOR") else "auto"
        )
        self._full_names = full_names
        self._is_screen = self._console.file.isatty()  # FORCE_COLOR does not make it one.
        self._wraps = self._is_screen or "COLUMNS" in os.environ
        self.width = max(self._console.width, _MIN_NAME_WIDTH) if self._wraps else _WIDTH_OF_A_FILE

    def sentence(self, text: str, *, label: str = "", style: str = "") -> None:
        """Print prose, wrapped at spaces. `style` applies to the label that leads it."""
        line = f"{label} {text}" if label else text
        wrapped = Text("\n".join(self.wrap(line, hang=2 if line.startswith(" ") else 0)))
        wrapped.stylize(style, 0, len(label))
        self._console.print(wrapped, soft_wrap=True)

    def outline(self, lines: Iterable[str], style: str = "") -> None:
        """Print indented lines. One that is too long goes on further in."""
        self.lines((piece for line in lines for piece in self.wrap(line)), style)

    def lines(self, lines: Iterable[str], style: str = "") -> None:
        """Print lines unbroken, so that they can be copied."""
        self._console.print(Text("\n".join(map(printable, lines)), style), soft_wrap=True)

    def more(self, hidden: int, noun: str, remark: str = "") -> None:
        """Say how many rows were left out of a table, if any were."""
        if hidden:
            self.outline([f"{_GAP}... {plural(hidden, f'more {noun}')}{remark}"])

    def blank(self) -> None:
        """Print an empty line."""
        self._console.line()

    def clear(self) -> None:
        """Clear the screen, if this is one that can."""
        if self._is_screen:
            self._console.clear()

    def wrap(self, line: str, hang: int = 2) -> list[str]:
        """Break a line at spaces to fit, with the rest `hang` columns beyond its indent."""
        line = printable(line)
        if not self._wraps or len(line) <= self.width:
            return [line]
        return wrap(line, self.width, len(line) - len(line.lstrip()) + hang)

    def kernel(self, name: str, used: int) -> str:
        """Return one C++ name as it fits on a line of which `used` columns are taken."""
        if self._full_names:
            return name
        return shorten_kernel(name, max(self.width - used, _MIN_NAME_WIDTH))

    def kernels(self, names: Iterable[str], used: int) -> dict[str, str]:
        """Return how to show kernels together, no two alike, beside `used` columns."""
        if self._full_names:
            return {name: name for name in names}
        return distinct_names(names, max(self.width - used, _MIN_NAME_WIDTH))

    def table(
        self,
        table: "pd.DataFrame | Mapping[str, list[Cell]]",
        *,
        names: Sequence[str] = (),
        title: str = "",
        gap: bool = True,
        fit: Callable[[str, int], str] | None = None,
        wrapped: bool = False,
    ) -> None:
        """Print a table, after a `gap`, with `names` in a last column, `title`.

        `fit` shortens a name, where `kernels` would not suit. Names that have no room go under
        their rows, and columns that have none go into a further table. Names that are `wrapped`
        stay whole, and go on in further lines.
        """
        columns = [_column(str(heading), values) for heading, values in table.items()]
        for number, part in enumerate(self._parts(columns)):
            rows = [[_GAP + _GAP.join(cells)] for cells in zip(*part, strict=True)]
            if wrapped:
                rows = [
                    self._beside(line + _GAP, name)
                    for (line,), name in zip(rows, [title, *names], strict=True)
                ]
            elif names:
                rows = self._named(rows, title, names, fit)
            if gap or number:
                self.blank()
            self.lines(map(str.rstrip, rows[0]), "bold")
            self.lines(line.rstrip() for row in rows[1:] for line in row)

    def _parts(self, columns: list[list[str]]) -> Iterator[list[list[str]]]:
        """Yield as many columns at a time as fit, each time led by those that name the row."""
        keys = max(len([*takewhile(_is_text, columns)]), 1)
        part = columns[: keys + 1]
        for column in columns[keys + 1 :]:
            if self._wraps and sum(len(_GAP + one[0]) for one in (*part, column)) > self.width:
                yield part
                part = columns[:keys]
            part.append(column)
        yield part

    def _beside(self, start: str, text: str) -> list[str]:
        room = self.width - len(start)
        if not self._wraps:
            return [start + text]
        if room < _MIN_NAME_WIDTH:
            return [start, *self.wrap(2 * _GAP + text, hang=0)]
        first, *others = wrap(printable(text), room)
        return [start + first, *(" " * len(start) + line for line in others)]

    def _named(
        self,
        rows: list[list[str]],
        title: str,
        names: Sequence[str],
        fit: Callable[[str, int], str] | None,
    ) -> list[list[str]]:
        def fitted(used: int) -> list[str]:
            shown = {name: fit(name, used) for name in names} if fit else self.kernels(names, used)
            return [title, *(shown[name] for name in names)]

        used = len(rows[0][0] + _GAP)
        needed = max(len(title), min(max(map(len, names)), _MIN_NAME_WIDTH))
        if used + needed <= self.width:
            last = fitted(used)
            return [[line + _GAP + name] for (line,), name in zip(rows, last, strict=True)]
        indent = 2 * _GAP
        last = fitted(len(indent))
        return [[line, indent + name] for (line,), name in zip(rows, last, strict=True)]


def wrap(text: str, width: int, indent: int = 0) -> list[str]:
    """Break `text` at spaces. Paths and options stay whole, so that they can be copied."""
    return textwrap.wrap(
        text, width, subsequent_indent=" " * indent, break_long_words=False, break_on_hyphens=False
    ) or [""]


def spelled(values: Iterable[Any], spell: Callable[[Any], str]) -> list[str]:
    """Return the cells of a column of quantities, with a dash for the unknown."""
    import pandas as pd

    return ["-" if pd.isna(value) else spell(value) for value in values]


def plain(part: object) -> object:
    """Return a table or a dataclass as `json.dumps` can take it."""
    import pandas as pd  # The summary that closes a run does without it.

    if isinstance(part, pd.DataFrame):
        # As objects, because pandas 2 rounds a column of integers that has nulls.
        return json.loads(part.astype(object).to_json(orient="records"))
    return vars(part)


def _column(heading: str, values: "pd.Series[str] | list[Cell]") -> list[str]:
    if not isinstance(values, list):
        values = [*values.astype(object).where(values.notna(), None)]
    is_identifier = heading in ("Queue", "Rank", "PID")
    cells = [_cell(value, is_identifier) for value in values]
    pad = str.ljust if _is_text([heading, *cells]) else str.rjust
    width = max(map(len, [heading, *cells]))
    return [pad(cell, width) for cell in (heading, *cells)]


def _is_text(column: list[str]) -> bool:
    return not all(_QUANTITY.fullmatch(cell.strip()) for cell in column[1:])


def _cell(value: Cell, is_identifier: bool) -> str:
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value:.1%}"
    return printable(str(value)) if is_identifier or isinstance(value, str) else f"{value:,}"
