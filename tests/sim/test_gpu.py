"""The simulated GPU, as programs see it through the real runtime."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from rocproxy.native import library

NOTICE = "rocproxy: simulated GPU: "
COPIES = ["pageable", "pinned", "device", "fill", "rectangle", "pinned rectangle"]
CHECKS = [*COPIES, "event", "variable", "kernel", "peers"]


def notices(run):
    return [line.removeprefix(NOTICE) for line in run.stderr.splitlines() if NOTICE in line]


def assert_copies_arrive(run, machine):
    first, *rest = run.stdout.splitlines()
    assert first.split(":")[0] == machine
    assert rest == [f"{check}: ok" for check in CHECKS]
    assert notices(run) == []


@pytest.mark.parametrize("sdma", ["1", "0"])
def test_copies_and_fills_move_real_bytes(run_sim, sdma):
    run = run_sim("sim_copies", env={"HSA_ENABLE_SDMA": sdma})
    assert_copies_arrive(run, "1 x gfx90a")


def test_eight_gpus_reach_each_others_memory(run_sim):
    assert_copies_arrive(run_sim("sim_copies", gpus=8), "8 x gfx90a")


def test_hip_runs_on_a_consumer_gpu(run_sim):
    assert_copies_arrive(run_sim("sim_copies", arch="gfx1030"), "1 x gfx1030")


@pytest.mark.parametrize("arch", ["gfx900", "gfx906", "gfx908", "gfx1010", "gfx1031"])
@pytest.mark.mode("plain")
def test_every_runtime_knows_the_older_targets(run_sim, build, arch):
    assert run_sim(build("sim_scenes"), "gpus", arch=arch, gpus=2).stdout.split() == [arch] * 2


@pytest.mark.runtimes("6.3")
@pytest.mark.parametrize("arch", ["gfx942", "gfx1035", "gfx1100", "gfx1151", "gfx1201"])
@pytest.mark.mode("plain")
def test_a_newer_runtime_knows_the_newer_targets(run_sim, build, arch):
    assert run_sim(build("sim_scenes"), "gpus", arch=arch).stdout.split() == [arch]


def test_hip_streams_keep_their_order(run_sim):
    run = run_sim("sim_streams", kernel_us=1000)
    milliseconds, *rest = run.stdout.splitlines()
    assert float(milliseconds) > 9.9  # ten kernels
    assert rest == [
        "graph 0x5050505",
        "held 1",
        "written 42 1",
        "managed 0x1010101",
        "pooled 0x1010101",
        "too large hipErrorOutOfMemory",
    ]
    assert notices(run) == []


@pytest.mark.runtimes("6.3")
def test_a_block_keeps_its_bytes_wherever_it_is_mapped(run_sim):
    run = run_sim("sim_mapped")
    assert run.stdout == "0 7 7 0\nswapped 7 0 0 7\n"
    assert notices(run) == []


@pytest.mark.mode("plain")
def test_a_packet_waits_for_its_doorbell_and_its_dependency(run_sim):
    assert run_sim("sim_scenes", "holds").stdout.split() == ["1", "1", "0"]


@pytest.mark.mode("plain")
def test_a_dispatch_takes_the_chosen_time_on_the_hosts_clock(run_sim):
    run = run_sim("sim_scenes", "times", kernel_us=5000)
    before, start, end, after = map(int, run.stdout.split())
    # The runtime fits a line through two readings of the clocks, each rounded to a tick.
    assert before < start < end < after + 1000
    assert end - start == pytest.approx(5_000_000, rel=0.01)
    (queue,) = (queue for queue in run.log if not queue.internal)
    assert (queue.end_ns - queue.start_ns).tolist() == [5_000_000]
    assert queue.start_ns[0] == pytest.approx(start, abs=100_000)


@pytest.mark.parametrize(
    ("offset", "value", "size", "status"),
    [
        pytest.param(2, 0, 2, "0x100d", id="no dimensions"),
        pytest.param(28, 1 << 20, 4, "0x1003", id="too much LDS"),
        pytest.param(24, 1 << 52 | 1 << 30, 8, "0x1003", id="too much LDS, before scratch"),
        pytest.param(32, 0, 8, "0x1010", id="no code"),
        pytest.param(0, 0x7F, 1, "0x1009", id="unknown type"),
    ],
)
def test_a_bad_packet_reaches_the_error_callback(run_sim, offset, value, size, status):
    run = run_sim("sim_scenes", "spoils", offset, value, size)
    assert run.stdout.split() == [status] * 2
    assert [len(queue.packets) for queue in run.log if not queue.internal] == [1, 1]
    assert notices(run) == []


def test_what_is_not_simulated_is_named_once(run_sim):
    run = run_sim("sim_scenes", "spoils", 0, 77 << 16, 4)
    assert run.stdout.split() == ["0x1009"] * 2
    assert notices(run) == ["vendor packets of format 77 are not simulated, and stop their queue."]


def test_a_page_fault_is_reported_by_the_runtime(run_sim):
    run = run_sim("sim_scenes", "faults", gpus=2, check=False)
    assert run.stdout == "0x12345000 1 1\n"  # the page; not present; the right GPU
    assert "Memory access fault by GPU node-2" in run.stderr
    assert run.returncode == -signal.SIGABRT


@pytest.mark.mode("plain")
def test_a_malformed_variable_is_named(run_sim):
    run = run_sim("sim_scenes", "gpus", env={"ROCPROXY_SIM_GPUS": "9"}, check=False)
    assert run.returncode == 1
    assert notices(run) == ["ROCPROXY_SIM_GPUS=9 is not a number from 1 to 8, so there is no GPU."]


@pytest.mark.runtimes("5.2")
@pytest.mark.mode("plain")
def test_a_process_that_uses_no_gpu_gets_no_thread_file_or_message(run_sim):
    run = run_sim("ls", "/proc/self/task", "/proc/self/fd")
    assert run.stdout.split()[:6] == ["/proc/self/fd:", "0", "1", "2", "3", "/proc/self/task:"]
    assert len(run.stdout.split()) == 7
    assert run.stderr == ""
    assert list(run.log_folder.iterdir()) == []


def test_the_chosen_dispatch_faults(run_sim):
    run = run_sim("sim_scenes", "send", 100, fault_at=70, check=False)
    assert "Memory access fault by GPU node-1" in run.stderr
    assert "on address 0xdead000" in run.stderr
    assert run.returncode == -signal.SIGABRT
    assert [len(queue.packets) for queue in run.log if not queue.internal] == [70]


@pytest.mark.runtimes("5.2")
@pytest.mark.mode("plain")
def test_the_runtimes_own_kernels_do_not_count_towards_a_fault(run_sim):
    # The program launches 16 kernels, and HIP adds 32 fills.
    assert run_sim("sim_slow_copy", fault_at=17).returncode == 0
    assert run_sim("sim_slow_copy", fault_at=16, check=False).returncode == -signal.SIGABRT


def test_a_cooperative_queue_runs_and_is_the_programs(run_sim):
    run = run_sim("sim_harsh", "cooperative")
    assert [queue.packets[:, 0].tolist() for queue in run.log if not queue.internal] == [[2, 3]]
    assert notices(run) == []


@pytest.mark.runtimes("5.2")
def test_an_extended_dispatch_waits_for_its_dependency_and_runs(run_traced):
    run = run_traced("sim_harsh", "extended", kernel_us=300)
    assert run.stdout.split() == ["1", "0"]
    queue = next(queue for queue in run.log if not queue.internal)
    assert queue.end_ns[0] - queue.start_ns[0] >= 300_000
    run.assert_whole()


@pytest.mark.runtimes("5.2")
def test_an_unknown_vendor_packet_is_in_the_log_as_in_the_trace(run_traced):
    run = run_traced("sim_scenes", "spoils", 0, 77 << 16, 4)
    assert run.trace.packets["kind"].tolist() == ["vendor"] * 2
    run.assert_whole()


@pytest.mark.runtimes("5.2")
@pytest.mark.mode("plain")
def test_the_simulator_needs_no_root(build, runtime, simulator):
    nobody = {"user": 65534, "group": 65534, "extra_groups": []} if os.getuid() == 0 else {}
    with tempfile.TemporaryDirectory() as folder:  # pytest's own folders are private
        Path(folder).chmod(0o755)
        program, preload = (
            shutil.copy(file, folder) for file in (build("sim_scenes"), library("sim"))
        )
        env = runtime.environment() | simulator.environment() | {"LD_PRELOAD": preload}
        output = subprocess.check_output([program, "gpus"], env=env, timeout=60, **nobody)
    assert output == b"gfx90a\n"
