"""Opens another tool's file, whether or not it is compressed with gzip."""

import gzip
import io
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from rocproxy.errors import SourceError

GZIP = b"\x1f\x8b"


def open_binary(path: Path, on_read: Callable[[int], None] = lambda _: None) -> BinaryIO:
    """Open a file's content. `on_read` is told how many more of its stored bytes were read."""
    return io.BufferedReader(_Content(path, on_read), 1 << 16)


def open_text(path: Path, newline: str | None = None) -> TextIO:
    """Open a file's text. Bytes that are not UTF-8 appear as in a recorded trace."""
    return io.TextIOWrapper(open_binary(path), "utf-8-sig", "backslashreplace", newline)


def plain_name(path: Path) -> str:
    """Return a file's name as it was before gzip."""
    return path.name.removesuffix(".gz")


class _Content(io.RawIOBase):
    def __init__(self, path: Path, on_read: Callable[[int], None]) -> None:
        self._path, self._on_read, self._position = path, on_read, 0
        self.name = str(path)
        self._stored = path.open("rb")
        is_packed = self._stored.peek(len(GZIP)).startswith(GZIP)
        self._content = gzip.GzipFile(fileobj=self._stored) if is_packed else self._stored

    def readable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._stored.fileno()

    def readinto(self, buffer: Any) -> int:
        try:
            count = self._content.readinto(buffer)
        except EOFError:
            raise SourceError(
                f"{self._path} is cut short: its gzip data has no end. Copy the file again."
            ) from None
        except (gzip.BadGzipFile, zlib.error) as error:
            raise SourceError(f"{self._path} is a damaged gzip file: {error}.") from None
        before, self._position = self._position, self._stored.tell()
        self._on_read(self._position - before)
        return count

    def close(self) -> None:
        if hasattr(self, "_stored"):  # It is absent if the file could not be opened.
            self._stored.close()
        super().close()
