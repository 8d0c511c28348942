"""Decodes rocSHMEM's queue elements.

A slot is never cleared, so a field that its command does not write holds what an earlier lap left.
Each command therefore names its own columns, and all others are null.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rocproxy.capture.spool.shmem import ShmemLayout
from rocproxy.trace.compute import arrays
from rocproxy.trace.tables import shmem_commands as commands
from rocproxy.trace.tables.shmem import SHMEM

_MOVE = "peer src dst bytes"
_TEAM = "src dst bytes count datatype team"
_ACTIVE_SET = "src dst bytes count datatype pe_start log_stride pe_size psync"
_ATOMIC = "peer src dst bytes datatype value"
# Beside `window` and `thread`, which all have, and `status`, which the blocking ones have.
_WRITTEN = {
    **dict.fromkeys(("put", "get", "put_nbi", "get_nbi"), _MOVE),
    "p": "peer dst bytes value",
    "amo_fop": f"{_ATOMIC} op",
    "amo_fcas": f"{_ATOMIC} compare",
    **dict.fromkeys(("team_to_all", "team_reduce", "team_reduce_scatter"), f"{_TEAM} op"),
    "team_broadcast": f"{_TEAM} root",
    "alltoall": _TEAM,
    "fcollect": _TEAM,
    "to_all": f"{_ACTIVE_SET} op work",
    "broadcast": f"{_ACTIVE_SET} root",
    "sync": "team",
}

# rocSHMEM's enumerations, in the order of their numbers.
_OPS = ("sum", "max", "min", "prod", "and", "or", "xor", "replace")
_COMMON = "put p get put_nbi get_nbi amo_fop amo_fcas fence quiet finalize"
_COMMANDS_2 = f"{_COMMON} to_all team_to_all sync barrier_all broadcast team_broadcast alltoall"
_COMMANDS_3 = f"{_COMMON} team_reduce sync barrier team_broadcast alltoall"
_TYPES_2 = "float char double int long long_long short long_double"
_TYPES_3 = (
    "float char signed_char unsigned_char double int long unsigned_long long_long short "
    "long_double half bfloat16 unsigned_short unsigned_int unsigned_long_long"
)
_SIZES = {
    name: size
    for size, names in {
        1: "char signed_char unsigned_char",
        2: "short unsigned_short half bfloat16",
        4: "float int unsigned_int",
        8: "double long unsigned_long long_long unsigned_long_long",
        16: "long_double",
    }.items()
    for name in names.split()
}

_Fields = dict[str, tuple[int, str]]  # offset and type
_EVERYWHERE: _Fields = {
    "type": (64, "u4"),
    "peer": (68, "i4"),
    "src": (72, "u8"),
    "dst": (80, "u8"),
    "window": (88, "i4"),
    "op": (112, "u4"),
    "datatype": (116, "u4"),
    "root": (120, "i4"),
}
_FIELDS_2: _Fields = _EVERYWHERE | {
    "thread": (92, "i4"),
    "pe_start": (68, "i4"),
    "log_stride": (96, "i4"),
    "pe_size": (100, "i4"),
    "psync": (104, "u8"),
}


def _operands(offset: int) -> _Fields:
    """The two unions that end an element."""
    first, second = (offset, "i8"), (offset + 8, "i8")
    return {"bytes": first, "count": first, "value": first, "compare": second, "work": second}


@dataclass(frozen=True)
class _Layout:
    commands: list[str]
    types: list[str]
    fields: _Fields


def _version_2(fields: _Fields) -> _Layout:
    return _Layout([*_COMMANDS_2.split(), "fcollect"], _TYPES_2.split(), _FIELDS_2 | fields)


_LAYOUTS = {
    ShmemLayout.UNKNOWN: _Layout([], [], _EVERYWHERE),
    ShmemLayout.V2: _version_2({}),
    ShmemLayout.V2_OPEN_MPI: _version_2({"team": (128, "u8")} | _operands(136)),
    ShmemLayout.V2_MPICH: _version_2({"team": (124, "u4")} | _operands(128)),
    ShmemLayout.V3: _Layout(
        [*_COMMANDS_3.split(), "fcollect", "team_reduce_scatter"],
        _TYPES_3.split(),
        _EVERYWHERE | {"status": (128, "u8"), "team": (136, "u8")} | _operands(144),
    ),
}
_NAMES = ("unknown", "2.x", "2.x-openmpi", "2.x-mpich", "3.x")
_FIELD_COLUMNS = sorted({name for one in _LAYOUTS.values() for name in one.fields} - {"type"})


def layout_name(layout: int) -> str:
    """Return a ShmemLayout as the trace spells it."""
    return _NAMES[layout if layout in _LAYOUTS else ShmemLayout.UNKNOWN]


def decode(elements: NDArray[np.uint8], layout_id: int) -> dict[str, pa.Array]:
    """Return every column of `shmem` that the bytes of [n, 192] elements decide."""
    layout = _LAYOUTS[ShmemLayout(_NAMES.index(layout_name(layout_id)))]
    offsets, formats = zip(*layout.fields.values(), strict=True)
    structure = {"names": [*layout.fields], "offsets": offsets, "formats": formats}
    dtype = np.dtype(structure | {"itemsize": commands.ELEMENT_BYTES})  # type: ignore[call-overload]
    fields = np.ascontiguousarray(elements).view(dtype)[:, 0]
    names = [*layout.commands, commands.UNKNOWN]
    codes = np.minimum(fields["type"], len(layout.commands)).astype(np.intp)
    values: dict[str, NDArray[Any]] = {name: fields[name] for name in layout.fields}
    valid = {
        column: np.array([_writes(name, column) for name in names])[codes]
        for column in layout.fields
    }
    labels = {"op": _OPS, "datatype": (*layout.types,)}
    for column, known in labels.items():
        valid[column] &= values[column] < len(known)
    if "bytes" in values:
        _derive(values, valid, layout, names, codes)
    columns = {
        "command": arrays.categories(codes, names),
        "layout": arrays.categories(np.zeros(len(codes), np.int32), [layout_name(layout_id)]),
    }
    for column in _FIELD_COLUMNS:
        type_ = SHMEM.field(column).type
        if column not in valid or not valid[column].any():
            columns[column] = pa.nulls(len(codes), type_)
        elif column in labels:
            picks = np.where(valid[column], values[column], 0)
            columns[column] = arrays.categories(picks, labels[column], valid[column])
        else:
            columns[column] = arrays.numbers(values[column], type_, valid[column])
    return columns


def _writes(command: str, column: str) -> bool:
    if command == commands.UNKNOWN:
        return False
    if column == "status":
        return command not in commands.NON_BLOCKING
    return column in ("window", "thread", *_WRITTEN.get(command, "").split())


def _derive(
    values: dict[str, NDArray[Any]],
    valid: dict[str, arrays.Mask],
    layout: _Layout,
    names: list[str],
    codes: NDArray[np.intp],
) -> None:
    """Give `bytes` and `value` for the commands in which the first operand is something else."""
    operand = values["bytes"].copy()
    typed = np.array([_writes(name, "datatype") for name in names])[codes]
    sizes = np.array([_SIZES[name] for name in layout.types]).take(values["datatype"], mode="clip")
    values["bytes"] = np.where(typed, sizes * np.where(valid["count"], operand, 1), operand)
    valid["bytes"] &= valid["datatype"] | ~typed
    # A p has its value in the first bytes of `src`, and stale ones after them.
    rows = np.flatnonzero(codes == names.index("p"))
    lengths = operand[rows]
    spare = (64 - 8 * lengths.clip(1, 8)).astype(np.uint64)
    operand[rows] = (values["src"][rows] << spare >> spare).view(np.int64)
    values["value"] = operand
    valid["value"][rows] = (lengths >= 1) & (lengths <= 8)
