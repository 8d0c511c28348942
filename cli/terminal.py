"""Styled lines and tables. Text is never read as markup, and a number is never cut short."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from rich.console import Console
from rich.text import Text

from rocproxy.text import printable, shorten_kernel

if TYPE_CHECKING:
    import pandas as pd

Cell = str | float | None

_WIDTH_OF_A_FILE = 160
_MIN_NAME_WIDTH = 16
_GAP = "  "


class Terminal:
    """Standard output or standard error, whether or not it is a terminal."""

    def __init__(self, *, stderr: bool = False, full_names: bool = False) -> None:
        self._console = Console(stderr=stderr)
        self._full_names = full_names
        self._wraps = self._console.is_terminal or "COLUMNS" in os.environ
        self.width = self._console.width if self._wraps else _WIDTH_OF_A_FILE

    def sentence(self, text: str, *, label: str = "", style: str = "") -> None:
        """Print prose, wrapped at spaces. `style` applies to the label that leads it."""
        line = Text.assemble((label, style), " " if label else "", printable(text))
        self._console.print(line, soft_wrap=not self._wraps)

    def lines(self, lines: Iterable[str], style: str = "") -> None:
        """Print lines unbroken, so that they can be copied."""
        self._console.print(Text("\n".join(map(printable, lines)), style), soft_wrap=True)

    def blank(self) -> None:
        """Print an empty line."""
        self._console.line()

    def kernel(self, name: str, used: int) -> str:
        """Return a kernel's name as it fits on a line of which `used` columns are taken."""
        if self._full_names:
            return name
        return shorten_kernel(name, max(self.width - used, _MIN_NAME_WIDTH))

    def table(
        self,
        table: "pd.DataFrame | Mapping[str, list[Cell]]",
        *,
        names: Sequence[str] = (),
        title: str = "",
        gap: bool = True,
    ) -> None:
        """Print a table, after a `gap`, with `names` of kernels in a last column, `title`."""
        columns = [_column(str(heading), values) for heading, values in table.items()]
        lines = [_GAP + _GAP.join(cells) for cells in zip(*columns, strict=True)]
        if names:
            last = [title, *(self.kernel(name, len(lines[0] + _GAP)) for name in names)]
            lines = [line + _GAP + name for line, name in zip(lines, last, strict=True)]
        if gap:
            self.blank()
        self.lines([lines[0].rstrip()], "bold")
        self.lines(line.rstrip() for line in lines[1:])


def plain(part: object) -> object:
    """Return a table or a dataclass as `json.dumps` can take it."""
    import pandas as pd  # The summary that closes a run does without it.

    if isinstance(part, pd.DataFrame):
        return json.loads(part.to_json(orient="records"))
    return vars(part)


def _column(heading: str, values: "pd.Series[str] | list[Cell]") -> list[str]:
    if not isinstance(values, list):
        values = [*values.astype(object).where(values.notna(), None)]
    is_identifier = heading in ("Queue", "Rank", "PID")
    cells = [heading, *(_cell(value, is_identifier) for value in values)]
    pad = str.ljust if any(isinstance(value, str) for value in values) else str.rjust
    width = max(map(len, cells))
    return [pad(cell, width) for cell in cells]


def _cell(value: Cell, is_identifier: bool) -> str:
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value:.1%}"
    return printable(str(value)) if is_identifier or isinstance(value, str) else f"{value:,}"
