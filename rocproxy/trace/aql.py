"""From the 64 bytes of AQL packets to columns, and back.

One table of layouts drives both directions. The bits that no column of a packet's layout holds go
to the column `rest`, which is null when they are all zero. So every packet can be rebuilt exactly,
whatever its type, and no bit is stored twice.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rocproxy.trace.compute import arrays
from rocproxy.trace.tables.packets import KINDS, PACKETS, SCOPES
from rocproxy.trace.tables.schema import DEP_SIGNALS

PACKET_BYTES = 64
Words = NDArray[np.uint64]  # [8, n]: row k holds bytes 8k to 8k + 7 of every packet


@dataclass(frozen=True)
class Field:
    """Where a number lies in a packet. It never crosses a multiple of 8 bytes."""

    offset: int
    bits: int

    @property
    def word(self) -> int:
        """Which row of Words holds it."""
        return self.offset // 8

    @property
    def shift(self) -> np.uint64:
        """Its lowest bit within that word."""
        return np.uint64(self.offset % 8 * 8)

    @property
    def mask(self) -> np.uint64:
        """Its bits within that word."""
        return np.uint64((1 << self.bits) - 1) << self.shift

    def read(self, words: Words) -> NDArray[Any]:
        """Return its value in every packet."""
        size = max(self.bits // 8, 1)
        values: NDArray[Any] = words[self.word].view(f"u{size}")
        values = values[self.offset % 8 // size :: 8 // size]
        return values & ((1 << self.bits) - 1) if self.bits < 8 else values


@dataclass(frozen=True)
class Layout:
    """The columns of one type of packet. None matches any type or format."""

    kind: str
    type: int | None
    vendor_format: int | None
    fields: dict[str, Field]


_HEADER, _TYPE, _FLAGS, _FORMAT = Field(0, 16), Field(0, 8), Field(1, 8), Field(2, 8)
_VENDOR_TYPE = 0

_ANY = {"header": _HEADER}
_SIGNALLING = _ANY | {"completion_signal": Field(56, 64)}
_VENDOR = _SIGNALLING | {"vendor_format": _FORMAT}
_BARRIER = _SIGNALLING | {name: Field(8 + 8 * slot, 64) for slot, name in enumerate(DEP_SIGNALS)}
_WORKGROUP = {f"workgroup_{axis}": Field(4 + 2 * n, 16) for n, axis in enumerate("xyz")}
_GRID = {f"grid_{axis}": Field(12 + 4 * n, 32) for n, axis in enumerate("xyz")}
_KERNEL = _WORKGROUP | {
    "scratch": Field(24, 32),
    "lds": Field(28, 32),
    "kernel_object": Field(32, 64),
    "kernarg": Field(40, 64),
}
_DISPATCH = (
    _SIGNALLING | _KERNEL | _GRID | {"dimensions": Field(2, 2), "correlation": Field(48, 64)}
)
_EXTENDED = _VENDOR | _KERNEL | {"dimensions": Field(3, 2), "dep_signal_0": Field(48, 64)}
_BARRIER_VALUE = _VENDOR | {
    "dep_signal_0": Field(8, 64),
    "wait_value": Field(16, 64),
    "wait_mask": Field(24, 64),
    "wait_condition": Field(32, 32),
}
# An extended dispatch gives its grid as clusters of workgroups: (count, size) on each axis.
_CLUSTERS = {
    "x": (Field(12, 32), Field(20, 8)),
    "y": (Field(16, 16), Field(21, 8)),
    "z": (Field(18, 16), Field(22, 8)),
}

# A later entry wins over an earlier one.
_LAYOUTS = (
    Layout("unknown", None, None, _ANY),
    Layout("dispatch", 2, None, _DISPATCH),
    Layout("barrier_and", 3, None, _BARRIER),
    Layout("agent_dispatch", 4, None, _SIGNALLING),
    Layout("barrier_or", 5, None, _BARRIER),
    Layout("vendor", _VENDOR_TYPE, None, _ANY | {"vendor_format": _FORMAT}),
    Layout("pm4", _VENDOR_TYPE, 1, _VENDOR),
    Layout("barrier_value", _VENDOR_TYPE, 2, _BARRIER_VALUE),
    Layout("dispatch", _VENDOR_TYPE, 3, _EXTENDED),
)

ENCODED_COLUMNS = (*dict.fromkeys(name for one in _LAYOUTS for name in one.fields), "rest")


def _layout_table() -> NDArray[np.uint8]:
    table = np.zeros((256, 256), np.uint8)
    for number, layout in enumerate(_LAYOUTS):
        types = slice(None) if layout.type is None else layout.type
        formats = slice(None) if layout.vendor_format is None else layout.vendor_format
        table[formats, types] = number
    return table.ravel()


def _uncovered_bits() -> NDArray[np.uint64]:
    uncovered = ~np.zeros((PACKET_BYTES // 8, len(_LAYOUTS)), np.uint64)
    for number, layout in enumerate(_LAYOUTS):
        for field in layout.fields.values():
            uncovered[field.word, number] &= ~field.mask
    return uncovered


_LAYOUT_OF = _layout_table()  # by 256 * vendor format + type
_UNCOVERED = _uncovered_bits()  # [word, layout]
_KIND_OF = np.array([KINDS.index(layout.kind) for layout in _LAYOUTS], np.int32)


class Packets:
    """A batch of raw packets, sorted into layouts."""

    def __init__(self, words: Words) -> None:
        self._words = words
        self._layouts = _layouts_of(_TYPE.read(words), _FORMAT.read(words))
        self._rows = _rows_by_layout(self._layouts)

    def field(self, name: str) -> tuple[NDArray[Any], arrays.Mask]:
        """Return a column's values, and which packets have it. The others' values mean nothing."""
        places: dict[Field, arrays.Mask] = {}
        for number, rows in self._rows.items():
            if field := _LAYOUTS[number].fields.get(name):
                places[field] = places[field] | rows if field in places else rows
        if not places:
            return np.zeros(len(self._layouts), np.uint64), np.zeros(len(self._layouts), np.bool_)
        field, valid = places.popitem()
        values = field.read(self._words)
        for field, rows in places.items():
            values, valid = np.where(rows, field.read(self._words), values), valid | rows
        return values, valid

    def columns(self) -> dict[str, pa.Array]:
        """Return the columns that the bytes alone decide, except those that are all null."""
        names = {name for number in self._rows for name in _LAYOUTS[number].fields}
        fields = {name: self.field(name) for name in names}
        self._add_cluster_grids(fields)
        columns = {
            name: arrays.numbers(values, PACKETS.field(name).type, valid)
            for name, (values, valid) in fields.items()
        }
        flags = np.ascontiguousarray(_FLAGS.read(self._words))
        return columns | {
            "kind": arrays.categories(_KIND_OF.take(self._layouts), KINDS),
            "barrier": arrays.numbers(flags & 1, pa.bool_()),
            "acquire": arrays.categories(flags >> 1 & 3, SCOPES),
            "release": arrays.categories(flags >> 3 & 3, SCOPES),
            "rest": self._rest(),
        }

    def _add_cluster_grids(self, fields: dict[str, tuple[NDArray[Any], arrays.Mask]]) -> None:
        for number, rows in self._rows.items():
            if _LAYOUTS[number].fields is not _EXTENDED:
                continue
            for axis, (count, size) in _CLUSTERS.items():
                grid, valid = self.field(f"grid_{axis}")
                workgroups = count.read(self._words).astype(np.uint64) * size.read(self._words)
                items = workgroups * fields[f"workgroup_{axis}"][0]
                fields[f"grid_{axis}"] = np.where(rows, items, grid), valid | rows

    def _rest(self) -> pa.Array:
        needed = np.zeros(len(self._layouts), np.bool_)
        for number, rows in self._rows.items():
            for word, bits in zip(self._words, _UNCOVERED[:, number], strict=True):
                if bits:
                    needed |= ((word & bits) != 0) & rows
        if not needed.any():
            return pa.nulls(len(needed), pa.binary())
        rest = self._words[:, needed] & _UNCOVERED[:, self._layouts[needed]]
        return arrays.blobs(np.ascontiguousarray(rest.T).view(np.uint8), needed)


def kind_of(type_: int, vendor_format: int = 0) -> str:
    """Return the `kind` of one packet."""
    return _LAYOUTS[_LAYOUT_OF[256 * vendor_format + type_]].kind


def encode(table: pa.Table) -> NDArray[np.uint8]:
    """Rebuild packets, as [n, 64] bytes, from a table that has ENCODED_COLUMNS."""

    def column(name: str) -> NDArray[np.uint64]:
        values: NDArray[Any] = table[name].fill_null(0).to_numpy()
        return values.astype(np.uint64)

    words = np.zeros((table.num_rows, PACKET_BYTES // 8), np.uint64)
    rest = b"".join(table["rest"].drop_null().to_pylist())
    has_rest = table["rest"].is_valid().to_numpy()
    words[has_rest] = np.frombuffer(rest, np.uint64).reshape(-1, PACKET_BYTES // 8)
    layouts = _layouts_of(column("header").astype(np.uint8), column("vendor_format"))
    for number, rows in _rows_by_layout(layouts).items():
        for name, field in _LAYOUTS[number].fields.items():
            word = words[:, field.word]
            np.bitwise_or(word, column(name) << field.shift, out=word, where=rows)
    return words.view(np.uint8)


def format_name(kind: str, header: int, vendor_format: int | None) -> str | None:
    """Name the format of a packet that cannot be decoded. Return None for any other."""
    if kind == "vendor":
        return f"vendor format {vendor_format}"
    return f"packet type {header & 0xFF}" if kind == "unknown" else None


def _layouts_of(types: NDArray[Any], formats: NDArray[Any]) -> NDArray[np.uint8]:
    keys: NDArray[np.uint16] = formats.astype(np.uint16) << 8 | types
    return _LAYOUT_OF.take(keys, mode="wrap")


def _rows_by_layout(layouts: NDArray[np.uint8]) -> dict[int, arrays.Mask]:
    masks = ((number, layouts == number) for number in range(len(_LAYOUTS)))
    return {number: rows for number, rows in masks if rows.any()}
