"""A checksum of a whole Parquet file.

Parquet's own checksums leave out page headers and the footer, where one flipped bit can change a
count or turn a column into nulls. The seal lies just before the footer, where no reader looks.
"""

import zlib
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

_MARK = b"RPXSEAL1"
_SEAL_BYTES = len(_MARK) + 4
_TAIL_BYTES = 8  # the footer's length, and Parquet's magic


def sealed(file: bytes | bytearray) -> bytes:
    """Return a Parquet file with its seal."""
    view, footer = memoryview(file), _footer_offset(file)
    return b"".join([view[:footer], _seal(view[:footer], view[footer:]), view[footer:]])


def is_intact(file: bytes) -> bool:
    """Say whether a file is exactly as `sealed` returned it."""
    view, footer = memoryview(file), _footer_offset(file)
    start = footer - _SEAL_BYTES
    return start >= 0 and file[start:footer] == _seal(view[:start], view[footer:])


def open_intact(path: Path) -> pq.ParquetFile:
    """Open a sealed file, or raise ValueError if it is damaged."""
    file = path.read_bytes()
    if not is_intact(file):
        raise ValueError("it is cut short or changed")
    return pq.ParquetFile(pa.BufferReader(file))


def _footer_offset(file: bytes | bytearray) -> int:
    return len(file) - _TAIL_BYTES - int.from_bytes(file[-_TAIL_BYTES:-4], "little")


def _seal(pages: memoryview, footer: memoryview) -> bytes:
    return _MARK + zlib.crc32(footer, zlib.crc32(pages)).to_bytes(4, "little")
