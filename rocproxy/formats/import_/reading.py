"""What importers share while they read: blocks of lines, and a record of what is missing."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, TextIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rocproxy.errors import SourceError
from rocproxy.formats.import_.opening import open_binary, open_text
from rocproxy.text import clip, plural
from rocproxy.trace.imported import Flaw
from rocproxy.trace.masking import mask_text

__all__ = ["ImportedProcess", "Reading", "excerpt", "lines_of", "open_text"]

_BLOCK = 1 << 23  # characters
_LONGEST_LINE = 1 << 26


@dataclass
class ImportedProcess:
    """One process of a source. The frames have columns of the trace's tables.

    `queue` is any number that ties `packets` to `queues`. A kernel's name, mangled or
    not, is in the column `kernel` of `packets` and `kernels`.

    Leave out a column, or leave a cell null, if the source does not tell it. That includes `time`,
    the moment of submission. `call` in `packets` and `copies` is the source's id of the call, which
    then gives them `api`, and any `time`, `tid`, `stream` and `stack` that they lack. `range` and
    the call site are worked out where they are not given. Ids and times must never pass through
    floats, which round them: use Int64 where they can be null.
    """

    file: Path
    packets: pd.DataFrame
    queues: pd.DataFrame
    kernels: pd.DataFrame
    copies: pd.DataFrame = field(default_factory=pd.DataFrame)
    ranges: pd.DataFrame = field(default_factory=pd.DataFrame)
    calls: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Needs `api` and `start`. `call` is the source's id. A function that a recording leaves out
    is dropped. `kind`, `blocking`, `captured` and `polls` are worked out."""
    stacks: pd.DataFrame = field(default_factory=pd.DataFrame)
    """`stack`, `frame`, `function`, `file` and `line`. `role` and `language` (by default Python)
    are optional."""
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
        self.expected = 0  # stored bytes in all files, for reporting progress
        self.first_unread = ""
        self._first_place: tuple[Path, int] | None = None
        self._flaws: dict[str, tuple[int, str]] = {}
        self._on_progress, self._done = on_progress, 0

    def blocks(self, file: TextIO) -> Iterator[str]:
        """Yield the rest of a file, in blocks that end where a line does."""
        position = 0
        while block := file.read(_BLOCK):
            before, position = position, os.lseek(file.fileno(), 0, os.SEEK_CUR)
            self.advance(position - before)
            yield block if block.endswith("\n") else block + _rest_of_line(file)

    def open_binary(self, path: Path) -> BinaryIO:
        """Open a file's content, unpacked if need be. Reading it reports progress."""
        return open_binary(path, self.advance)

    def advance(self, amount: int) -> None:
        """Report that so much more of `expected` has been read."""
        if amount > 0:
            self._done += amount
            self._on_progress(self._done / max(self.expected, self._done))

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

    def check_dispatch_ids(self, path: Path, ids: "pd.Series[int]") -> None:
        """Count gaps and repeats in one process's sorted ids, which a profiler counts from 1."""
        first, last, distinct = int(ids.iloc[0]), int(ids.iloc[-1]), ids.nunique()
        if first > 1:
            self.notes.append(f"{path} starts at dispatch {first:,} of its process.")
        if missing := last - first + 1 - distinct:
            message = f"Dispatch ids have gaps in {path}: kernels were filtered, or rows removed."
            self.flaw("missing_packets", missing, message)
        if repeated := len(ids) - distinct:
            message = f"Dispatch ids repeat in {path}. It may hold several runs joined together."
            self.flaw("surplus_packets", repeated, message)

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


def _rest_of_line(file: TextIO) -> str:
    rest = file.readline(_LONGEST_LINE)
    if len(rest) == _LONGEST_LINE:
        raise SourceError(f"{file.name} has a line of over {_LONGEST_LINE >> 20} MiB.")
    return rest


def lines_of(block: str) -> pa.Array:
    """Return a block's lines, without their ends."""
    whole = pa.array([block.removesuffix("\n")], pa.large_string())
    return pc.split_pattern(whole, "\n").flatten()


def excerpt(text: str) -> str:
    """Return a piece of a file, short enough for a message."""
    return repr(clip(mask_text(text), 80))
