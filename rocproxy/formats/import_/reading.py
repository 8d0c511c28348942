"""What importers share while they read: blocks of lines, and a record of what is missing."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rocproxy.text import clip, plural
from rocproxy.trace.imported import Flaw
from rocproxy.trace.masking import mask_text

_BLOCK = 1 << 23  # characters


@dataclass
class ImportedProcess:
    """One process of a source. The frames have columns of the trace's tables.

    `queue` is any number that ties `packets` to `queues`. A kernel's name, mangled or
    not, is in the column `kernel` of `packets` and `kernels`.
    """

    file: Path
    packets: pd.DataFrame
    queues: pd.DataFrame
    kernels: pd.DataFrame
    copies: pd.DataFrame = field(default_factory=pd.DataFrame)
    ranges: pd.DataFrame = field(default_factory=pd.DataFrame)
    pid: int | None = None
    rank: int | None = None
    gpu_names: list[str] = field(default_factory=list)
    other_tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    """The rows of any other table of a trace, by its name. They are stored as they are."""


class Reading:
    """One import: its files, and what they lack or leave unclear."""

    def __init__(self, on_progress: Callable[[float], None]) -> None:
        self.files: list[Path] = []
        self.lacks: set[str] = set()
        self.notes: list[str] = []
        self.simulated = False
        self.expected = 0  # bytes in all files, for reporting progress
        self.first_unread = ""
        self._first_place: tuple[Path, int] | None = None
        self._flaws: dict[str, tuple[int, str]] = {}
        self._on_progress, self._done = on_progress, 0

    def blocks(self, file: TextIO) -> Iterator[str]:
        """Yield the rest of a file, in blocks that end where a line does."""
        while block := file.read(_BLOCK):
            self._done += len(block)
            self._on_progress(self._done / max(self.expected, self._done))
            yield block if block.endswith("\n") else block + file.readline()

    def flaw(self, cause: str, count: int, message: str) -> None:
        """Count a sign that the source is not whole. Only a cause's first message is kept."""
        earlier, first = self._flaws.get(cause, (0, message))
        self._flaws[cause] = earlier + count, first

    def unread(self, path: Path, line: int, why: str, count: int = 1) -> None:
        """Count lines that are left out. `why` is about the first of them."""
        first_path, first_line = self._first_place or (path, line)
        if path == first_path and line <= first_line:
            self._first_place, self.first_unread = (path, line), f"{path}, line {line:,}: {why}."
        earlier, _ = self._flaws.get("unread_lines", (0, ""))
        self._flaws["unread_lines"] = earlier + count, self.first_unread

    def flaws(self) -> list[Flaw]:
        """Return one flaw for each cause."""
        leads = {
            "incomplete_export": ("problem", "came with the export."),
            "unread_lines": ("line", "left out as not understood, first in"),
            "missing_packets": ("packet", "missing from the source."),
            "surplus_packets": ("packet", "more than once in the source."),
            "cut_off": ("log", "cut off."),
        }
        return [
            Flaw(cause, count, f"{plural(count, leads[cause][0])} {leads[cause][1]} {message}")
            for cause, (count, message) in self._flaws.items()
        ]


def open_text(path: Path, newline: str | None = None) -> TextIO:
    """Open another tool's file. Bytes that are not UTF-8 appear as in a recorded trace."""
    return path.open(encoding="utf-8-sig", errors="backslashreplace", newline=newline)


def lines_of(block: str) -> pa.Array:
    """Return a block's lines, without their ends."""
    whole = pa.array([block.removesuffix("\n")], pa.large_string())
    return pc.split_pattern(whole, "\n").flatten()


def excerpt(text: str) -> str:
    """Return a piece of a file, short enough for a message."""
    return repr(clip(mask_text(text), 80))
