"""Tells what a file is. For one that cannot be imported, it says so and names the way out."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

from rocproxy.formats.hip_log.lines import ANY_LINE
from rocproxy.formats.import_.reading import open_text
from rocproxy.formats.rocprofv3 import columns as names
from rocproxy.formats.rocprofv3.csv_table import Header, find_header

KERNEL_TRACE = "kernel trace"
TEXT = "text"  # A log may start with any amount of the program's own output.

RECORD = "Record with `rocprofv3 --kernel-trace -f csv -- app`, or with `rocproxy trace -- app`."
_BESIDE = (
    f"Import the _{names.KERNEL_FILE}.csv beside it, or their folder. If there is none: {RECORD}"
)
_SAVE = "Save it as CSV in UTF-8, or import the file as it was first written."
_HEAD_BYTES = 1 << 16

_MAGIC = {
    b"PK\3\4": f"is a workbook or a ZIP archive. Unpack an archive. For a workbook: {_SAVE}",
    b"\xd0\xcf\x11\xe0": f"is a workbook. {_SAVE}",
    b"\xff\xfe": f"is UTF-16 text. {_SAVE}",
    b"\xfe\xff": f"is UTF-16 text. {_SAVE}",
    b"\x1f\x8b": "is compressed with gzip. Unpack it first.",
    b"\x28\xb5\x2f\xfd": "is compressed with zstd. Unpack it first.",
    b"\xfd7zXZ": "is compressed with xz. Unpack it first.",
    b"PAR1": "is a Parquet file. If it is part of a trace, name that folder to `rocproxy summary`.",
}
_JSON = {
    b'"rocprofiler-sdk-tool"': f"is rocprofv3's JSON, and only its CSV can be imported. {RECORD}",
    b'"traceEvents"': f"is a timeline for Perfetto or Chrome. {RECORD}",
}
_DATABASES = {
    "rocpd_op": f"is an rpd database, from rocmProfileData or rocm-trace-lite. {RECORD}",
    "rocpd_metadata": "is a rocpd database. Turn it into CSV with `rocpd convert -i FILE -f csv "
    "-d DIR`, one database at a time, and import DIR.",
    "HSA": f"is a database of rocprof v1. {RECORD}",
    "KERN": f"is a database of rocprof v1. {RECORD}",
    "HIP": f"is a database of rocprof v1. {RECORD}",
}
# The first that fits decides.
_TABLES = {
    ("Counter_Name", "Counter_Value"): f"is rocprofv3's table of counters. {_BESIDE}",
    ("Name", "Calls"): f"holds totals by name, and no single launches. {_BESIDE}",
    ("KernelName", "gpu-id"): f"is the CSV of rocprof v1. {RECORD}",
    ("Kernel_Name", "GPU_ID"): f"is the CSV of rocprof v1 or v2. {RECORD}",
    ("Domain", "Function"): f"is rocprofv3's trace of API calls or markers. {_BESIDE}",
    ("Kind", "Direction"): f"is rocprofv3's trace of copies. {_BESIDE}",
    ("Node_Id", "Agent_Type"): f"is rocprofv3's list of agents. {_BESIDE}",
    ("Kind", "Operation"): f"is rocprofv3's trace of memory operations. {_BESIDE}",
}
_KNOWN_COLUMNS = {*names.KERNEL_COLUMNS["7.0"], *(name for pair in _TABLES for name in pair)}


def recognise(path: Path) -> str:
    """Return KERNEL_TRACE, TEXT, or the rest of a sentence that starts with the file's name."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if not head:
        return "is empty. HIP writes its log to standard error: keep it with `2> FILE`."
    if head.startswith(b"SQLite format 3\0"):
        return _database(path)
    if known := next((text for magic, text in _MAGIC.items() if head.startswith(magic)), None):
        return known
    if re.search(ANY_LINE.encode(), head):
        return TEXT
    if head.lstrip().startswith(b"{") and (keys := [key for key in _JSON if key in head]):
        return _JSON[keys[0]]
    if path.suffix in (".pftrace", ".otf2"):
        return f"is a timeline for a viewer. {RECORD}"
    with open_text(path) as text:
        header = find_header(text, _KNOWN_COLUMNS)
    return _table(header) if header else TEXT


def _table(header: Header) -> str:
    return next((text for columns, text in _TABLES.items() if header.has(*columns)), KERNEL_TRACE)


def _database(path: Path) -> str:
    try:
        uri = f"{path.absolute().as_uri()}?immutable=1"
        with closing(sqlite3.connect(uri, uri=True)) as database:
            tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
    except sqlite3.Error:
        tables = set()
    other = f"is an SQLite database of no known profiler, or a damaged one. {RECORD}"
    return next((text for table, text in _DATABASES.items() if table in tables), other)
