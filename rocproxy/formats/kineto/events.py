"""Reads a file's events into columns of integers, which take far less memory than its text."""

import re
from array import array
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rocproxy.errors import SourceError
from rocproxy.formats.import_.json_stream import json_values
from rocproxy.formats.import_.reading import Reading, excerpt
from rocproxy.formats.kineto import words

NULL = -1
DISPATCH, COPY, FILL = range(3)
GRID = [f"grid_{axis}" for axis in "xyz"]
WORKGROUP = [f"workgroup_{axis}" for axis in "xyz"]

_EVENT = "traceEvents.item"
_RANK, _WORLD_SIZE = "distributedInfo.rank", "distributedInfo.world_size"
_FACTS = (
    *("schemaVersion", "baseTimeNanoseconds", "deviceProperties", "cupti_version"),
    *(_RANK, _WORLD_SIZE, words.OWN),
)
_SPAN = ("start", "end", "tid", "name")
_DIRECTIONS = {kind: number for number, kind in enumerate(words.COPY_KINDS)}
# Early releases file all that the GPU does under kernels, by the name of HIP's command.
_COMMANDS = {
    "CopyHostToDevice": (COPY, "HtoD"),
    "CopyDeviceToHost": (COPY, "DtoH"),
    "CopyDeviceToDevice": (COPY, "DtoD"),
    "FillBuffer": (FILL, ""),
}
_BARRIER = "Marker"
_CUDA = re.compile("cuda[A-Z]|cu[A-Z]")
_LONGEST_TIME = 1 << 52  # microseconds: a sum of two still fits 64 bits as nanoseconds
_NO_SIZES = (NULL,) * 3

Event = dict[str, Any]


class Rows:
    """A table of integers that grows row by row."""

    def __init__(self, *columns: str) -> None:
        self._columns = columns
        self._cells = array("q")

    def add(self, row: list[int]) -> None:
        """Add a row whole or, if a cell is no 64-bit integer, not at all."""
        self._cells.fromlist(row)

    def take(self) -> pd.DataFrame:
        """Hand over the rows, and keep none."""
        cells, self._cells = self._cells, array("q")
        matrix = np.frombuffer(cells, np.int64).reshape(-1, len(self._columns))
        return pd.DataFrame(matrix, columns=list(self._columns), copy=False)


