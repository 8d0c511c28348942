"""Writes Perfetto's TrackEvent format, a batch of events at a time.

The field numbers are those of perfetto_trace.proto.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa

from rocproxy.analysis.lanes import Lanes
from rocproxy.analysis.statistics import Integers
from rocproxy.formats.export.text_rows import content
from rocproxy.formats.perfetto import protobuf as pb
from rocproxy.formats.perfetto.protobuf import Fields
from rocproxy.trace.compute.arrays import Mask
from rocproxy.trace.tables.schema import NEVER

_PACKET = 1
# TracePacket
_TIMESTAMP, _EVENT, _INTERNED, _DESCRIPTOR = 8, 11, 12, 60
_SEQUENCE, _FORGET_INTERNED = pb.number(10, 1), pb.number(13, 1)
# TrackEvent
_ARGUMENT, _TYPE, _NAME_ID, _TRACK, _CATEGORY_ID, _NAME, _COUNT = 4, 9, 10, 11, 3, 23, 30
_FLOW_STARTS, _FLOW_ENDS = 47, 48
_BEGIN, _END, _INSTANT, _COUNTER = 1, 2, 3, 4
# DebugAnnotation
_KEY_ID, _BOOLEAN, _INTEGER, _POINTER, _TEXT_ID = 1, 2, 4, 7, 17
# InternedData, and an entry in it
_CATEGORIES, _NAMES, _KEYS, _TEXTS = 1, 2, 3, 29
_ID, _TEXT = 1, 2
# TrackDescriptor, and the descriptors of a process and a counter in it
_UUID, _TRACK_NAME, _PROCESS, _PARENT, _COUNTED = 1, 2, 3, 5, 8
_CHILDREN_BY_NAME = pb.number(11, 1)
_PID, _PROCESS_NAME, _UNIT = 1, 6, 3

COUNT, BYTES = 2, 3
"""The units of counters."""


class Events:
    """One trace file. A track belongs to a process, and is made when it is first used.

    `scratch` is an empty file, for the events that are `deferred`.
    """

    def __init__(self, file: BinaryIO, scratch: BinaryIO) -> None:
        self._file = self._output = file
        self._scratch = scratch
        self._deferred: list[tuple[int, int, int]] = []  # level, offset and size
        self._tracks: dict[tuple[Any, ...], int] = {}
        self._lanes: dict[tuple[Any, ...], Lanes] = {}
        self._next_id = 1
        self._process = self._offset = 0
        self._earliest = NEVER

    def begin_batch(self, process: int, pid: int, name: str, clock_offset: int) -> None:
        """Direct what follows to a process. Texts interned so far are dropped, to save memory."""
        described = pb.nested(_PROCESS, pb.number(_PID, pid), pb.nested(_PROCESS_NAME, name))
        self._process = self._track(("process", process), lambda: described + _CHILDREN_BY_NAME)
        self._offset = clock_offset
        self._forget_interned()

    @contextmanager
    def deferred(self, level: int) -> Iterator[None]:
        """Hold events back until `write_deferred`. Their fields must be made inside, too."""
        self._file, offset = self._scratch, self._scratch.tell()
        self._forget_interned()
        yield
        self._deferred.append((level, offset, self._scratch.tell() - offset))
        self._file = self._output
        self._forget_interned()

    def write_deferred(self) -> None:
        """Write the events that were held back, the lowest level first."""
        for _, offset, size in sorted(self._deferred):
            self._scratch.seek(offset)
            self._file.write(self._scratch.read(size))
        self._deferred.clear()
        self._scratch.seek(0)
        self._scratch.truncate()

    def named(self, names: "pd.Series[Any]", category: str) -> Fields:
        """Return the fields that give events their names, of which none is null."""
        category_id = pb.number(_CATEGORY_ID, self._intern_one(_CATEGORIES, category))
        return pb.joined(pb.numbers(_NAME_ID, self._intern(_NAMES, names)), category_id)

    def all_named(self, name: str, category: str) -> bytes:
        """Return the fields that give events one name."""
        name_id = pb.number(_NAME_ID, self._intern_one(_NAMES, name))
        return name_id + pb.number(_CATEGORY_ID, self._intern_one(_CATEGORIES, category))

    def arguments(self, columns: Mapping[str, "pd.Series[Any]"]) -> list[Fields]:
        """Return the fields that give events these arguments. Nulls and null pointers give none."""
        fields = []
        for key, column in columns.items():
            present = ~np.asarray(column.array.isna())
            if not present.any():
                continue
            if column.dtype.kind == "u":
                kind, values = _POINTER, column.to_numpy(np.uint64, na_value=0)
                present = values != 0
            elif column.dtype.kind in "bi":
                kind = _BOOLEAN if column.dtype.kind == "b" else _INTEGER
                values = column.to_numpy(np.int64, na_value=0)
            else:
                kind, values = _TEXT_ID, self._intern(_TEXTS, column)
            if present.any():
                key_id = pb.number(_KEY_ID, self._intern_one(_KEYS, key))
                only = None if present.all() else present
                fields.append(
                    pb.messages(_ARGUMENT, key_id, pb.numbers(kind, values), present=only)
                )
        return fields

    def slices(
        self, track: str, starts: Integers, ends: Integers, fields: Fields, last: Fields, level: int
    ) -> None:
        """Write slices, with `fields` at their starts and `last` at their ends, unless NEVER.

        Perfetto pairs the starts and ends on one track as if they nested, so each lane is a track
        of its own. It merges tracks of one name. Each `level` has its own lanes.
        """
        key = (self._process, track, level)
        lanes = self._lanes.setdefault(key, Lanes()).place(starts, ends)
        picks, used = pd.factorize(lanes)
        uuids = np.array([self._child(track, level, lane) for lane in used.tolist()])
        on_track = (
            pb.number(_TRACK, int(uuids[0]))
            if len(uuids) == 1
            else pb.numbers(_TRACK, uuids[picks])
        )
        ended = ends != NEVER
        ends = np.where(ended, ends, starts)
        closing = self._events(_END, ends, on_track, last, present=None if ended.all() else ended)
        both = pb.joined(self._events(_BEGIN, starts, on_track, fields), closing)
        # Events of one moment keep the order of the file, so an end must precede the next start.
        in_order = (np.diff(starts) > 0).all()
        self._file.write(
            content(both if in_order else both.take(np.lexsort((ends, starts, ~ended))))
        )

    def nested_slices(self, track: str, starts: Integers, ends: Integers, fields: Fields) -> None:
        """Write slices that nest with all others of their track. Call it inside `deferred`.

        Events of one moment keep the order of the file, where ends must precede starts, and an
        outer slice an inner one. So the ends are written at once, and only the starts wait.
        """
        on_track = pb.number(_TRACK, self._child(track))
        lasts = ends > starts
        if (closed := lasts & (ends != NEVER)).any():
            self._output.write(content(self._events(_END, ends[closed], on_track)))
        opening = self._events(np.where(lasts, _BEGIN, _INSTANT), starts, on_track, fields)
        in_order = (np.diff(starts) > 0).all()
        self._file.write(content(opening if in_order else opening.take(np.lexsort((ends, starts)))))

    def instants(self, track: str, times: Integers, *fields: Fields) -> None:
        """Write events without a duration."""
        on_track = pb.number(_TRACK, self._child(track))
        self._file.write(content(self._events(_INSTANT, times, on_track, *fields)))

    def counts(self, track: str, unit: int, times: Integers, values: Integers) -> None:
        """Write the values of a counter."""
        uuid = self._child(track, fields=pb.nested(_COUNTED, pb.number(_UNIT, unit)))
        fields = pb.number(_TRACK, uuid), pb.numbers(_COUNT, values)
        self._file.write(content(self._events(_COUNTER, times, *fields)))

    def notes(self, track: str, notes: list[str]) -> None:
        """Write sentences at the first moment of the trace, on a track outside all processes."""
        time = pb.number(_TIMESTAMP, 0 if self._earliest == NEVER else self._earliest)
        for note in notes:
            uuid = self._track(("notes",), lambda: pb.nested(_TRACK_NAME, track))
            event = pb.number(_TYPE, _INSTANT), pb.number(_TRACK, uuid), pb.nested(_NAME, note)
            self._write_one(time, pb.nested(_EVENT, *event))

    def _events(
        self, kind: int | Integers, times: Integers, *fields: Fields, present: Mask | None = None
    ) -> Fields:
        times = times + self._offset
        self._earliest = min(self._earliest, int(times.min(initial=NEVER)))
        type_ = pb.number(_TYPE, kind) if isinstance(kind, int) else pb.numbers(_TYPE, kind)
        event = pb.delimited(_EVENT, type_, *fields)
        return pb.messages(
            _PACKET, pb.numbers(_TIMESTAMP, times), _SEQUENCE, *event, present=present
        )

    def _child(self, name: str, *lane: int, fields: bytes = b"") -> int:
        return self._track(
            (self._process, name, *lane),
            lambda: pb.number(_PARENT, self._process) + pb.nested(_TRACK_NAME, name) + fields,
        )

    def _track(self, key: tuple[Any, ...], describe: Callable[[], bytes]) -> int:
        if key not in self._tracks:
            uuid = self._tracks[key] = len(self._tracks) + 1
            descriptor = pb.nested(_DESCRIPTOR, pb.number(_UUID, uuid), describe())
            self._output.write(pb.nested(_PACKET, _SEQUENCE, descriptor))
        return self._tracks[key]

    def _forget_interned(self) -> None:
        self._next_id = 1
        self._write_one(_FORGET_INTERNED)

    def _intern(self, table: int, texts: "pd.Series[Any]") -> Integers:
        picks, values = pd.factorize(texts)
        ids = self._next_id + np.arange(len(values))
        strings = pb.messages(_TEXT, pa.array(values.to_numpy(object), pa.binary()))
        entries = pb.messages(table, pb.numbers(_ID, ids), strings)
        self._write_one(pb.nested(_INTERNED, bytes(content(entries))))
        self._next_id += len(ids)
        return ids[picks]

    def _intern_one(self, table: int, text: str) -> int:
        entry = pb.nested(table, pb.number(_ID, self._next_id), pb.nested(_TEXT, text))
        self._write_one(pb.nested(_INTERNED, entry))
        self._next_id += 1
        return self._next_id - 1

    def _write_one(self, *fields: bytes) -> None:
        self._file.write(pb.nested(_PACKET, _SEQUENCE, *fields))


def flows(ids: Integers, ending: Mask, counts: Integers) -> Fields:
    """Return the fields that start or end arrows. Event n gets the next `counts[n]` of `ids`."""
    return pb.fixed_numbers(np.where(ending, _FLOW_ENDS, _FLOW_STARTS), ids, counts)
