"""Puts the HIP calls that threads are in into words."""

from rocproxy.analysis.status.model import OpenCall, ProcessStatus
from rocproxy.text import elapsed, plural

_LONG_CALL = 10**8
_LONGEST_POLL_INTERVAL = 2 * 10**9


def worth_showing(process: ProcessStatus) -> list[OpenCall]:
    """Return the calls that hold a thread up. A running program is always in some short call."""
    calls = [
        call
        for call in process.calls
        if call.poll_age is None or (process.ending != "exited" and _is_still_polling(call))
    ]
    return [call for call in calls if process.ending != "running" or call.age >= _LONG_CALL]


def _is_still_polling(call: OpenCall) -> bool:
    return call.polls != 1 and (call.poll_age or 0) < _LONGEST_POLL_INTERVAL


def describe(call: OpenCall) -> str:
    """Say what a thread does, as in "in hipStreamSynchronize on stream 2 for 8.7 s"."""
    what = f"{call.api}{on_stream(call.stream)} for {elapsed(call.age)}"
    if (call.polls or 0) > 1:
        return f"polling {what} ({plural(call.polls or 0, 'call')})"
    return f"in {what}"


def on_stream(stream: int | None) -> str:
    """Return the words that follow a call's name. There are none if it has no stream."""
    if stream is None:
        return ""
    return f" on stream {stream}" if stream else " on the null stream"
