"""Makes one process's tables from the events of its file."""

import re
from typing import Any

import numpy as np
import pandas as pd

from rocproxy.formats.import_.hip_functions import hip_function
from rocproxy.formats.import_.reading import ImportedProcess, Reading
from rocproxy.formats.kineto import words
from rocproxy.formats.kineto.events import COPY, DISPATCH, FILL, GRID, NULL, WORKGROUP, Events
from rocproxy.formats.kineto.nesting import named, nested_ranges, python_stacks
from rocproxy.trace.tables.copies import DIRECTIONS

_FILL_KERNEL = "__amd_rocclr_fillBufferAligned"  # HIP runs each fill as this kernel.
# The profiler copies a launch's grid from its arguments. These two count it in work-items.
_BY_WORK_ITEMS = ("hipExtModuleLaunchKernel", "hipHccModuleLaunchKernel")
_ON_DEVICE = DIRECTIONS.index("device_to_device")
_TARGETS = {
    "MI[56]0": "gfx906",
    "MI100": "gfx908",
    "MI2[15]0": "gfx90a",
    "MI3(00|08|25)": "gfx942",
    "MI35[05]": "gfx950",
}


def process_of(events: Events, work: pd.DataFrame, reading: Reading) -> ImportedProcess:
    """Return the process. `work` is that of `events`, with each row's `gpu`."""
    base = events.number("baseTimeNanoseconds", 1 << 61) or 0

    def on_clock(rows: pd.DataFrame) -> pd.DataFrame:
        rows[["start", "end"]] += base
        return rows

    names = events.names
    ranges = nested_ranges(on_clock(events.ranges.take()), on_clock(events.marks.take()), names)
    calls, work = on_clock(events.calls.take()), on_clock(work)
    stacks, of_calls = python_stacks(on_clock(events.frames.take()), calls, names)
    calls = calls.assign(api=named(calls["name"], names), stack=of_calls)
    work["time"] += np.where(work["time"] == NULL, 0, base)
    if not events.own:
        _count_lost_kernels(events, calls, work, reading)
        _add_arguments(work, calls)
        _number_streams(work)
    work = _in_order_of_submission(work, calls)
    sent = _common_columns(events, work, reading)
    targets = _targets(events)
    is_copy = work["kind"] == COPY
    packets, queues = _packets(work[~is_copy], sent[~is_copy], names)
    queues["agent"] = _agents(queues["gpu"], targets)
    kernels = packets[["kernel", "queue"]].drop_duplicates().dropna().merge(queues, on="queue")
    pinned = calls["call"].isin(work["call"][work["pinned"]]) if "pinned" in work else False
    calls = calls[["api", "tid", "start", "stack"]].assign(
        end=_nullable(calls["end"]).where(calls["end"] >= calls["start"]),
        **{name: _nullable(calls[name]) for name in ("call", "bytes", "stream")},
        direction=named(calls["direction"], DIRECTIONS),
        host_memory=pd.Series("pinned", calls.index, "category").where(
            pinned & calls["api"].notna()
        ),
    )
    return ImportedProcess(
        events.path,
        packets,
        queues,
        kernels[["kernel", "gpu", "agent"]].drop_duplicates(),
        copies=_copies(work[is_copy], sent[is_copy], targets),
        ranges=ranges,
        calls=calls,
        stacks=stacks,
        pid=events.pid,
        rank=events.rank,
        gpu_names=[] if None in targets else [*map(str, targets)],
    )


def _nullable(numbers: "pd.Series[int]") -> "pd.Series[Any]":
    values = numbers.to_numpy(copy=True)
    return pd.Series(pd.arrays.IntegerArray(values, values == NULL), numbers.index)


def _of_sender(work: pd.DataFrame, calls: pd.DataFrame, column: Any) -> Any:
    """Return, for each row of `work`, its call's cell in `column`, or NULL."""
    ids = calls["call"]
    usable = ((ids != NULL) & ~ids.duplicated(keep=False)).to_numpy()
    positions = pd.Index(ids[usable]).get_indexer(pd.Index(work["call"]))
    return np.append(np.asarray(column)[usable], NULL)[positions]


def _count_lost_kernels(
    events: Events, calls: pd.DataFrame, work: pd.DataFrame, reading: Reading
) -> None:
    """The profiler drops the GPU's events when its buffer is full, or when it has stopped."""
    if (work["call"] == NULL).any():
        return
    kinds = {api: one.kind for api in calls["api"].cat.categories if (one := hip_function(api))}
    ordered = calls[["start", "api", "call"]].sort_values("start", kind="stable")
    apis = ordered["api"]
    begins = apis.isin([api for api in kinds if "BeginCapture" in api])
    capturing = (begins.astype(int) - apis.isin(["hipStreamEndCapture"])).cumsum()
    # A capture may have begun before the profiler did.
    is_live = capturing == min(capturing.min(), 0)
    launches = apis.isin([api for api, kind in kinds.items() if kind == "launch"])
    if lost := int((launches & is_live & ~ordered["call"].isin(work["call"])).sum()):
        message = (
            f"{events.path} has launches without their kernels. Synchronize before the profiler "
            "stops, or profile fewer steps."
        )
        reading.flaw("missing_packets", lost, message)


