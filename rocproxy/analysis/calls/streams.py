"""What each stream was asked to do, and on which queues it did it."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from rocproxy.analysis.calls.frames import owned
from rocproxy.analysis.calls.sums import (
    CallKey,
    PacketKey,
    Sums,
    call_sums,
    packet_sums,
    uncounted,
    untied_processes,
)
from rocproxy.trace import Trace

# The column that counts each kind of call.
_COUNTED = {
    "launch": "launches",
    "graph_launch": "graph_launches",
    "copy": "copies",
    "fill": "fills",
    "record": "records",
    "wait": "waits",
    "callback": "callbacks",
    "synchronize": "synchronizations",
}
_COUNTS = ["calls", "packets", "kernels", *_COUNTED.values(), "blocked_ns"]
_COLUMNS = {
    "stream": "int64",
    **dict.fromkeys(["gpus", "queues"], "object"),
    **dict.fromkeys(_COUNTS, "int64"),
    **dict.fromkeys(["packets", "kernels", "copied_bytes", "kernel_ns"], "Int64"),
    "kernel": "object",
}


@dataclass
class _Stream:
    sums: Counter[str] = field(default_factory=Counter)
    kernels: Counter[str] = field(default_factory=Counter)
    dispatched_on: set[int] = field(default_factory=set)
    other_packets_on: set[int] = field(default_factory=set)

    def row(self, gpu_of_queue: dict[int, int | None]) -> dict[str, Any]:
        sums = self.sums
        # A call on the null stream also puts barriers on the queues of other streams.
        queues = sorted(self.dispatched_on or self.other_packets_on)
        gpus = {gpu for queue in queues if (gpu := gpu_of_queue.get(queue)) is not None}
        is_timed = 0 < sums["kernels"] == sums["timed"]
        return {
            "gpus": sorted(gpus),
            "queues": queues,
            **{name: sums[name] for name in _COUNTS},
            "copied_bytes": sums["bytes"] if sums["sized"] == sums["copies"] else None,
            "kernel_ns": sums["kernel_ns"] if is_timed else None,
            "kernel": max(sorted(self.kernels), key=self.kernels.__getitem__, default=None),
        }


def stream_use(trace: Trace) -> pd.DataFrame:
    """Return a row for each stream that a call named, by process and number."""
    return stream_table(trace, call_sums(trace), packet_sums(trace))


def stream_table(trace: Trace, calls: Sums[CallKey], packets: Sums[PacketKey]) -> pd.DataFrame:
    """Return what `stream_use` does."""
    streams: defaultdict[tuple[int, int], _Stream] = defaultdict(_Stream)
    for key, sums in calls:
        if key.stream is not None:
            own = streams[key.process, key.stream].sums
            own.update(calls=sums["calls"], blocked_ns=sums["blocked_ns"])
            if key.took_effect and key.kind in _COUNTED:
                own[_COUNTED[key.kind]] += sums["calls"]
            if key.took_effect and key.kind == "copy":
                own.update(bytes=sums["bytes"], sized=sums["sized"])
    for sender, sums in packets:
        if sender.stream is not None:
            _add_packets(streams[sender.process, sender.stream], sender, sums)
    gpu_of_queue = {row["queue"]: row["gpu"] for row in trace.rows("queues", ["queue", "gpu"])}
    rows, untied = [], untied_processes(calls, packets)
    unknown = [*_unknown_columns(trace), *(name for name in uncounted(trace) if name in _COLUMNS)]
    for process, number in sorted(streams):
        row = {"process": process, "stream": number, **streams[process, number].row(gpu_of_queue)}
        row |= dict.fromkeys(unknown)
        rows.append(row | dict.fromkeys(["packets", "kernels"] if process in untied else ()))
    return owned(trace, rows, _COLUMNS | dict.fromkeys(unknown, "Int64"))


def _unknown_columns(trace: Trace) -> list[str]:
    """Without its arguments, a call has a stream only if the work that it sent has one."""
    if not trace.lacks & {"calls", "call_arguments"}:
        return []
    known = ["packets", "kernels", *(["launches", "graph_launches"] if trace.has_calls else [])]
    return [name for name in (*_COUNTS, "copied_bytes") if name not in known]


def _add_packets(stream: _Stream, sender: PacketKey, sums: Counter[str]) -> None:
    stream.sums["packets"] += sums["packets"]
    is_dispatch = sender.kind == "dispatch"
    (stream.dispatched_on if is_dispatch else stream.other_packets_on).add(sender.queue)
    if sender.is_kernel:
        stream.sums.update(kernels=sums["packets"], timed=sums["timed"], kernel_ns=sums["ns"])
        if sender.kernel is not None:
            stream.kernels[sender.kernel] += sums["packets"]
