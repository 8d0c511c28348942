"""Launches that HIP's compiler here cannot make: preloaded arguments, and kernels that overlap."""

import struct
import threading

import pytest
from sim.compute.assembler import code_object, kernel
from support.scenario import run_scenario

from rocproxy import hsa

pytestmark = pytest.mark.mode("plain")

MARK = 0x5EED  # the size of the arguments, by which a test finds the descriptor
PRELOADING = """
    s_trap 2
    .p2align 8
    v_mov_b32 v1, s4
    global_store_dword v0, v1, s[2:3]
    s_endpgm
"""
POLLING = """
    again:
    global_load_dword v1, v0, s[0:1] glc
    s_branch again
"""


def test_arguments_are_preloaded_and_the_fallback_is_skipped(run_computing, tmp_path):
    source = kernel("preloading", PRELOADING, user_sgpr_kernarg_segment_ptr=True, kernarg_size=MARK)
    path = code_object(source, tmp_path)
    # LLVM 15 has no directives for it. Three words from the second on make five user registers.
    code = bytearray(path.read_bytes())
    descriptor = code.index(struct.pack("<3I", 0, 0, MARK))
    code[descriptor + 52] += 3 << 1
    struct.pack_into("<H", code, descriptor + 58, 3 | 1 << 7)
    path.write_bytes(code)
    assert run_scenario(run_computing, store_preloaded_word, path)[0] == 42


def store_preloaded_word(runtime, path):
    gpu = runtime.gpus[0]
    result, queue = gpu.pool().allocate(4), gpu.create_queue()
    arguments = runtime.create_kernarg(struct.pack("<IQI", 7, result.address, 42).ljust(MARK))
    queue.submit(hsa.dispatch(gpu.load(path).kernels["preloading"], 1, 1, kernarg=arguments))
    queue.finish(timeout=60)
    return int.from_bytes(result.read(), "little")


def test_an_eager_doorbell_returns_if_a_trap_stops_a_kernel_that_polls(run_computing, tmp_path):
    polling = kernel("polling", POLLING, user_sgpr_dispatch_ptr=True)
    path = code_object(polling + kernel("trapping", "s_trap 2"), tmp_path)
    was_stopped, run = run_scenario(run_computing, trap_beside_a_poll, path, eager=True)
    assert was_stopped
    assert "trapped" in run.stderr


def trap_beside_a_poll(runtime, path):
    gpu, stopped = runtime.gpus[0], threading.Event()
    kernels, queue = gpu.load(path).kernels, gpu.create_queue(on_error=lambda _: stopped.set())
    first = queue.reserve(2)
    queue.publish(first, hsa.dispatch(kernels["polling"], 1, 1))
    queue.publish(first + 1, hsa.dispatch(kernels["trapping"], 1, 1, barrier=False))
    queue.ring_doorbell(first + 1)
    return stopped.wait(60)