def _add_arguments(work: pd.DataFrame, calls: pd.DataFrame) -> None:
    """Complete the GPU's events from the arguments of their calls."""
    by_work_items = _of_sender(work, calls, calls["api"].isin(_BY_WORK_ITEMS).astype(int))
    for name in (*GRID, *WORKGROUP):
        work[name] = np.where(work[name] == NULL, _of_sender(work, calls, calls[name]), work[name])
    for grid, workgroup in zip(GRID, WORKGROUP, strict=True):
        # Without its call, nothing tells in which unit a grid is.
        is_known = (by_work_items != NULL) & (work[grid] != NULL) & (work[workgroup] != NULL)
        items = work[grid] * np.where(by_work_items == 1, 1, work[workgroup])
        work[grid] = items.where(is_known, NULL)
    is_alone = ~work["call"].duplicated(keep=False) & (work["kind"] != DISPATCH)
    asked = _of_sender(work, calls, calls["bytes"])
    work["bytes"] = np.where(is_alone & (work["bytes"] == NULL), asked, work["bytes"])

    # HIP reports a copy to or from pinned memory as one on the device, so the call knows better.
    is_copy, asked = work["kind"] == COPY, _of_sender(work, calls, calls["direction"])
    on_device = is_copy & (work["direction"] == _ON_DEVICE)
    work["pinned"] = on_device & (asked != NULL) & (asked != _ON_DEVICE)
    doubtful = on_device & ((asked != NULL) | work["pinned"].any())
    is_open = doubtful | (is_copy & (work["direction"] == NULL))
    work["direction"] = np.where(is_open, asked, work["direction"])


def _number_streams(work: pd.DataFrame) -> None:
    """The profiler numbers each GPU's streams apart. In a trace only 0 is on several GPUs."""
    numbered = work.loc[work["stream"] > 0, ["stream", "device"]]
    if numbered.drop_duplicates()["stream"].duplicated().any():
        work.loc[numbered.index, "stream"] = numbered.groupby(["device", "stream"]).ngroup() + 1


def _in_order_of_submission(work: pd.DataFrame, calls: pd.DataFrame) -> pd.DataFrame:
    """Work whose call came before the profiler began was sent before all other work."""
    sent = np.where(work["time"] == NULL, _of_sender(work, calls, calls["start"]), work["time"])
    if (sent == NULL).any():
        sent = work["start"].to_numpy()  # A stream runs its work in the order of submission.
    return work.take(np.lexsort([work["start"], sent])).reset_index(drop=True)


def _common_columns(events: Events, work: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """Return what both packets and copies have."""
    columns = ("start", "end", "time", "call", "stream", "bytes")
    sent = pd.DataFrame({name: _nullable(work[name]) for name in columns})
    untimed = work["end"] < work["start"]
    if backwards := int(untimed.sum()):
        reading.notes.append(
            f"Events of {events.path} that end before they start ({backwards:,}) get no time."
        )
    if events.own:
        untimed |= work["end"] == work["start"]
    # Without a call or a start, a row would have no place in time.
    sent["time"] = sent["time"].fillna(sent["start"].where(untimed))
    sent.loc[untimed, ["start", "end"]] = None
    return sent.assign(direction=named(work["direction"], DIRECTIONS))


def _packets(
    work: pd.DataFrame, sent: pd.DataFrame, names: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the dispatches and their queues. A stream stands for a queue that is not named."""
    names = names if _FILL_KERNEL in names else [*names, _FILL_KERNEL]
    kernel = named(work["name"].mask(work["kind"] == FILL, names.index(_FILL_KERNEL)), names)
    if words.UNKNOWN_KERNEL in kernel.categories:
        kernel = kernel.remove_categories([words.UNKNOWN_KERNEL])
    stream = work["stream"].where(work["queue"] == NULL, NULL)
    queue = work.groupby(["gpu", "queue", stream]).ngroup()
    packets = sent.assign(
        queue=queue,
        kind=pd.Series("dispatch", work.index, "category"),
        kernel=kernel,
        **{name: _nullable(work[name]) for name in (*GRID, *WORKGROUP)},
    )
    queues = pd.DataFrame({"queue": queue, "gpu": work["gpu"]}).drop_duplicates("queue")
    return packets.reset_index(drop=True), queues.sort_values("queue", ignore_index=True)


def _copies(work: pd.DataFrame, sent: pd.DataFrame, targets: list[str | None]) -> pd.DataFrame:
    """The profiler names only the GPU that ran a copy, so one between GPUs has neither end."""
    copies = sent.copy()
    for end, from_gpu, from_host in (
        ("source", "device_to_host", "host_to_device"),
        ("destination", "host_to_device", "device_to_host"),
    ):
        gpu = _nullable(work["gpu"]).where(sent["direction"] == from_gpu)
        is_host = sent["direction"].isin([from_host, "host_to_host"])
        copies[f"{end}_gpu"] = gpu
        copies[f"{end}_agent"] = _agents(gpu, targets).mask(is_host, "host")
    return copies.reset_index(drop=True)


def _targets(events: Events) -> list[str | None]:
    """Return each GPU's target, such as gfx942. The profiler only has the product's name."""
    devices = events.facts.get("deviceProperties")
    if not isinstance(devices, list):
        return []
    targets = [_target(str(one.get("name"))) if isinstance(one, dict) else None for one in devices]
    # Only an export's `device` is a position in this list. So the GPUs must be all alike.
    return targets if events.own or len(set(targets)) == 1 else []


def _target(product: str) -> str | None:
    if re.fullmatch(r"gfx\w+", product):
        return product
    return next((one for model, one in _TARGETS.items() if re.search(model, product)), None)


def _agents(gpus: "pd.Series[Any]", targets: list[str | None]) -> "pd.Series[Any]":
    if len(set(targets)) == 1:
        return pd.Series(targets[0], gpus.index, object).where(gpus.notna())
    return gpus.map(dict(enumerate(targets))).astype(object)
