"""An unmodified HIP program, held against the simulator's log and against HIP's own."""

import re

import pytest

pytestmark = pytest.mark.every_runtime

LOGGED_PACKET = re.compile(r"Header = (0x\w+).*completion_signal=(0x\w+)")
LOGGED_DISPATCH = re.compile(r"grid=\[(\d+), (\d+), (\d+)\].*kernarg_address=(0x\w+)")
OUTPUT = f"round trip {sum(range(1 << 18))}\ngraph {0x01010101 << 18}\n"


def test_the_trace_equals_what_the_gpu_consumed(run_traced):
    run = run_traced("hip_workload")

    run.assert_whole()
    user = run.trace.packets.query("origin == 'user'")
    assert user.groupby("kernel", observed=True).size().to_dict() == {
        "produce(int*)": 20,
        "consume(int*)": 20,
        "void advance<7>(int*)": 15,
    }
    shape = ["grid_x", "grid_y", "grid_z", "workgroup_x", "workgroup_y", "workgroup_z", "lds"]
    consumed = user.loc[user["symbol"] == "_Z7consumePi", shape].drop_duplicates()
    assert consumed.to_numpy().tolist() == [[64, 6, 1, 32, 2, 1, 512]]


def test_the_trace_equals_hips_own_log_header_for_header(run_traced):
    run = run_traced("hip_workload", env={"AMD_LOG_LEVEL": "5"})

    packets = run.trace.packets
    logged = [[int(word, 0) for word in found] for found in LOGGED_PACKET.findall(run.stderr)]
    assert len(logged) > 55
    assert packets[["header", "completion_signal"]].fillna(0).to_numpy().tolist() == logged

    dispatches = packets.loc[
        packets["kind"] == "dispatch", ["grid_x", "grid_y", "grid_z", "kernarg"]
    ]
    logged = [[int(word, 0) for word in found] for found in LOGGED_DISPATCH.findall(run.stderr)]
    assert dispatches.to_numpy().tolist() == logged


def test_results_and_exit_status_are_as_untraced(run_sim, run_traced):
    untraced = run_sim("hip_workload", 7, check=False)
    traced = run_traced("hip_workload", 7, check=False)

    assert (untraced.stdout, untraced.returncode) == (OUTPUT, 7)
    assert (traced.stdout, traced.returncode) == (OUTPUT, 7)
    traced.assert_whole()
