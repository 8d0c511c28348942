"""A process's call stacks: the rows of `stacks`, and the call site of each packet and copy."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rocproxy.capture.decode.frames.python_code import PythonCode
from rocproxy.capture.decode.frames.symbols import ObjectFile
from rocproxy.capture.spool.events import Event
from rocproxy.capture.spool.layout import SENDER_BIT, EventKind
from rocproxy.trace.compute import arrays
from rocproxy.trace.sites import roles
from rocproxy.trace.sites.roles import Frame, Source
from rocproxy.trace.tables.schema import CALL_SITE

Row = dict[str, Any]

_WORD = re.compile(r"(\^?)([0-9]{1,10})(?::([0-9]{1,10}))?")
_API_NAME = re.compile(r"(?:\w+::)?((?:(?:__)?hip[A-Z]|cl[A-Z]|hsa_|__tgt_)\w*)")


class Stacks:
    """Takes the events of `--stacks`. A file is read when one of its frames is first needed."""

    KINDS = (
        EventKind.HOST_OBJECT,
        EventKind.RETURN_ADDRESS,
        EventKind.PYTHON,
        EventKind.PYTHON_CODE,
        EventKind.STACK,
        EventKind.SENDER,
    )

    def __init__(self) -> None:
        self.user_code: tuple[str, ...] = ()
        self._objects: dict[int, ObjectFile] = {}
        self._addresses: dict[int, Event] = {}
        self._pythons: dict[int, Event] = {}  # by the object that holds each
        self._codes: dict[int, PythonCode] = {}
        self._stacks: dict[int, str] = {}
        self._senders: dict[int, tuple[int, int]] = {}
        self._new: list[int] = []
        self._frames: dict[str, list[Frame]] = {}  # by their word in a stack's text
        self._sites: dict[int, Row] = {}

    def apply(self, event: Event) -> None:
        """Take an event of one of KINDS."""
        match event.kind:
            case EventKind.HOST_OBJECT:
                self._objects[event["object"]] = ObjectFile.of(event)
            case EventKind.RETURN_ADDRESS:
                self._addresses[event["address"]] = event
            case EventKind.PYTHON:
                self._pythons[event["object"]] = event
            case EventKind.PYTHON_CODE:
                self._codes[event["code"]] = PythonCode(event)
            case EventKind.STACK:
                self._stacks[event["stack"]] = event.text
                self._new.append(event["stack"])
            case EventKind.SENDER:
                self._senders[SENDER_BIT | event["sender"]] = event["tid"], event["stack"]

    def notes(self) -> list[str]:
        """Return a sentence for each Python interpreter whose frames could not be read."""
        return [
            f"{_python_name(python['version'])} has a layout that this rocproxy does not know, so "
            "its call sites have no Python lines. It reads the releases of CPython 3.10 to 3.15."
            for python in self._pythons.values()
            if not python["is_readable"]
        ]

    def mark_stored(self) -> None:
        """Note that the trace has the rows of every stack so far."""
        self._new = []

    def take_rows(self, identity: Row) -> list[Row]:
        """Return a row for each frame of the stacks that are new since the last call."""
        new, self._new = self._new, []
        return [
            {**identity, **frame.columns, "stack": stack, "frame": depth}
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

    def _unfold(self, stack: int) -> tuple[str | None, list[Frame]]:
        """Return the function that a stack called, and its frames. They end at a lost event."""
        called, *words = self._stacks[stack].split(" ")
        if words and (outer := _WORD.fullmatch(words[-1])) and outer[1]:
            words[-1:] = self._stacks.get(int(outer[2]), "lost event").split(" ")[1:]
        frames: list[Frame] = []
        is_cut = False
        for word in words:
            if (found := self._frames.get(word)) is None and (found := self._read(word)) is None:
                is_cut = True
                break
            frames += found
        return None if is_cut and not frames else called, roles.settle_roles(frames, self.user_code)

    def _read(self, word: str) -> list[Frame] | None:
        """Return the frames that a word of a stack's text stands for, and keep them."""
        parts = _WORD.fullmatch(word)
        if parts is None or parts[1]:
            return None
        if parts[3] is not None:
            if (code := self._codes.get(int(parts[2]))) is None:
                return None
            self._frames[word] = _python_frames(code, int(parts[3]))
        else:
            address = self._addresses.get(int(parts[2]))
            if address is None or address["object"] not in self._objects:
                return None
            self._frames[word] = self._symbolise(address)
        return self._frames[word]

    def _symbolise(self, address: Event) -> list[Frame]:
        file = self._objects[address["object"]]
        callee, api = self._objects.get(address["callee_object"]), None
        if callee and roles.is_runtime(callee.path):
            api = _api_name(callee.sources(address["callee_offset"])[-1])
        offset = address["offset"] - 1  # in the call, since what follows may be of another line
        sources = file.sources(offset)
        if address.text and sources == [Source()]:
            sources = [Source(address.text)]
        holds_python = address["object"] in self._pythons
        return [
            Frame(
                file.path,
                offset,
                source,
                roles.native_role(file.path, source, holds_python),
                inlined=depth < len(sources),
                imported_api=api,
            )
            for depth, source in enumerate(sources, 1)
        ]


def _python_frames(code: PythonCode, instruction: int) -> list[Frame]:
    if code.is_trampoline:
        return []
    role = roles.python_role(code.file)
    return [Frame(code.file, 2 * instruction, code.source(instruction), role, is_python=True)]


def _python_name(version: int) -> str:
    """Return the name for a PY_VERSION_HEX, which is 0 before 3.10."""
    if version == 0:
        return "A Python older than 3.10"
    level = {0xA: "a", 0xB: "b", 0xC: "rc"}.get(version >> 4 & 15)
    release = f"Python {version >> 24}.{version >> 16 & 255}.{version >> 8 & 255}"
    return f"{release}{level}{version & 15}" if level else release


def _api_name(source: Source) -> str | None:
    found = _API_NAME.match(source.function or "")
    return found[1].removesuffix("_common") if found else None


def _call_site(called: str | None, frames: list[Frame]) -> Row:
    """Return the innermost call into the runtime, and the place in the program that led to it."""
    api = called
    for frame in frames:
        if frame.role == "runtime":
            api = _api_name(frame.source)
        elif frame.role != "system":
            api = frame.imported_api or api
        if frame.is_python or frame.role in ("user", "library"):
            break
    site = roles.call_site(frames)
    return {"api": api} | (vars(site.source) | {"site": site.site()} if site else {})
