"""Events: the shim's, and the notes that the collector adds to its journal in the same form."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from rocproxy.capture.spool import layout
from rocproxy.capture.spool.layout import EventKind, FactKey
from rocproxy.capture.spool.reader import DamagedSpoolError, values
from rocproxy.trace.masking import mask_arguments
from rocproxy.trace.variables import mask_variable


class NoteKind(IntEnum):
    """What the collector learned from packets, and could not learn again once they are freed."""

    KNOT = 1 << 31
    PROGRESS = KNOT + 1


_PAYLOADS = layout.PAYLOADS | {
    NoteKind.KNOT: layout.structure(time="i8"),
    NoteKind.PROGRESS: layout.structure(queue="u8", recorded="u8", next_index="u8", repeated="u8"),
}


@dataclass(frozen=True)
class Event:
    """One event. Index it by the names of its structure's fields."""

    kind: int
    ticks: int
    fields: dict[str, Any]
    text: str
    data: bytes = b""
    """The event as the journal keeps it."""

    def __getitem__(self, name: str) -> Any:
        return self.fields[name]


def parse(data: bytes) -> Iterator[Event]:
    """Yield the events in `data`, which holds whole ones, with their secrets masked."""
    offset = 0
    while offset < len(data):
        payload_at = offset + layout.EVENT.itemsize
        if payload_at > len(data):
            raise DamagedSpoolError("an event is cut short")
        kind, size, text_bytes, _, ticks = np.frombuffer(data, layout.EVENT, 1, offset)[0].item()
        if kind not in _PAYLOADS:
            raise DamagedSpoolError(f"it has an event of the unknown kind {kind}")
        text_at = payload_at + _PAYLOADS[kind].itemsize
        if not text_at + text_bytes <= offset + size <= len(data):
            raise DamagedSpoolError("an event is cut short")
        fields = values(np.frombuffer(data, _PAYLOADS[kind], 1, payload_at)[0])
        text = data[text_at : text_at + text_bytes].decode(errors="backslashreplace")
        whole = data[offset : offset + size]
        if kind == EventKind.FACT and (masked := _masked_fact(fields["key"], text)) != text:
            text, whole = masked, _encode(kind, ticks, data[payload_at:text_at], masked.encode())
        yield Event(kind, ticks, fields, text, whole)
        offset += size


def _masked_fact(key: int, text: str) -> str:
    if key == FactKey.COMMAND:
        return "\0".join(mask_arguments(text.split("\0")))
    return mask_variable(text) if key == FactKey.VARIABLE else text


def note(kind: NoteKind, ticks: int, *fields: int) -> bytes:
    """Return the bytes of a note."""
    return _encode(kind, ticks, np.array([fields], _PAYLOADS[kind]).tobytes())


def _encode(kind: int, ticks: int, payload: bytes, text: bytes = b"") -> bytes:
    body = payload + text + bytes(-len(text) % 8)
    header = (kind, layout.EVENT.itemsize + len(body), len(text), 0, ticks)
    return np.array([header], layout.EVENT).tobytes() + body
