"""Reads chosen values from a JSON file in one pass, without holding the file in memory."""

import codecs
import sys
from collections.abc import Collection, Iterator
from decimal import InvalidOperation
from pathlib import Path
from typing import IO, Any

import ijson

from rocproxy.errors import SourceError

MAX_DEPTH = 64
MAX_VALUE_BYTES = 16 << 20
MAX_FILE_BYTES = 16 << 30  # after unpacking

_CHUNK = 1 << 14  # The parser's tokens of one chunk should stay in the processor's cache.
_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"000000000")
_STARTS = frozenset(("start_map", "start_array"))
_ENDS = frozenset(("end_map", "end_array"))


def json_values(file: IO[bytes], path: Path, wanted: Collection[str]) -> Iterator[tuple[str, Any]]:
    """Yield each value that is at one of the `wanted` places, with its place, in the file's order.

    A place is a series of keys joined by dots, in which `item` stands for each element of a list:
    `traceEvents.item`. If a wanted place has another wanted place inside it, its value is None, and
    is yielded where it ends. A number with a fraction is a `Decimal`, so times keep every digit.

    Raises:
        SourceError: The file is not JSON, is cut short, or is past a limit of size or nesting.
    """
    source = _LimitedSource(file, path)
    try:
        yield from _Walker(source, wanted).walk()
    except (ijson.JSONError, InvalidOperation) as error:
        if source.ended:
            raise SourceError(
                f"{path} is cut short: its JSON stops after {source.size:,} bytes. Copy it again, "
                "or let the profiler finish writing it."
            ) from None
        cause = error.args[0] if isinstance(error, ijson.JSONError) else "a number is too long"
        if isinstance(cause, bytes):
            cause = cause.decode(errors="replace")
        # The parser's further lines quote the file, which may hold secrets.
        cause = cause.partition("\n")[0].rstrip(".")
        raise SourceError(
            f"{path} is not valid JSON within its first {source.size:,} bytes: {cause}."
        ) from None


class _LimitedSource:
    """Hands the parser valid UTF-8, and enforces the limits of size."""

    def __init__(self, file: IO[bytes], path: Path) -> None:
        self.path = path
        self.size = 0
        self.value_start = 0
        self.ended = False
        self._file = file
        self._decoder = codecs.getincrementaldecoder("utf-8-sig")("replace")
        self._too_many_digits = b"0" * (sys.get_int_max_str_digits() or 4300)
        self._tail = b""

    def read(self, count: int) -> bytes:
        if not count:  # The parser asks for nothing first, to learn the type.
            return b""
        pending = self.size - self.value_start
        if pending > MAX_VALUE_BYTES:
            raise SourceError(
                f"{self.path} has a JSON value of more than {MAX_VALUE_BYTES >> 20} MiB, which is "
                "the limit. No profiler writes one, so the file may be damaged."
            )
        if self.size > MAX_FILE_BYTES:
            raise SourceError(
                f"{self.path} has more than {MAX_FILE_BYTES >> 30} GiB of JSON, which is the "
                "limit. Profile fewer steps."
            )
        # The parser scans an unfinished string again with each chunk, so those chunks grow.
        while chunk := self._file.read(max(count, pending // 4)):
            self.size += len(chunk)
            if text := self._decoder.decode(chunk):
                self._refuse_long_numbers(chunk)
                return text.encode()
        self.ended = True
        return b""

    def _refuse_long_numbers(self, chunk: bytes) -> None:
        """ijson crashes the process at an integer that has more digits than Python converts."""
        zeros = self._tail + chunk.translate(_DIGITS_AS_ZERO)
        if self._too_many_digits in zeros:
            raise ijson.JSONError("a number is too long")
        self._tail = zeros[len(zeros.rstrip(b"0")) :]


class _Walker:
    """Follows the parser's tokens. It builds the wanted values, and skips the others."""

    def __init__(self, source: _LimitedSource, wanted: Collection[str]) -> None:
        self._source = source
        self._tokens: Iterator[tuple[str, Any]] = ijson.basic_parse(source, buf_size=_CHUNK)
        self._wanted = frozenset(wanted)
        self._parents = {""} | {
            place[:end] for place in wanted for end, letter in enumerate(place) if letter == "."
        }

    def walk(self) -> Iterator[tuple[str, Any]]:
        # Asking for a second token at the top makes the parser check the rest of the file.
        for kind, _ in self._tokens:
            if kind in _STARTS:
                yield from self._children("", kind, 1)

    def _children(self, parent: str, parent_kind: str, depth: int) -> Iterator[tuple[str, Any]]:
        source, prefix = self._source, f"{parent}." if parent else ""
        place = f"{prefix}item"
        for kind, value in self._tokens:
            source.value_start = source.size
            if kind in _ENDS:
                return
            if parent_kind == "start_map":
                place = prefix + value
                kind, value = next(self._tokens)
            if kind in _STARTS:
                if place in self._parents and place:
                    yield from self._children(place, kind, depth + 1)
                elif place in self._wanted:
                    value = self._build(kind, depth + 1)
                else:
                    self._skip(depth + 1)
            if place in self._wanted:
                yield place, value

    def _build(self, start: str, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise self._too_deep()
        tokens = self._tokens
        if start == "start_map":
            members = {}
            for _, key in tokens:
                if key is None:
                    break
                kind, value = next(tokens)
                members[key] = self._build(kind, depth + 1) if kind in _STARTS else value
            return members
        elements = []
        for kind, value in tokens:
            if kind == "end_array":
                break
            elements.append(self._build(kind, depth + 1) if kind in _STARTS else value)
        return elements

    def _skip(self, depth: int) -> None:
        source, outside = self._source, depth - 1
        for kind, _ in self._tokens:
            source.value_start = source.size
            if kind in _STARTS:
                depth += 1
                if depth > MAX_DEPTH:
                    raise self._too_deep()
            elif kind in _ENDS:
                depth -= 1
                if depth == outside:
                    return

    def _too_deep(self) -> SourceError:
        return SourceError(
            f"{self._source.path} nests its JSON more than {MAX_DEPTH} levels deep, which is the "
            "limit. No profiler does, so the file may be damaged."
        )