class Events:
    """One file. In its tables `name` is a position in `names`, and NULL is what is unknown."""

    def __init__(self, path: Path, reading: Reading) -> None:
        self.path = path
        self.ranges, self.marks, self.frames = Rows(*_SPAN), Rows(*_SPAN), Rows(*_SPAN)
        self.calls = Rows(*_SPAN, "call", "bytes", "direction", "stream", *GRID, *WORKGROUP)
        self.work = Rows(
            *("start", "end", "kind", "name", "call", "bytes", "direction", "time"),
            *("device", "stream", "queue", *GRID, *WORKGROUP),
        )
        self.pid: int | None = None
        self.facts: dict[str, Any] = {}
        self._reading = reading
        self._names: dict[str, int] = {}
        self._read()
        self.names = list(self._names)

    @property
    def own(self) -> dict[str, Any]:
        """What rocproxy's export says about itself. It is empty for PyTorch's own files."""
        about = self.facts.get(words.OWN)
        return about if isinstance(about, dict) else {}

    @property
    def rank(self) -> int | None:
        """The rank in `torch.distributed`."""
        if self.own and not self.own.get("has_rank"):
            return None
        return self.number(_RANK, 1 << 31)

    @property
    def world_size(self) -> int:
        """The number of ranks in the job, or 0 if it is unknown."""
        return self.number(_WORLD_SIZE, 1 << 31) or 0

    def number(self, place: str, limit: int) -> int | None:
        """Return one of the `facts`, if it is a whole number from 0 up to `limit`."""
        value = self.facts.get(place)
        return value if isinstance(value, int) and 0 <= value < limit else None

    def _read(self) -> None:
        handlers: dict[str, Callable[[Event], None]] = {
            **dict.fromkeys(("cpu_op", "user_annotation", "Operator"), self._range),
            "python_function": self._frame,
            **dict.fromkeys(("cuda_runtime", "cuda_driver", "Runtime"), self._call),
            **dict.fromkeys(("kernel", "Kernel"), self._kernel),
            **dict.fromkeys(("gpu_memcpy", "Memcpy"), self._copy),
            **dict.fromkeys(("gpu_memset", "Memset"), self._fill),
        }
        count = 0
        with self._reading.open_binary(self.path) as file:
            for place, value in json_values(file, self.path, (_EVENT, *_FACTS)):
                if place != _EVENT:
                    self._fact(place, value)
                    continue
                count += 1
                try:
                    if handler := handlers.get(value.get("cat")):
                        handler(value)
                except (ArithmeticError, AttributeError, KeyError, TypeError, ValueError) as error:
                    why = f"has no {error}" if type(error) is KeyError else "has a wrong value"
                    where = f"{self.path}, event {count:,}: it {why}."
                    self._reading.first_unread = self._reading.first_unread or where
                    self._reading.flaw("unread_lines", 1, where)

    def _fact(self, place: str, value: Any) -> None:
        if place == "cupti_version":
            raise self._from_cuda()
        if place == "schemaVersion" and value != words.SCHEMA_VERSION:
            raise SourceError(
                f"{self.path} has schemaVersion {excerpt(str(value))}; this rocproxy reads version "
                f"{words.SCHEMA_VERSION} of PyTorch's JSON. A newer rocproxy may read it."
            )
        self.facts[place] = value

    def _from_cuda(self) -> SourceError:
        return SourceError(
            f"{self.path} is a profile of CUDA on an NVIDIA GPU. rocproxy reads those of ROCm."
        )

    def _name(self, text: str) -> int:
        if (number := self._names.get(text)) is None:
            text.encode()  # This fails for anything but text.
            number = self._names[text] = len(self._names)
        return number

    def _span(self, event: Event, name: str) -> list[int]:
        # Some releases write the thread's id as text, and some a 64-bit pthread_t.
        return [*_times(event), int(event["tid"]) & 0x7FFF_FFFF, self._name(name)]

    def _range(self, event: Event) -> None:
        if event["ph"] == "X":
            self.ranges.add(self._span(event, event["name"]))
        elif event["ph"] == "i":
            self.marks.add(self._span(event | {"dur": 0}, event["name"]))

    def _frame(self, event: Event) -> None:
        # Built-in functions and modules are listed too, but are no frames of Python.
        if "): " in (name := event["name"]):
            self.frames.add(self._span(event, name))

    def _call(self, event: Event) -> None:
        name, args, pid = event["name"], event.get("args", {}), int(event["pid"])
        if _CUDA.match(name):
            raise self._from_cuda()
        if self.pid not in (None, pid):
            raise SourceError(
                f"{self.path} has the calls of several processes, so it was merged from several "
                "files. Import the folder that has the file of each rank."
            )
        self.pid = pid
        direction = str(args.get("kind"))
        self.calls.add(
            [
                *self._span(event, name),
                int(args.get("correlation", NULL)),
                int(args.get("bytes", args.get("size", NULL))),
                int(direction) if direction in ("0", "1", "2", "3") else NULL,
                args.get(words.OWN_STREAM, NULL),
                *_sizes(args.get("grid")),
                *_sizes(args.get("block")),
            ]
        )

    def _kernel(self, event: Event) -> None:
        if event["name"] != _BARRIER:
            self._work(event, *_COMMANDS.get(event["name"], (DISPATCH, "")))

    def _copy(self, event: Event) -> None:
        name = event["name"]
        self._work(event, COPY, _COMMANDS.get(name, (COPY, name.removeprefix("Memcpy ")[:4]))[1])

    def _fill(self, event: Event) -> None:
        self._work(event, FILL, "")

    def _work(self, event: Event, kind: int, direction: str) -> None:
        args, is_own = event.get("args", {}), words.OWN in self.facts
        stream = args.get("stream")
        if is_own:
            stream, direction = args.get(words.OWN_STREAM, NULL), args.get("kind", "")
        elif not isinstance(stream, int):
            stream = int(str(event["tid"]).removeprefix("stream "))
        self.work.add(
            [
                *_times(event),
                kind,
                self._name(event["name"]),
                int(args.get("correlation", NULL)),
                int(args.get("bytes", NULL)),
                _DIRECTIONS.get(direction, NULL),
                _nanoseconds(args[words.OWN_TIME]) if words.OWN_TIME in args else NULL,
                int(args["device"] if "device" in args else event["pid"]),
                stream,
                args.get(words.QUEUE, NULL),
                *_sizes(args.get(words.OWN_GRID if is_own else "grid")),
                *_sizes(args.get("block")),
            ]
        )


def _times(event: Event) -> tuple[int, int]:
    start = _nanoseconds(event["ts"])
    return start, start + _nanoseconds(event["dur"])


def _nanoseconds(microseconds: int | Decimal) -> int:
    if not -_LONGEST_TIME < microseconds < _LONGEST_TIME:
        raise OverflowError
    return round(microseconds * 1000)


def _sizes(given: Any) -> tuple[int, int, int]:
    """Return a grid's or a block's sizes. The profiler writes zeros for those it does not know."""
    x, y, z = given or _NO_SIZES
    return (x, y, z) if 0 < x < 1 << 32 and 0 < y < 1 << 32 and 0 < z < 1 << 32 else _NO_SIZES
