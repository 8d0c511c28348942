"""The status of a process that left only a log, in which the runtime reports a fault."""

import re
from typing import Any

import pandas as pd

from rocproxy.analysis.status.model import (
    LoggedFault,
    OpenCall,
    ProcessStatus,
    QueueStatus,
    Status,
    Work,
)
from rocproxy.trace import Trace
from rocproxy.trace.files.temporary import known_as
from rocproxy.trace.records import Row

_ADDRESS = re.compile(r"(?:on address|faulting addr:) (0x[0-9a-f]+|\(nil\))")
_GPU = re.compile(r"GPU index: ([0-9]{1,4})")
_KERNEL = re.compile(r"kernel: (.*)\]\.")
_PACKETS = ["process", "queue", "index", "time", "kind", "kernel", "tid", "api", "stream"]
_CALLS = ["process", "call", "api", "tid", "stream", "start", "end"]
_MOST_LISTED = 256


def logged_status(trace: Trace) -> Status:
    """Return each process's fault, and the packets that may have caused it."""
    packets, calls = trace.read("packets", _PACKETS), trace.read("calls", _CALLS)
    queues = _rows(trace.queues)
    processes = [
        _process(
            row,
            [queue for queue in queues if queue["process"] == row["process"]],
            packets[packets["process"] == row["process"]],
            calls[calls["process"] == row["process"]],
        )
        for row in _rows(trace.processes[["process", "pid", "rank"]])
    ]
    return Status(str(known_as(trace)), trace.simulated, True, processes)


def _rows(frame: pd.DataFrame) -> list[Row]:
    rows: list[Any] = frame.astype(object).where(frame.notna(), None).to_dict("records")
    return rows


def _process(
    row: Row, queues: list[Row], packets: pd.DataFrame, calls: pd.DataFrame
) -> ProcessStatus:
    failed = next((queue for queue in queues if queue["error"]), None)
    last = int(max(packets["time"].max(), calls["start"].max() if len(calls) else 0))
    latest = calls.drop_duplicates("tid", keep="last")
    return ProcessStatus(
        **row,
        host=None,
        ending="unknown",
        exit_status=None,
        time=last,
        wall_time=None,
        fault=_fault(failed["error"], failed["gpu"]) if failed else None,
        queues=[_queue(queue, packets, last) for queue in queues if failed and _is_used(queue)],
        copies=[],
        host_waits=[],
        cycles=[],
        calls=[_open_call(call, last) for call in _rows(latest[latest["end"].isna()])],
    )


def _is_used(queue: Row) -> bool:
    return bool(queue["submitted"] or queue["error"])


def _fault(message: str, gpu: int | None) -> LoggedFault:
    address, index, kernel = (one.search(message) for one in (_ADDRESS, _GPU, _KERNEL))
    return LoggedFault(
        gpu=int(index[1]) if index else gpu,
        address=int(address[1].replace("(nil)", "0"), 16) if address else None,
        kernel=kernel[1] if kernel else None,
        message=message,
    )


def _queue(row: Row, packets: pd.DataFrame, last: int) -> QueueStatus:
    first, end = row["consumed"], row["submitted"]
    status = QueueStatus(
        **{name: row[name] for name in ("queue", "gpu", "size", "error", "submitted", "consumed")},
        reserved=end,
        still_for=None,
        state="unconfirmed" if first < end else "idle",
    )
    if status.error and first < end:
        # A log that does not show what was consumed leaves many. The latest are the likeliest.
        listed = packets["index"].between(max(first, end - _MOST_LISTED), end - 1)
        rows = _rows(packets[listed & (packets["queue"] == status.queue)])
        status.unfinished = [_work(packet, last) for packet in rows]
        status.state, status.suspects = "failed", [*range(first, end)]
        status.oldest = status.unfinished[0] if end - first <= _MOST_LISTED else None
    return status


def _work(packet: Row, last: int) -> Work:
    return Work(
        **{name: packet[name] for name in ("queue", "index", "kind", "kernel", "tid")},
        range=None,
        call_site=packet["api"],
        age=last - packet["time"],
        start=None,
        stage="logged",
        completion_signal=None,
        completion_value=None,
        waiters=[],
        waits=[],
    )


def _open_call(call: Row, last: int) -> OpenCall:
    return OpenCall(
        **{name: call[name] for name in ("call", "api", "tid", "stream")},
        range=None,
        site=None,
        age=last - call["start"],
        polls=None,
        poll_age=None,
    )
