"""Pairs the lines on which HIP logs the start and the end of each call."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from rocproxy.formats.hip_log import arguments
from rocproxy.formats.hip_log.arguments import Memories
from rocproxy.formats.import_.hip_functions import HipFunction, hip_function
from rocproxy.trace.hip_errors import HIP_ERRORS

_LINE = re.compile(r"(hip\w+)(?: \( ?(.*?) ?\)|: Returned (\w+)(?: : ?([^ ]*?):?(?: .*)?)?) *")
_RESULTS = {name: number for number, name in HIP_ERRORS.items()} | {"hipSuccess": 0}
_LEGACY_STREAM, _PER_THREAD_STREAM = 1, 2
_PLAIN_FIELDS = ("call", "api", "tid", "start", "end", "result", "stream", "handle", "bytes")

_function = lru_cache(maxsize=1024)(hip_function)


@dataclass(slots=True)
class OpenCall:
    """A call that has begun."""

    number: int
    function: HipFunction
    row: dict[str, Any]
    given: dict[str, Any] = field(default_factory=dict)

    @property
    def sends_kernels(self) -> bool:
        """Whether a kernel that HIP names during it is launched."""
        return not self.function.api.startswith(("hipGraphInstantiate", "hipGraphExecUpdate"))

    @property
    def sizes(self) -> dict[str, int]:
        """The grid and the workgroup that a launch asks for."""
        return arguments.launch_sizes(self.given)


class LoggedCalls:
    """The calls of one process."""

    def __init__(self) -> None:
        self._started: int | None = None
        self._knows_memory = False
        self.changed_gpu = False
        self.are_mixed = False
        """Whether calls overlap in a log without thread ids, so that its lines cannot be paired."""
        self._rows: list[dict[str, Any]] = []
        self._open: dict[int, list[OpenCall]] = {}
        self._streams: dict[tuple[int, int], int] = {}
        self._stream_count = 0
        self._gpus: set[str] = set()
        self._memories = Memories()

    def start(self, time: int) -> None:
        """Note that the runtime starts, so that the log has all of its allocations."""
        self._started, self._knows_memory = time, True

    def rows(self) -> list[dict[str, Any]]:
        """Return the program's calls, without those that HIP made inside them."""
        blank = dict.fromkeys(_PLAIN_FIELDS)
        rows = [row for row in self._rows if "inside" not in row]
        return [blank | rows[0], *rows[1:]] if rows else []

    def senders(self) -> dict[int, int]:
        """Map the call that was open as work was sent to the program's call that sent it.

        A call is absent if its return was not logged, since it then only seemed to be open.
        """
        latest = {row["tid"]: row["call"] for row in self._rows}
        return {
            row["call"]: row.get("inside", row["call"])
            for row in self._rows
            if "end" in row or "inside" in row or latest[row["tid"]] == row["call"]
        }

    def open_in(self, tid: int) -> OpenCall | None:
        """Return the call that a thread is in."""
        calls = self._open.get(tid)
        return calls[-1] if calls else None

    def add(self, time: int, tid: int, message: str, *, has_thread: bool) -> None:
        """Take a line that starts with the name of one of HIP's functions."""
        if not (found := _LINE.fullmatch(message)):
            return
        name, given, result, made = found.groups()
        if name == "hipSetDevice" and given:
            self._gpus.add(given)
            self.changed_gpu = len(self._gpus) > 1
        if not (function := _function(name)):
            self._started = None
            return
        if result is None:
            self._begin(time, tid, function, given)
            return
        if self._started is not None and not self._rows:
            # ROCm 5.2 starts to log during the first call, so it has no line with its arguments.
            self._knows_memory = "Host" not in name and "Managed" not in name
            self._begin(self._started, tid, function, "")
        if call := self._close(tid, function.api, has_thread):
            call.row |= {"end": time, "result": _RESULTS.get(result)}
            if name.endswith("_spt") and call.row.get("stream") == 0:
                call.row["stream"] = self._stream(_PER_THREAD_STREAM, tid)
            if result == "hipSuccess":
                self._succeed(call, arguments.address(made or ""))

    def _begin(self, time: int, tid: int, function: HipFunction, text: str) -> None:
        given = arguments.named(function.api, text)
        number = len(self._rows) + 1
        row = {"call": number, "api": function.api, "tid": tid, "start": time}
        if "stream" in given:
            row["stream"] = self._stream(given["stream"], tid)
        elif function.kind in ("copy", "fill") and function.waits:
            row["stream"] = 0
        if given.get("handle"):
            row["handle"] = given["handle"]
        if function.kind != "launch":
            row |= self._memories.columns(function, given, knows_all=self._knows_memory)
        self._rows.append(row)
        calls = self._open.setdefault(tid, [])
        calls.append(OpenCall(number, function, row, given))
        del calls[:-8]  # HIP does not log every return.

    def _close(self, tid: int, api: str, has_thread: bool) -> OpenCall | None:
        calls = self._open.get(tid, [])
        call = next((one for one in reversed(calls) if one.function.api == api), None)
        if call is None:
            return None
        # Calls that began before this one ended were made by HIP itself, or by another thread.
        if later := [row for row in self._rows[call.number :] if row["tid"] == tid]:
            self.are_mixed |= not has_thread
            for row in later:
                row["inside"] = call.number
        del calls[calls.index(call) :]
        return call

    def _succeed(self, call: OpenCall, made: int | None) -> None:
        api, kind, row = call.function.api, call.function.kind, call.row
        if "StreamCreate" in api and made:
            self._streams.pop((made, 0), None)  # A new stream often has a destroyed one's address.
            row["stream"] = self._stream(made, 0)
        elif made and kind in ("allocate", "create", "load"):
            row["handle"] = made
        if kind == "allocate":
            self._memories.add(api, row.get("handle"), row.get("bytes"))
        elif kind == "free":
            self._memories.remove(row.get("handle"))

    def _stream(self, handle: int, tid: int) -> int:
        if handle <= _LEGACY_STREAM:
            return 0
        key = handle, tid if handle == _PER_THREAD_STREAM else 0
        if key not in self._streams:
            self._stream_count += 1
            self._streams[key] = self._stream_count
        return self._streams[key]
