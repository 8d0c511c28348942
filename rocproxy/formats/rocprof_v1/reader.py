"""Imports the CSV of rocprof v1, or the database beside it, which also has calls and copies."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from rocproxy.formats.import_.database import has_table, open_database
from rocproxy.formats.import_.opening import open_text, plain_name
from rocproxy.formats.import_.profiles import Profile, processes_of, unlisted_gpus
from rocproxy.formats.import_.reading import ImportedProcess, Reading
from rocproxy.formats.import_.recognising import Sample
from rocproxy.formats.rocprof_v1 import tables
from rocproxy.formats.rocprofv3.csv_table import find_header, read_table

_NEEDED = ("Index", "Kernel_Name", "gpu-id", "queue-id")
_RESOURCES = ["vgprs", "agprs", "sgprs", "wavefront"]


def recognise(sample: Sample) -> bool:
    """Say whether a file is the table of kernels, or the database."""
    if not sample.is_text or sample.is_json:
        return has_table(sample, "KERN", "OPS", "HIP", "HSA", telltale=b'"BeginNs"')
    with open_text(sample.path) as text:
        header = find_header(text, _NEEDED)
    return header is not None and header.has(*_NEEDED)


def read(paths: Sequence[Path], reading: Reading) -> list[ImportedProcess]:
    """Return the processes of all files. A database holds all that is in the CSV of its name."""
    databases = [path for path in paths if not Sample(path).is_text]
    stems = {path.with_suffix("") for path in databases}
    texts = [path for path in paths if path.with_name(Path(plain_name(path)).stem) not in stems]
    reading.expected = sum(path.stat().st_size for path in (*databases, *texts))
    profiles: list[Profile] = []
    for path in (path for path in paths if path in databases or path in texts):
        if path in databases:
            with open_database(path, reading) as database:
                records = tables.of_database(database, reading)
        else:
            rows = read_table(path, _NEEDED, list(tables.KERNEL_COLUMNS.keys() - _NEEDED), reading)
            rows = rows.astype(dict.fromkeys(rows.columns.drop("Kernel_Name"), "Int64"))
            records = tables.of_kernels(rows.rename(columns={"Kernel_Name": "kernel"}), reading)
        profiles += _profiles(path, records, reading)
    return processes_of(profiles, reading)


def _profiles(path: Path, records: tables.Records, reading: Reading) -> Iterator[Profile]:
    dispatches = records.dispatches
    gpus = unlisted_gpus(dispatches["agent_id"].dropna().unique(), False, reading)
    resources = [name for name in _RESOURCES if name in dispatches]
    by_kernel = dispatches.groupby(["kernel", *resources], observed=True, dropna=False)
    dispatches["kernel_id"] = by_kernel.ngroup()
    kernels = dispatches.drop_duplicates("kernel_id").set_index("kernel_id")[resources]
    for pid in sorted(pd.concat([dispatches["pid"], records.copies["pid"]]).dropna().unique()):
        own, copies, calls, markers = (
            rows[rows["pid"].isin([pid])].drop(columns="pid") for rows in records
        )
        yield Profile(path, int(pid) or None, gpus, own, copies, calls, markers, kernels)
