"""Turns an instruction in one of a Python program's code objects into its file, line and name."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from rocproxy.capture.spool import layout
from rocproxy.capture.spool.events import Event
from rocproxy.trace.sites.roles import Source

# A run of instructions: how many there are, and how far their line is from the last one that was
# known. They have no line if that is None.
Run = tuple[int, int | None]

_TEXT_AT = layout.EVENT.itemsize + layout.PAYLOADS[layout.EventKind.PYTHON_CODE].itemsize


class PythonCode:
    """The code object of a PythonCode event. It may be from any version of Python."""

    def __init__(self, event: Event) -> None:
        name_at = _TEXT_AT + event["file_bytes"]
        table_at = name_at + event["name_bytes"]
        self.file = _text(event.data[_TEXT_AT:name_at], event["file_width"])
        self.name = _text(event.data[name_at:table_at], event["name_width"])
        self._table = event.data[table_at : table_at + event["table_bytes"]]
        self._first_line: int = event["first_line"]
        self._runs = _runs_of_3_10 if event["minor"] == 10 else _runs

    @property
    def is_trampoline(self) -> bool:
        """Whether it is the frame that Python puts around `__init__`, and hides from tracebacks."""
        return self.file == self.name == "__init__"

    def source(self, instruction: int) -> Source:
        """Return the place of an instruction, which is counted in words of two bytes."""
        ends, lines = self._lines
        run = bisect_right(ends, instruction)
        return Source(self.name, self.file, lines[run] if run < len(lines) else None)

    @cached_property
    def _lines(self) -> tuple[list[int], list[int | None]]:
        ends: list[int] = []
        lines: list[int | None] = []
        end, line = 0, self._first_line
        for length, change in self._runs(self._table):
            end += length
            line += change or 0
            ends.append(end)
            lines.append(line if change is not None and 0 < line < 1 << 31 else None)
        return ends, lines


def _text(data: bytes, width: int) -> str:
    """Decode a string of Python's own. The surrogates of an undecodable path become escapes."""
    if width not in (1, 2, 4):
        return ""
    points = np.frombuffer(data, f"<u{width}", len(data) // width).tolist()
    text = "".join(chr(min(point, 0x10FFFF)) for point in points)
    return text.encode(errors="backslashreplace").decode()


def _runs_of_3_10(table: bytes) -> Iterator[Run]:
    """Read pairs of a length in bytes and a signed change, of which -128 means no line."""
    for length, change in zip(table[::2], memoryview(table).cast("b")[1::2], strict=False):
        yield length // 2, None if change == -128 else change


def _runs(table: bytes) -> Iterator[Run]:
    """Read the table of 3.11 and later, in which only an entry's first byte has the top bit."""
    for at, first in enumerate(table):
        if first < 0x80:
            continue
        form, length = first >> 3 & 15, (first & 7) + 1
        if form == 15:
            yield length, None
        elif form < 13:
            yield length, max(form - 10, 0)
        elif (change := _signed_number(table[at + 1 : at + 7])) is not None:
            yield length, change


def _signed_number(data: bytes) -> int | None:
    """Read six bits from each byte, lowest first, with the sign in the lowest. None if cut off."""
    value = 0
    for place, byte in enumerate(data):
        value |= (byte & 63) << 6 * place
        if not byte & 64:
            return -(value >> 1) if value & 1 else value >> 1
    return None
