"""The sample by which importers recognise a file, and what to do with files that none can read."""

from contextlib import suppress
from pathlib import Path

from rocproxy.errors import SourceError
from rocproxy.formats.import_.opening import GZIP, open_binary

RECORD = "Record with `rocprofv3 --kernel-trace -f csv -- app`, or with `rocproxy trace -- app`."
_SAVE = "Save it as CSV in UTF-8, or import the file as it was first written."
_HEAD_BYTES = 1 << 16
_SQLITE = b"SQLite format 3\0"

_MAGIC = {
    b"PK\3\4": f"is a workbook or a ZIP archive. Unpack an archive. For a workbook: {_SAVE}",
    b"\xd0\xcf\x11\xe0": f"is a workbook. {_SAVE}",
    b"\xff\xfe": f"is UTF-16 text. {_SAVE}",
    b"\xfe\xff": f"is UTF-16 text. {_SAVE}",
    GZIP: "is compressed with gzip, but cut short, damaged or compressed twice.",
    b"\x28\xb5\x2f\xfd": "is compressed with zstd. Unpack it first.",
    b"\xfd7zXZ": "is compressed with xz. Unpack it first.",
    b"PAR1": "is a Parquet file. If it is part of a trace, name that folder to `rocproxy summary`.",
}


class Sample:
    """The start of a file's content, read once for all importers."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            self.head = file.read(_HEAD_BYTES)
        self.is_gzip = self.head.startswith(GZIP)
        if self.is_gzip:
            with suppress(SourceError), open_binary(path) as content:
                self.head = content.read(_HEAD_BYTES)

    @property
    def is_text(self) -> bool:
        """Whether it may be UTF-8 text: it has no signature of another kind of file."""
        return not self.head.startswith((_SQLITE, *_MAGIC))

    @property
    def is_json(self) -> bool:
        """Whether it starts as a JSON object does."""
        return self.head.lstrip().startswith(b"{")


def refusal(sample: Sample) -> str | None:
    """Say what a file is and what to do instead, in a sentence that follows the file's name.

    This is asked only about files that no importer reads. It returns None for an unknown one.
    """
    if not sample.head:
        return "is empty. HIP writes its log to standard error: keep it with `2> FILE`."
    if sample.is_gzip and sample.head[257:262] == b"ustar":
        return "is a tar archive. Unpack it first."
    if sample.head.startswith(_SQLITE):
        if sample.is_gzip:
            return "is a database that is compressed with gzip. Unpack it first."
        return f"is an SQLite database of no known profiler, or a damaged one. {RECORD}"
    for magic, sentence in _MAGIC.items():
        if sample.head.startswith(magic):
            return sentence
    if sample.is_json and b'"traceEvents"' in sample.head:
        return f"is a timeline for Perfetto or Chrome, and not of PyTorch's profiler. {RECORD}"
    if sample.path.suffix in (".pftrace", ".otf2"):
        return f"is a timeline for a viewer. {RECORD}"
    return None
