"""Sorts HIP's operations, as roctracer reports them, into dispatches and copies."""

import re

import pandas as pd

from rocproxy.formats.import_.arguments import by_text, direction_in
from rocproxy.formats.import_.profiles import looked_up
from rocproxy.formats.import_.reading import Reading, excerpt

_FILL_KERNEL = "__amd_rocclr_fillBufferAligned"  # HIP runs each fill as this kernel.
_SORTS = {
    "kernel": re.compile("KernelExecution|Task|KERNEL_DISPATCH.*"),
    "copy": re.compile("(Copy|Memcpy|MEMORY_COPY).*"),
    "fill": re.compile("Fill.*"),
    "barrier": re.compile(".*(Marker|Barrier).*|Stream(Wait|Write).*"),
}


def split_operations(
    operations: pd.DataFrame, calls: pd.DataFrame, reading: Reading
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return `Profile.dispatches` and `Profile.copies`. An operation has a `type` and a `name`."""
    sorts = by_text(operations["type"], _sort_of, "category")
    if untyped := int(operations["type"].isna().sum()):
        reading.flaw("missing_packets", untyped, "Some operations have no type.")
    if len(unknown := operations["type"][sorts.isna()].dropna()):
        reading.notes.append(
            f"Left out: operations that are neither kernels nor copies ({len(unknown):,}), such "
            f"as {excerpt(str(unknown.iloc[0]))}."
        )
    by_call = calls.set_index("call")
    # A call's size is that of its operation, unless HIP split it.
    is_whole = sorts.isin(["copy", "fill"]) & ~operations["call"].duplicated(keep=False)
    operations = operations.assign(
        bytes=looked_up(by_call["bytes"], operations["call"]).where(is_whole)
    )
    names = operations["name"].astype(object)
    names = names.mask(names.isin(["", "KernelExecution"])).mask(sorts == "fill", _FILL_KERNEL)
    dispatches = operations.assign(kernel=names.astype("category"))[sorts.isin(["kernel", "fill"])]
    rows = operations[sorts == "copy"]
    direction = by_text(rows["type"], direction_in, object)
    direction = direction.fillna(by_text(rows["name"], direction_in, object))
    direction = direction.fillna(looked_up(by_call["direction"], rows["call"]))
    # Only roctracer's own records name the GPU, and only one of the two that a copy may involve.
    names_gpu = rows["type"].astype("string").str.startswith("Copy", na=False)
    copies = rows[["call", "start", "end", "bytes"]].assign(
        direction=direction,
        source_id=rows["agent_id"].where(names_gpu & (direction == "device_to_host")),
        destination_id=rows["agent_id"].where(names_gpu & (direction == "host_to_device")),
    )
    return dispatches.drop(columns=["type", "name"]), copies


def note_stream_queues(reading: Reading) -> None:
    """What roctracer calls a queue is HIP's own queue of a stream, which may share the GPU's."""
    reading.lacks.add("queues")
    reading.notes.append("The profiler names no queue, so each stream stands for one.")


def _sort_of(name: str) -> str | None:
    return next((sort for sort, pattern in _SORTS.items() if pattern.fullmatch(name)), None)
