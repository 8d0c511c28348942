"""GPU memory that simulated processes share."""

import pytest

pytestmark = pytest.mark.mode("plain")
# ROCr shares memory by amdkfd's IPC handles or by dma-buf. ROCm 5 has only the first way.
both_ways_of_sharing = pytest.mark.parametrize("legacy", ["1", "0"], ids=["amdkfd", "dma-buf"])


@pytest.fixture
def play(run_sim, build):
    def lines(scene, legacy=None, **settings):
        env = {"HSA_FORCE_FINE_GRAIN_PCIE": "1"}  # as any PCIe GPU needs, up to ROCm 6.1
        if legacy is not None:
            env["HSA_ENABLE_IPC_MODE_LEGACY"] = legacy
        run = run_sim(build("sim_sharing", "-lhsa-runtime64"), scene, env=env, **settings)
        return run.stdout.splitlines()

    return lines


@both_ways_of_sharing
@pytest.mark.every_runtime
def test_both_processes_reach_the_same_bytes_whatever_the_exporter_does(play, legacy):
    assert play("both_ways", legacy, gpus=2) == [
        *("read 1", "read 2", "read 3", "read 4"),
        *("written 5", "freed 5", "orphaned 4"),
    ]


def test_the_host_gets_memory_back_when_its_last_user_lets_go_or_dies(play):
    assert play("giving_back", "1") == ["freed 0", "closed 1", "died 2", "kept 2"]


def test_a_handle_of_memory_that_is_gone_is_refused(play):
    assert play("stale", "1") == ["refused 1", "refused 0", "refused 1"]


def test_an_event_orders_the_work_of_two_processes(play):
    assert play("events") == ["after 2"]


@both_ways_of_sharing
def test_no_atomic_addition_to_a_shared_signal_is_lost(play, legacy):
    assert play("signals", legacy) == ["sum 200000"]


@pytest.mark.runtimes("6.3")
def test_a_descriptor_keeps_a_block_after_its_exporter_has_died(play):
    assert play("blocks") == ["mapped 7"]


@pytest.mark.parametrize("eager", [False, True])
def test_kernels_of_two_processes_add_to_one_word_and_wait_for_each_other(play, eager):
    assert play("atomics", compute=True, eager=eager) == ["sum 512"]
