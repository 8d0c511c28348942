"""The simulator's log of what it consumed."""

import signal
from pathlib import Path

import numpy as np
import pytest

from rocproxy import RocproxyError, Simulator
from rocproxy.runner.environment import with_simulator

GRID_X = 3  # as a 32-bit word of a dispatch


def own_queues(run):
    return [queue for queue in run.log if not queue.internal]


def dispatches(queue):
    return int((queue.packets[:, 0] == 2).sum())


def test_every_packet_survives_sigkill_and_nothing_else_is_left(run_sim, simulator, tmp_path):
    run = run_sim(
        "sim_scenes", "killed", 20_000, check=False, cwd=tmp_path, env={"TMPDIR": str(tmp_path)}
    )
    assert run.returncode == -signal.SIGKILL
    (queue,) = own_queues(run)
    assert queue.index.tolist() == list(range(20_001))
    assert queue.packets.view("<u4")[:-1, GRID_X].tolist() == list(range(1, 20_001))
    assert np.all(queue.start_ns < queue.end_ns)
    earliest_starts = queue.end_ns if simulator.harsh is None else queue.start_ns
    assert np.all(earliest_starts[:-1] <= queue.start_ns[1:])
    assert list(tmp_path.iterdir()) == []


def test_a_queue_is_logged_with_its_last_settings(run_sim):
    run = run_sim("sim_scenes", "settings")
    (queue,) = own_queues(run)
    assert (queue.ring, queue.size) == (int(run.stdout), 256)
    assert (queue.priority, queue.cu_mask) == (0, 0b1010)


def test_each_gpu_has_an_internal_queue_before_the_programs(run_sim):
    log = run_sim("sim_scenes", "gpus", gpus=2).log
    assert [(queue.gpu, queue.internal) for queue in log] == [
        (0, True),
        (0, False),
        (1, True),
        (1, False),
    ]


@pytest.mark.mode("plain")
def test_threads_that_race_to_create_the_first_queue_are_not_taken_for_the_runtime(run_sim):
    queues = sorted((queue.size, queue.internal) for queue in run_sim("sim_scenes", "race").log)
    assert queues == [(64, True)] + [(128, False)] * 8


def test_the_runtimes_blit_queue_is_internal(run_sim):
    def program_queues(sdma):
        # A blit queue is known by its kernels, and ROCm 7.2 makes one that it never uses.
        queues = own_queues(run_sim("sim_copies", env={"HSA_ENABLE_SDMA": sdma}))
        return sum(len(queue.packets) > 0 for queue in queues)

    assert program_queues("0") == program_queues("1") > 0


def test_fork_and_exec_overwrite_nothing(run_sim):
    queues = own_queues(run_sim("sim_scenes", "forks"))
    assert [dispatches(queue) for queue in queues] == [1, 2, 3, 4]
    assert [queue.pid == queues[0].pid for queue in queues] == [True, False, True, True]


def test_parent_and_forked_child_can_each_start_the_runtime_again(run_sim):
    child, parent = own_queues(run_sim("sim_scenes", "restarts"))
    assert (dispatches(child), dispatches(parent)) == (1, 2)
    assert child.pid != parent.pid


def test_an_unwritable_log_is_named_and_the_program_runs(run_sim, build, tmp_path):
    (tmp_path / "file").touch()
    # Set behind the launcher, which would refuse it.
    variable = f"ROCPROXY_SIM_LOG={tmp_path / 'file'}"
    run = run_sim(Path("/usr/bin/env"), variable, build("sim_scenes"), "send", 1)
    assert run.stderr.count("(Not a directory), so the log ends here.") == 1


@pytest.mark.runtimes("5.2")
@pytest.mark.mode("plain")
@pytest.mark.parametrize("blocks", [0, 1, 64, 1024])
def test_a_tiny_file_limit_is_named_and_kills_nothing(run_sim, build, blocks):
    script = f'ulimit -f {blocks}; exec "$0" send 1'
    run = run_sim(Path("/bin/sh"), "-c", script, build("sim_scenes"), check=False)
    assert run.returncode != -signal.SIGXFSZ
    assert "`ulimit -f`" in run.stderr


def test_a_log_folder_that_cannot_be_made_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(RocproxyError, match=r"log folder .*file: File exists"):
        with_simulator({}, Simulator(log=tmp_path / "file"))
