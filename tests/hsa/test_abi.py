"""The bindings' declarations, checked by the compiler against each runtime's own headers."""

import ctypes
import enum

import pytest
from support.launch import run_process

from rocproxy.hsa import abi

pytestmark = pytest.mark.every_runtime

ENUM_PREFIXES = {
    abi.AgentInfo: "HSA_AGENT_INFO_",
    abi.AmdAgentInfo: "HSA_AMD_AGENT_INFO_",
    abi.Condition: "HSA_SIGNAL_CONDITION_",
    abi.Constant: "HSA_",
    abi.Device: "HSA_DEVICE_TYPE_",
    abi.HeaderBit: "HSA_PACKET_HEADER_",
    abi.PacketType: "HSA_PACKET_TYPE_",
    abi.PoolFlag: "HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_",
    abi.PoolInfo: "HSA_AMD_MEMORY_POOL_INFO_",
    abi.Priority: "HSA_AMD_QUEUE_PRIORITY_",
    abi.QueueType: "HSA_QUEUE_TYPE_",
    abi.Scope: "HSA_FENCE_SCOPE_",
    abi.SymbolInfo: "HSA_EXECUTABLE_SYMBOL_INFO_",
    abi.SystemInfo: "HSA_SYSTEM_INFO_",
}
STRUCTURES = {
    "hsa_queue_t": abi.QueueDescriptor,
    "hsa_kernel_dispatch_packet_t": abi.DispatchPacket,
    "hsa_barrier_and_packet_t": abi.BarrierPacket,
    "hsa_barrier_or_packet_t": abi.BarrierPacket,
    "hsa_agent_dispatch_packet_t": abi.AgentDispatchPacket,
    "hsa_amd_barrier_value_packet_t": abi.BarrierValuePacket,
}
# No released header declares these; test_packets.py pins their bytes.
UNDECLARED = {abi.Packet, abi.Pm4Packet, abi.ExtendedDispatchPacket, abi.VendorFormat}
VENDOR_HEADER = {
    "header": "header.header",
    "format": "header.AmdFormat",
    "reserved": "header.reserved",
}
PRELUDE = """
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <cstddef>
#include <type_traits>
template <typename T> constexpr size_t size = sizeof(T);
template <> constexpr size_t size<void> = 0;
template <size_t...> struct Sizes {};
template <typename R, typename... A> Sizes<size<R>, size<A>...> sizes(R (*)(A...));
"""


def constant_claims():
    yield f"HSA_AMD_PACKET_TYPE_BARRIER_VALUE == {abi.VendorFormat.BARRIER_VALUE}"
    for kind, prefix in ENUM_PREFIXES.items():
        yield from (f"{prefix}{member.name} == {member.value}" for member in kind)


def structure_claims():
    for name, structure in STRUCTURES.items():
        yield f"sizeof({name}) == {ctypes.sizeof(structure)}"
        renamed = VENDOR_HEADER if structure is abi.BarrierValuePacket else {}
        for field, _ in structure._fields_:
            ours, theirs = getattr(structure, field), renamed.get(field, field)
            yield f"offsetof({name}, {theirs}) == {ours.offset}"
            yield f"sizeof({name}::{theirs}) == {ours.size}"


def function_claims():
    statuses = {name: (ctypes.c_int, *kinds) for name, kinds in abi.STATUS_FUNCTIONS.items()}
    for name, kinds in (statuses | abi.VALUE_FUNCTIONS).items():
        sizes = ", ".join(str(ctypes.sizeof(kind) if kind else 0) for kind in kinds)
        yield f"std::is_same_v<decltype(sizes({name})), Sizes<{sizes}>>"


def compile_claims(runtime, claims):
    source = PRELUDE + "".join(f"static_assert({claim});\n" for claim in claims)
    command = ["g++", "-std=c++17", "-fsyntax-only", f"-I{runtime.headers}", "-xc++", "-"]
    return run_process(command, input=source, check=False)


@pytest.mark.parametrize("claims", [constant_claims, structure_claims, function_claims])
def test_declarations_match_the_headers(runtime, claims):
    result = compile_claims(runtime, claims())
    assert result.returncode == 0, result.stderr


def test_a_wrong_declaration_is_caught(runtime):
    result = compile_claims(runtime, ["offsetof(hsa_queue_t, size) == 20"])
    assert "static assertion failed" in result.stderr


def test_every_declaration_is_checked():
    declared = {
        value
        for value in vars(abi).values()
        if isinstance(value, type)
        and value.__module__ == abi.__name__
        and issubclass(value, enum.Enum | ctypes.Structure)
    }
    assert declared == {*ENUM_PREFIXES, *STRUCTURES.values(), *UNDECLARED}
