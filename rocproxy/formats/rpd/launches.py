"""The sizes of launches in an rpd database, which each of its writers stores in its own way."""

import re
from collections.abc import Sequence

import pandas as pd

from rocproxy.formats.import_.arguments import by_text
from rocproxy.formats.import_.database import Database
from rocproxy.formats.import_.operations import note_stream_queues
from rocproxy.formats.import_.profiles import looked_up
from rocproxy.formats.import_.reading import Reading
from rocproxy.trace.tables.packets import SHAPE

_COLUMNS = {name: name[:-2] + name[-1].upper() for name in SHAPE}
_SEGMENTS = {"lds": "groupSegmentSize", "scratch": "privateSegmentSize"}
_GRID, _WORKGROUP = list(SHAPE[:3]), list(SHAPE[3:])
_TAKE_WORK_ITEMS = ("hipExtModuleLaunchKernel", "hipHccModuleLaunchKernel")
_OF_TRACE_LITE = re.compile(
    "wg={workgroup_x},{workgroup_y},{workgroup_z} grid={grid_x},{grid_y},{grid_z}".format(
        **{name: f"(?P<{name}>[0-9]{{1,10}})" for name in SHAPE}
    )
)


def details(
    database: Database, table: str, numbers: Sequence[str], texts: Sequence[str]
) -> pd.DataFrame:
    """Return those of the columns that a table about calls has, labelled by the call."""
    present = database.columns(table)
    if not present:
        return pd.DataFrame()
    key = "api_ptr_id" if "api_ptr_id" in present else "api_id"
    chosen = [
        {name: f"nullif({name}, '')" for name in names if name in present}
        for names in (numbers, texts)
    ]
    rows = database.select(database.name(table), {"call": key} | chosen[0], chosen[1])
    return rows.set_index("call")


def add_sizes(
    database: Database, operations: pd.DataFrame, calls: pd.DataFrame, reading: Reading
) -> None:
    """Give operations their grid in work-items and their workgroup, and what else is known."""
    columns = _COLUMNS | _SEGMENTS
    launches = details(database, "rocpd_kernelapi", list(columns.values()), [])
    launches = launches.reindex(columns=list(columns.values())).astype("Int64")
    sizes = pd.DataFrame(
        {ours: looked_up(launches[theirs], operations["call"]) for ours, theirs in columns.items()}
    )
    # A graph's kernels share one call, which cannot hold the sizes of each.
    is_known = (sizes[list(SHAPE)] > 0).fillna(False).all(axis="columns")
    sizes = sizes.where(is_known & ~operations["call"].duplicated(keep=False), axis=0)
    api = looked_up(calls.set_index("call")["api"], operations["call"])
    as_called = sizes[_GRID[0]].notna() & ~api.isin(_TAKE_WORK_ITEMS)
    is_of_packets = _holds_packets_sizes(database, operations, calls, sizes[as_called])
    if not is_of_packets:
        sizes[list(_SEGMENTS)] = None  # A call names only the LDS that it adds to the kernel's.
    if is_of_packets is None and as_called.any():
        sizes.loc[as_called, list(SHAPE)] = None
        reading.notes.append(f"{database.path} does not tell whether its grids count blocks.")
    elif not is_of_packets:
        for grid, workgroup in zip(_GRID, _WORKGROUP, strict=True):
            sizes[grid] = sizes[grid].mask(as_called, sizes[grid] * sizes[workgroup])
    texts = operations.pop("launch")
    if is_of_packets is False:
        note_stream_queues(reading)
    for name in columns:
        operations[name] = sizes[name].astype("Int64")
    for name in SHAPE:
        found = by_text(
            texts,
            lambda text, name=name: (one := _OF_TRACE_LITE.search(text)) and int(one[name]),
            "Int64",  # type: ignore[misc]
        )
        operations[name] = operations[name].fillna(found)


def _holds_packets_sizes(
    database: Database, operations: pd.DataFrame, calls: pd.DataFrame, sizes: pd.DataFrame
) -> bool | None:
    """Say whether the sizes are those of the packets, or the calls' arguments. None if unclear.

    The tracer stores the first over rocprofiler-sdk, and the second over roctracer. It does not
    say which it used.
    """
    types = operations["type"].dropna().unique()
    has_part_of_block = any(
        (sizes[grid] % sizes[workgroup] != 0).any()
        for grid, workgroup in zip(_GRID, _WORKGROUP, strict=True)
    )
    if has_part_of_block or (calls["api"] == "hcc_activity_callback").any():
        return False
    if any(name.startswith(("Copy", "Fill")) for name in types):
        return False
    if any(name.startswith(("MEMORY_COPY", "KERNEL_DISPATCH", "Memcpy")) for name in types):
        return True
    if (sizes["scratch"] > 0).any():
        return True
    # Version 2 of the schema is older than the tracer's use of rocprofiler-sdk.
    return False if "rocpd_kernelcodeobject" in database.tables else None
