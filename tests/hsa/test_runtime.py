"""Agents, signals, memory, code objects and lifetimes, through the real runtime."""

import random
import sys
import threading

import pytest
from support.launch import run_process
from support.programs import build
from support.scenario import on_simulator

from rocproxy import hsa


@on_simulator(gpus=2, arch="gfx906")
def test_agents_are_listed(runtime):
    assert [gpu.name for gpu in runtime.gpus] == ["gfx906", "gfx906"]
    assert [(a.node, a.is_gpu) for a in runtime.agents] == [(0, False), (1, True), (2, True)]
    assert runtime.cpus == runtime.agents[:1]


@on_simulator()
def test_signals_hold_values_and_wake_waiters(runtime):
    signal = runtime.create_signal(-(2**40))
    assert signal.value == -(2**40)
    signal.value = 3
    threading.Timer(0.1, signal.add, [4]).start()
    assert signal.wait(hsa.Condition.GTE, 7) == 7
    with pytest.raises(hsa.HsaTimeoutError, match=r"still 7 after 0\.01 s of waiting for LT 1"):
        signal.wait(timeout=0.01)


@on_simulator()
def test_host_and_device_buffers_keep_their_bytes(runtime):
    for agent in runtime.agents:
        with agent.pool().allocate(10) as buffer:
            buffer.write(b"0123456789")
            buffer.write(b"ab", offset=8)
            assert (buffer.read(), buffer.read(3, offset=6)) == (b"01234567ab", b"67a")
            with pytest.raises(ValueError, match="3 bytes at offset 8 exceed a buffer of 10"):
                buffer.write(b"abc", offset=8)


@on_simulator(gpus=2)
def test_async_copies_wait_for_their_dependencies(runtime):
    data = random.Random(0).randbytes(100_000)
    cpu, first, second = runtime.agents
    hops = [agent.pool().allocate(len(data)) for agent in (cpu, first, second, cpu)]
    hops[0].write(data)
    hops[1].share_with(second)
    hops[2].share_with(first)
    signals = [runtime.create_signal() for _ in hops]
    for i in range(1, len(hops)):
        hops[i].copy_from(hops[i - 1], signals[i], after=[signals[i - 1]])
    with pytest.raises(hsa.HsaTimeoutError):
        signals[1].wait(timeout=0.05)
    signals[0].value = 0
    signals[-1].wait(timeout=60)
    assert hops[-1].read() == data


@on_simulator()
def test_kernels_carry_their_resources(runtime):
    with runtime.gpus[0].load(build("kernels")) as executable:
        found = {k.name: (k.kernarg_size, k.lds, k.scratch) for k in executable.kernels.values()}
        assert found == {"touch": (8, 0, 0), "stage": (12, 1024, 0)}
        with pytest.raises(hsa.HsaError, match=r"no kernel 'x', only \['stage', 'touch'\]"):
            executable.kernel("x")


@on_simulator()
def test_errors_carry_the_runtimes_message(runtime):
    gpu = runtime.gpus[0]
    message = "hsa_queue_create failed: HSA_STATUS_ERROR_INVALID_ARGUMENT: One of the actual"
    with pytest.raises(hsa.HsaError, match=message) as caught:
        gpu.create_queue(100)
    assert caught.value.status == 0x1001
    with pytest.raises(
        hsa.HsaError, match="load_agent_code_object failed: HSA_STATUS_ERROR_INCOMP"
    ):
        gpu.load(build("kernels", arch="gfx906"))
    with pytest.raises(hsa.HsaError, match="must be an ELF file"):
        gpu.load(b"text")


@on_simulator()
def test_closing_the_runtime_releases_everything_once(runtime):
    gpu = runtime.gpus[0]
    queue, signal = gpu.create_queue(), runtime.create_signal()
    resources = [queue, signal, gpu.pool().allocate(1), gpu.load(build("kernels"))]
    queue.submit(hsa.barrier_and(signal))  # never finishes
    runtime.close()
    assert [resource.closed for resource in resources] == [True] * 4
    queue.close()
    for use in (lambda: signal.value, queue.finish, gpu.create_queue, resources[2].read):
        with pytest.raises(hsa.HsaError, match="has been closed"):
            use()
    with hsa.Runtime() as again:
        again.gpus[0].create_queue().finish(timeout=60)


@pytest.mark.parametrize(
    ("library", "message"),
    [("/missing/libhsa.so", "Cannot load the HSA runtime"), ("libm.so.6", "Not an HSA runtime")],
)
def test_a_wrong_library_is_named(library, message):
    with pytest.raises(hsa.HsaError, match=f"{message}.*{library}"):
        hsa.Runtime(library)


def test_the_bindings_need_only_the_standard_library():
    program = (
        "import sys; before = set(sys.modules); import rocproxy.hsa;"
        "print(*{m.split('.')[0] for m in set(sys.modules) - before} - sys.stdlib_module_names)"
    )
    assert run_process([sys.executable, "-P", "-c", program]).stdout == "rocproxy\n"
