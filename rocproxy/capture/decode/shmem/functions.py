"""What one of rocSHMEM's host functions does, and where its arguments are, told from its symbol."""

import re
from dataclasses import dataclass, field
from functools import lru_cache

from rocproxy.trace.names import demangle

SYMBOL_PREFIX = "_ZN8rocshmem"

_SIGNATURE = re.compile(r"(?:.* )?rocshmem::(rocshmem_\w+)(?:<(.*)>)?\((.*)\)")
_SIZES = {
    **dict.fromkeys(("char", "signed char", "unsigned char"), 1),
    **dict.fromkeys(("short", "unsigned short", "__half", "__hip_bfloat16"), 2),
    **dict.fromkeys(("int", "unsigned int", "float"), 4),
    **dict.fromkeys(("long", "unsigned long", "long long", "unsigned long long", "double"), 8),
    "long double": 16,
}
# These never take an integer register.
_FLOATING = ("float", "double", "long double")
_INTEGER = re.compile(r"(?:(?:un)?signed )?(?:char|short|int|long|long long)")
_OPS = ("sum", "max", "min", "prod", "and", "or", "xor")

_COPY = "dst src count peer"
_SET = "pe_start log_stride pe_size"
_ATOMIC_OPS = {"add": "sum", "and": "and", "or": "or", "xor": "xor"}

# How a name ends, and what its parameters are: the command, its op, and the column of each
# parameter. The first that fits holds. `_` is a parameter with no column.
_FORMS: list[tuple[str, str, str | None, str]] = [
    *((f"{way}(mem)?", way, None, _COPY) for way in ("put", "get")),
    *((f"{way}(mem)?_nbi", f"{way}_nbi", None, _COPY) for way in ("put", "get")),
    ("p", "p", None, "dst value peer"),
    ("g", "g", None, "src peer"),
    *((f"atomic_(fetch_)?{n}", "amo_fop", op, "dst value peer") for n, op in _ATOMIC_OPS.items()),
    ("atomic_(fetch_)?inc", "amo_fop", "sum", "dst peer"),
    ("atomic_(set|swap)", "amo_fop", "replace", "dst value peer"),
    ("atomic_fetch", "amo_fop", None, "dst peer"),
    ("atomic_compare_swap", "amo_fcas", None, "dst compare value peer"),
    *((name, name, None, "") for name in ("fence", "quiet", "barrier_all", "sync_all")),
    ("broadcast", "broadcast", None, f"dst src count root {_SET} psync"),
    ("broadcast", "team_broadcast", None, "team dst src count root"),
    ("to_all", "to_all", None, f"dst src count {_SET} work psync"),
    ("to_all", "team_to_all", None, "team dst src count"),
    ("reduce", "team_reduce", None, "team dst src count"),
    *(
        (f"{wait}{ending}", wait, None, columns)
        for wait in ("wait_until", "test")
        for ending, columns in (
            ("", "dst op compare"),
            ("_(all|any)", "dst count _ op compare"),
            ("_some", "dst count _ _ op compare"),
            ("_(all|any)_vector", "dst count _ op _"),
            ("_some_vector", "dst count _ _ op _"),
        )
    ),
]


@dataclass(frozen=True)
class Argument:
    """An integer among a call record's arguments."""

    position: int
    bytes: int = 8
    signed: bool = False


@dataclass(frozen=True)
class Function:
    """How to read the calls of one function. `arguments` is by the column that each fills."""

    command: str
    arguments: dict[str, Argument] = field(default_factory=dict)
    op: str | None = None
    datatype: str | None = None
    element_bytes: int | None = None
    name: str | None = None


@lru_cache(maxsize=8192)
def describe(symbol: str) -> Function | str | None:
    """Return a host function; only its name if its parameters are strange; None for any other."""
    # The whole match leaves out a compiler's clones, which take their arguments as they please.
    signature = _SIGNATURE.fullmatch(demangle(symbol))
    if signature is None:
        return None
    name, template, listed = signature.groups()
    forms = [form for form in _FORMS if re.search(f"_{form[0]}$", name)]
    types = listed.split(", ") if listed else []
    # A context is two pointers, passed by value.
    has_context = bool(types) and re.search(r"\brocshmem_ctx(_t)?$", types[0]) is not None
    if has_context:
        types = types[1:]
    for _, command, op, columns in forms:
        if len(columns.split()) != len(types):
            continue
        typed = dict(zip(columns.split(), types, strict=True))
        arguments = _place(columns.split(), types, 2 if has_context else 0)
        if arguments is None:
            break
        pointee = re.sub(r"( const| volatile)*\*$", "", typed.get("dst", typed.get("src", "")))
        size = 1 if pointee == "void" else _SIZES.get(pointee)
        datatype = pointee.replace(" ", "_") if pointee in _SIZES else None
        return Function(command, arguments, op or _reduction(name, template), datatype, size, name)
    return name if forms else None


def _place(columns: list[str], types: list[str], position: int) -> dict[str, Argument] | None:
    """Follow the System V calling convention. Return None at a type whose class we do not know."""
    arguments = {}
    for column, type_ in zip(columns, types, strict=True):
        if type_ in _FLOATING:
            continue
        if type_.endswith("*"):
            arguments[column] = Argument(position)
        elif _INTEGER.fullmatch(type_):
            arguments[column] = Argument(position, _SIZES[type_], "unsigned" not in type_)
        else:
            return None
        position += 1
    arguments.pop("_", None)
    return arguments


def _reduction(name: str, template: str | None) -> str | None:
    if numbered := re.search(r"ROCSHMEM_OP\)([0-6])$", template or ""):
        return _OPS[int(numbered[1])]
    named = re.search(rf"_({'|'.join(_OPS)})_(to_all|reduce)$", name)
    return named[1] if named else None
