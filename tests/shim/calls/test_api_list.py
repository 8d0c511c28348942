"""Holds the shim's description of each HIP function to HIP's own header."""

import re
from pathlib import Path

from support.programs import ROOT
from support.runtimes import NEWEST, NEWEST_TREE

HEADERS = (NEWEST_TREE if NEWEST else Path("/")) / "usr/include/hip"
REGISTERS = 6
IN_REGISTERS = {"dim3": 2}
ON_THE_STACK = {
    "hipPitchedPtr": 4,
    "hipExtent": 3,
    "hipIpcEventHandle_t": 8,
    "hipIpcMemHandle_t": 8,
}
TYPES = {
    "kStream": r"hipStream_t",
    "kNewStream": r"hipStream_t\*",
    "kSize": r"size_t|int|unsignedint|hipExtent",
    "kDeclared": r"hipMemcpyKind",
    "kTo": r"void\*+|hipDeviceptr_t|hipPitchedPtr",
    "kFrom": r"void\*+|hipDeviceptr_t",
    "kPitch": r"size_t\*",
    "kMade": r".+\*",
    "kShape": r".+\*",
    "kConfig": r"(hipLaunchConfig_t|HIP_LAUNCH_CONFIG)\*",
    "kHandle": r".+(\*|_t)",
    "_": r"(?!hipStream_t$|hipMemcpyKind$).*",
}
# These take a stream, and send it nothing.
ONLY_ASKS = re.compile(
    r"hip(Ext)?Stream(Get|Set|Is|Copy|UpdateCapture)|hipGetStreamDeviceId|hipGraphics|Configur|MapArray"
)


def listed():
    text = (ROOT / "hooks/shim/calls/api_list.cpp").read_text()
    rows = re.findall(r'\{"(hip\w+)", k\w+, \{(.*?)\}', text)
    return {name: re.findall(r"\w+", roles) for name, roles in rows}


def declared():
    """Return the types of each C function's parameters."""
    text = "".join((HEADERS / name).read_text() for name in ("hip_runtime_api.h", "hip_ext.h"))
    text = re.sub(
        r"/\*.*?\*/|//[^\n]*|__dparm\([^)]*\)|\b(const|struct|enum)\b", "", text, flags=re.S
    )
    found = {}
    for name, parameters in re.findall(r"\bhipError_t\s+(hip\w+)\s*\(([^()]*)\)\s*;", text):
        types = (
            re.sub(r"\w+\s*(=.*)?$", "", one.strip(), flags=re.S) for one in parameters.split(",")
        )
        found[name] = ["".join(one.split()) for one in types if one]
    return found


def words(types):
    """Return the type that each word of the arguments holds, by the x86-64 calling convention."""
    registers, stack = [], []
    for one in types:
        count = IN_REGISTERS.get(one, 1)
        if one in ON_THE_STACK or len(registers) + count > REGISTERS:
            stack += [one] * ON_THE_STACK.get(one, count)
        else:
            registers += [one] * count
    return [*registers, *[""] * (REGISTERS - len(registers)), *stack] if stack else registers


def test_each_role_fits_the_type_of_its_argument():
    header = declared()
    rows = {name: roles for name, roles in listed().items() if name in header}

    assert len(rows) > 90
    for name, roles in rows.items():
        types = words(header[name])
        assert len(roles) == len(types), name
        for role, one in zip(roles, types, strict=True):
            assert re.fullmatch(TYPES[role], one), (name, role, one)


def test_every_function_that_gives_a_stream_work_is_listed():
    takers = {name for name, types in declared().items() if "hipStream_t" in types}

    assert {name for name in takers - set(listed()) if not ONLY_ASKS.search(name)} == set()
