"""Compiled programs give the results that the host does."""

import struct

import pytest
from support.programs import ROOT
from support.scenario import run_scenario

from rocproxy import hsa

TWINS = """int8 uint16 int32 uint32 int64 uint64 uint128 float double half float_library
    double_library structures recursion function_pointers small_array large_array shuffles
    shared_memory atomics dimensions"""


def none_differ(names):
    return [f"{name} 0" for name in names]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_one_source_gives_the_same_on_host_and_gpu(run_computing, build, level):
    run = run_computing(build("compute_twins", level))
    assert (run.stdout.splitlines(), run.complaints) == (none_differ(TWINS.split()), [])


@pytest.mark.every_runtime
def test_a_kernel_prints_allocates_and_asserts(run_computing):
    run = run_computing("compute_scenes", "printf", "malloc", "true_assert")
    lines = run.stdout.splitlines()
    total = 2 * sum(item * (1 + item % 5) for item in range(96))
    assert sorted(lines[:4]) == sorted(f"lane {item} 0.25" for item in (1, 65, 129, 193))
    assert lines[4:] == ["printf 0", f"malloc {total}", "true_assert 0"]


@pytest.mark.mode("plain")
def test_printf_and_malloc_work_in_the_eager_mode(run_computing):
    run = run_computing("compute_scenes", "printf", "malloc", eager=True)
    assert (len(run.stdout.splitlines()), run.complaints) == (6, [])


@pytest.mark.every_runtime
def test_openmp_regions_compute_on_the_gpu(run_computing):
    run = run_computing("compute_openmp", env={"OMP_TARGET_OFFLOAD": "MANDATORY"})
    assert run.stdout == f"0 {sum(i * i for i in range(5000))} {3 * sum(range(100))}\n"


def fill_part_of_a_buffer(runtime, path):
    gpu = runtime.gpus[0]
    out, queue = gpu.pool().allocate(256), gpu.create_queue()
    out.write(bytes(256))
    arguments = runtime.create_kernarg(struct.pack("Qi", out.address, 42))
    queue.submit(hsa.dispatch(gpu.load(path).kernel("fill"), 50, 64, kernarg=arguments))
    queue.finish(timeout=60)
    return struct.unpack("64i", out.read())


def test_a_raw_dispatch_runs_only_the_work_items_of_its_grid(run_computing, build):
    words, _ = run_scenario(run_computing, fill_part_of_a_buffer, build(ROOT / "examples/fill.cl"))
    assert words == [42] * 50 + [0] * 14


@pytest.mark.runtimes("5.2")
@pytest.mark.mode("plain")
def test_rocprim_and_rocrand_agree_with_the_host(run_computing, build):
    run = run_computing(build("compute_libraries", "-lrocrand"))
    names = "reduce", "scan", "sort", "philox", "normal", "mrg32k3a"
    assert run.stdout.splitlines() == none_differ(names)
