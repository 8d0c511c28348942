"""Python's view of the spool equals the compiler's."""

import dataclasses
import pkgutil
import re
import subprocess
from pathlib import Path

from rocproxy.capture import decode
from rocproxy.capture.decode.decoders import CHUNK_KINDS
from rocproxy.capture.spool import folder, layout, shmem
from rocproxy.trace.files.store import LaunchCounters
from rocproxy.trace.tables import TABLES
from rocproxy.trace.tables.calls import OPERATIONS

INCLUDE = Path(__file__).parents[3] / "hooks" / "include"
ENUMS = (
    "Ending",
    "ChunkState",
    "QueueMode",
    "SignalSource",
    "FactKey",
    "EventKind",
    "RangeKind",
    "CallKind",
    "CallFlag",
    "Direction",
    "HostMemory",
    "RcclOperation",
    "Unrecorded",
    "ShmemStep",
    "ShmemState",
    "ShmemLayout",
    "ShmemVerdict",
    "ShmemMpiCall",
    "ShmemPatchRole",
)


def python_names():
    """Return the names in the modules that mirror the headers: the spool's and the decoders'."""
    found = pkgutil.walk_packages(decode.__path__, f"{decode.__name__}.")
    modules = [*(pkgutil.resolve_name(one.name) for one in found), shmem, layout]
    return {name: value for module in modules for name, value in vars(module).items()}


NAMES = python_names()
KINDS = sorted([layout.EVENTS, *CHUNK_KINDS], key=lambda kind: kind.number)


def camel(name):
    return name.title().replace("_", "")


def structures():
    records = (name for name in NAMES if name.endswith(("_RECORD", "SNAPSHOT")))
    named = ("HEADER", "QUEUE_STATE", "CHUNK", "EVENT", *records)
    named += ("SHMEM_PLAN_REQUEST", "SHMEM_PLAN", "SHMEM_PATCH")
    payloads = {camel(kind.name): dtype for kind, dtype in layout.PAYLOADS.items()}
    return {camel(name): NAMES[name] for name in named} | payloads


def expectations():
    for name in (
        "MAGIC",
        "VERSION",
        "CHUNK_BYTES",
        "MAX_QUEUES",
        "TABLE_PIECES",
        "FIRST_TABLE_CHUNKS",
        "TABLE_GROWTH",
        "SENDER_BIT",
        "NO_RCCL_VALUE",
        "BUFFERS",
        "UNREAD_VALUE",
        "MAX_SNAPSHOT_SIGNALS",
        "SHMEM_PROXY_BIT",
        "FIRST_SHMEM_FUNCTION",
        "MAX_SHMEM_PATCHES",
    ):
        yield f"k{camel(name)}", NAMES[name]
    yield "kChunkKinds", len(KINDS)
    for kind in KINDS:
        yield f"ChunkKind::k{camel(kind.name)}", kind.number
    for enum in ENUMS:
        for member in NAMES[enum]:
            yield f"{enum}::k{camel(member.name)}", member.value
    for name, dtype in structures().items():
        yield f"sizeof({name})", dtype.itemsize
        for field, (type_, offset) in dtype.fields.items():
            yield f"offsetof({name}, {field})", offset
            yield f"sizeof({name}::{field})", type_.itemsize
            yield f"std::is_signed_v<decltype({name}::{field})>", int(type_.kind == "i")
    yield "sizeof(LaunchCounters)", folder.COUNTERS.size
    yield "offsetof(LaunchCounters, requests)", folder.REQUESTS_OFFSET
    yield "kPauseCountShift", folder.PAUSE_COUNT_SHIFT
    for position, field in enumerate(dataclasses.fields(LaunchCounters)):
        yield f"offsetof(LaunchCounters, {field.name})", 8 * position


def test_every_size_offset_and_value_is_the_compilers(tmp_path):
    expected = dict(expectations())
    lines = "".join(f'printf("%llu\\n", (unsigned long long)({one}));\n' for one in expected)
    (tmp_path / "probe.cpp").write_text(
        "#include <cstddef>\n#include <cstdio>\n#include <type_traits>\n"
        "#include <rocproxy/shmem_plan.h>\n#include <rocproxy/spool.h>\n"
        "using namespace rocproxy::shmem;\nusing namespace rocproxy::spool;\n"
        f"int main() {{\n{lines}}}\n"
    )
    subprocess.run(["c++", "-std=c++20", f"-I{INCLUDE}", "probe.cpp"], cwd=tmp_path, check=True)
    printed = subprocess.check_output([tmp_path / "a.out"]).split()
    assert dict(zip(expected, map(int, printed), strict=True)) == expected


def test_no_structure_or_enumerator_of_the_headers_is_left_out():
    files = [INCLUDE / "rocproxy" / "shmem_plan.h", *INCLUDE.glob("rocproxy/spool/*.h")]
    header = re.sub("//.*", "", "".join(file.read_text() for file in files))
    assert set(re.findall(r"struct (?:alignas\(64\) )?(\w+)", header)) == {
        *structures(),
        "LaunchCounters",
    }
    found = re.findall(r"enum class (\w+)[^{]*\{([^}]*)", header)
    assert {name: re.findall(r"\bk(\w+)", body) for name, body in found} == {
        enum: [camel(member.name) for member in NAMES[enum]] for enum in ENUMS
    } | {"ChunkKind": [*(camel(kind.name) for kind in KINDS), "Count"]}


def test_the_codes_of_a_call_are_positions_in_the_tables_categories():
    def names(enum):
        return tuple(member.name.lower() for member in NAMES[enum] if member.name != "NONE")

    categories = TABLES["calls"].categories
    assert names("CallKind") == (*categories["kind"], "rccl_details")
    assert names("RcclOperation") == OPERATIONS
    assert names("Direction") == categories["direction"]
    assert names("HostMemory") == categories["host_memory"]
