"""Tells rocprofv3's kernel trace from its other tables, and from those of rocprof v1 and v2."""

from rocproxy.formats.import_.reading import open_text
from rocproxy.formats.import_.recognising import RECORD, Sample
from rocproxy.formats.rocprofv3 import columns as names
from rocproxy.formats.rocprofv3.csv_table import find_header

_BESIDE = (
    f"Import the _{names.KERNEL_FILE}.csv beside it, or their folder. If there is none: {RECORD}"
)
# The first whose two columns the file has decides.
_OTHER_TABLES = {
    ("Counter_Name", "Counter_Value"): f"is rocprofv3's table of counters. {_BESIDE}",
    ("Name", "Calls"): f"holds totals by name, and no single launches. {_BESIDE}",
    ("Kernel_Name", "GPU_ID"): f"is the CSV of rocprof v2. {RECORD}",
    ("Domain", "Function"): f"is rocprofv3's trace of API calls or markers. {_BESIDE}",
    ("Kind", "Direction"): f"is rocprofv3's trace of copies. {_BESIDE}",
    ("Node_Id", "Agent_Type"): f"is rocprofv3's list of agents. {_BESIDE}",
    ("Kind", "Operation"): f"is rocprofv3's trace of memory operations. {_BESIDE}",
}
_KNOWN_COLUMNS = {*names.KERNEL_COLUMNS["7.0"], *(name for pair in _OTHER_TABLES for name in pair)}


def recognise(sample: Sample) -> bool | str:
    """Say whether a file is a kernel trace. For a related table, say what it is instead."""
    if not sample.is_text or sample.is_json:
        return False
    with open_text(sample.path) as text:
        header = find_header(text, _KNOWN_COLUMNS)
    if header is None:
        return False
    for columns, refusal in _OTHER_TABLES.items():
        if header.has(*columns):
            return refusal
    return True
