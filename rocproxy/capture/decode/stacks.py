"""A process's call stacks: the rows of `stacks`, and the call site of each packet and copy."""

import re
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rocproxy.capture.decode.symbols import ObjectFile, Source
from rocproxy.capture.spool.events import Event
from rocproxy.capture.spool.layout import SENDER_BIT, EventKind
from rocproxy.trace.compute import arrays
from rocproxy.trace.tables.schema import CALL_SITE

Row = dict[str, Any]

_RUNTIME = re.compile(r"lib(amdhip64|hsa-runtime64|amdocl\w*|OpenCL|omptarget)[.-]")
# These stand between the runtime's frames, as in pthread_once, or between it and a binding.
_SYSTEM = re.compile(r"(lib(c|pthread|stdc\+\+|c\+\+|gcc_s|ffi)|ld)[.-]")
_WRAPPER_FILE = re.compile(r"/include/(hip|CL)/")
_WRAPPER_FUNCTION = re.compile(r"__device_stub__|^(hipError_t|void) hip[A-Z]\w*<")
_API_NAME = re.compile(r"(?:\w+::)?((?:(?:__)?hip[A-Z]|cl[A-Z]|hsa_|__tgt_)\w*)")


@dataclass(frozen=True)
class _Frame:
    """One function on a stack. Those inlined into another share its return address."""

    object: str
    offset: int
    source: Source
    inlined: bool
    role: str
    imported_api: str | None  # what the instruction before the return address calls

    def site(self) -> str:
        source = self.source
        place = f"{PurePath(self.object).name}+{self.offset:#x}"
        if source.file and source.line:
            place = f"{PurePath(source.file).name}:{source.line}"
        return f"{place} in {source.function}" if source.function else place


class Stacks:
    """Takes the events of `--stacks`. A file is read when one of its frames is first needed."""

    KINDS = (EventKind.HOST_OBJECT, EventKind.RETURN_ADDRESS, EventKind.STACK, EventKind.SENDER)

    def __init__(self) -> None:
        self._objects: dict[int, ObjectFile] = {}
        self._addresses: dict[int, Event] = {}
        self._stacks: dict[int, str] = {}
        self._senders: dict[int, tuple[int, int]] = {}
        self._new: list[int] = []
        self._frames: dict[int, list[_Frame]] = {}
        self._sites: dict[int, Row] = {}

    def apply(self, event: Event) -> None:
        """Take an event of one of KINDS."""
        match event.kind:
            case EventKind.HOST_OBJECT:
                self._objects[event["object"]] = ObjectFile.of(event)
            case EventKind.RETURN_ADDRESS:
                self._addresses[event["address"]] = event
            case EventKind.STACK:
                self._stacks[event["stack"]] = event.text
                self._new.append(event["stack"])
            case EventKind.SENDER:
                self._senders[SENDER_BIT | event["sender"]] = event["tid"], event["stack"]

    def mark_stored(self) -> None:
        """Note that the trace has the rows of every stack so far."""
        self._new = []

    def take_rows(self, identity: Row) -> list[Row]:
        """Return a row for each frame of the stacks that are new since the last call."""
        new, self._new = self._new, []
        return [
            identity
            | vars(frame.source)
            | {"stack": stack, "frame": depth, "role": frame.role, "inlined": frame.inlined}
            | {"object": frame.object, "offset": frame.offset}
            for stack in new
            for depth, frame in enumerate(self._unfold(stack)[1])
        ]

    def columns(self, tids: NDArray[np.uint32]) -> dict[str, pa.Array]:
        """Return `tid` and the call site's columns, given the `tid` field of some records."""
        if tids.max() < SENDER_BIT:
            return {"tid": arrays.numbers(tids, pa.int32(), tids != 0)}
        picks, distinct = arrays.factorize(tids)
        senders = [
            self._senders.get(value, (0, 0)) if value & SENDER_BIT else (value, 0)
            for value in distinct.tolist()
        ]
        threads = np.array([tid for tid, _ in senders])[picks]
        columns = {"tid": arrays.numbers(threads, pa.int32(), threads != 0)}
        sites = [self._site(stack) for _, stack in senders]
        for name, type_ in ((name.removesuffix("?"), type_) for name, type_ in CALL_SITE):
            values: list[Any] = [site.get(name) for site in sites]
            if pa.types.is_dictionary(type_):
                columns[name] = arrays.texts(values, picks)
            else:
                numbers = np.array([value or 0 for value in values])[picks]
                columns[name] = arrays.numbers(numbers, type_, numbers != 0)
        return columns

    def _site(self, stack: int) -> Row:
        if stack in self._stacks and stack not in self._sites:
            self._sites[stack] = {"stack": stack} | _call_site(*self._unfold(stack))
        return self._sites.get(stack, {})

    def _unfold(self, stack: int) -> tuple[str | None, list[_Frame]]:
        """Return a stack's HSA call and frames. They end where the spool lost an event."""
        hsa_call, _, numbers = self._stacks[stack].partition(" ")
        frames: list[_Frame] = []
        for number in map(int, re.findall("[0-9]{1,10}", numbers)):
            address = self._addresses.get(number)
            if address is None or address["object"] not in self._objects:
                return (hsa_call if frames else None), frames
            if number not in self._frames:
                self._frames[number] = self._symbolise(address)
            frames += self._frames[number]
        return hsa_call, frames

    def _symbolise(self, address: Event) -> list[_Frame]:
        file = self._objects[address["object"]]
        callee, api = self._objects.get(address["callee_object"]), None
        if callee and _RUNTIME.match(PurePath(callee.path).name):
            api = _api_name(callee.sources(address["callee_offset"])[-1])
        offset = address["offset"] - 1  # in the call, since what follows may be of another line
        sources = file.sources(offset)
        if address.text and sources == [Source()]:
            sources = [Source(address.text)]
        return [
            _Frame(file.path, offset, source, depth < len(sources), _role(file, source), api)
            for depth, source in enumerate(sources, 1)
        ]


def _role(file: ObjectFile, source: Source) -> str:
    name = PurePath(file.path).name
    if _RUNTIME.match(name):
        return "runtime"
    if _SYSTEM.match(name):
        return "system"
    if _WRAPPER_FILE.search(source.file or "") or _WRAPPER_FUNCTION.search(source.function or ""):
        return "wrapper"
    return "user"


def _api_name(source: Source) -> str | None:
    found = _API_NAME.match(source.function or "")
    return found[1].removesuffix("_common") if found else None


def _call_site(hsa_call: str | None, frames: list[_Frame]) -> Row:
    """Return the innermost call from the program into the runtime."""
    api = hsa_call
    for frame in frames:
        if frame.role == "runtime":
            api = _api_name(frame.source)
        elif frame.role != "system":
            api = frame.imported_api or api
        if frame.role == "user":
            return vars(frame.source) | {"api": api, "site": frame.site()}
    return {"api": api}
