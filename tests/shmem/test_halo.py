"""The halo exchange of examples/shmem_standin, run afresh and as traces/ keeps it."""

import pytest
from shmem import standin
from support.programs import ROOT

import rocproxy

pytestmark = pytest.mark.mode("plain")
STEPS = 10
ROWS = 4
RIGHT = "Stand-in: 12288 of 12288 cells are right, and their sum is right\n"


def assert_holds_the_exchange(trace, pes, has_rings):
    assert (trace.complete, trace.computed, trace.returncode) == (True, True, 0)
    kernels = trace.packets.query("origin == 'user'").groupby("rank").size()
    assert kernels.tolist() == [2 * STEPS + 1] * pes
    assert trace.shmem.query("command == 'team_reduce'")["source"].tolist() == ["host"] * pes
    assert set(trace.processes["shmem_state"]) == {"tapped" if has_rings else "no_rings"}
    assert set(trace.processes["shmem_backend"]) == {"ro" if has_rings else "ipc"}
    # Under IPC, rows go to two neighbours, and a word of each barrier to every other PE.
    written = 0 if has_rings else 2 * STEPS * 8192 + (STEPS + 1) * (pes - 1) * 8
    assert trace.peer_accesses["bytes_written"].sum() == pes * written
    for pe in range(pes if has_rings else 0):
        rows = trace.shmem.query("source == 'device' and pe == @pe")
        steps = ["put_nbi", "put_nbi", "barrier"] * STEPS
        assert rows["command"].tolist() == [*steps, *["amo_fop"] * ROWS, "sync", "get"]
        neighbours = [(pe - 1) % pes, (pe + 1) % pes]
        assert rows["peer"].dropna().tolist() == neighbours * STEPS + [0] * (ROWS + 1)
        assert rows["bytes"].dropna().tolist() == [8192] * 2 * STEPS + [8] * (ROWS + 1)


@pytest.mark.runtimes("5.2")  # the tests of its baselines run it on the others
@pytest.mark.parametrize("backend", [standin.RINGS, {}], ids=["ro", "default"])
def test_the_halo_exchange_computes_its_grid_and_is_traced_whole(run_traced, halo, backend):
    run = run_traced(*standin.mpirun(3), halo, env=backend, compute=True, gpus=2)
    assert run.stdout == RIGHT
    run.assert_whole()
    assert_holds_the_exchange(run.trace, 3, has_rings=bool(backend))


@pytest.mark.runtimes("5.2")
def test_the_halo_exchange_fails_if_its_kernels_do_not_run(run_sim, halo):
    run = run_sim(*standin.mpirun(2), halo, check=False)
    assert run.returncode == 1
    assert run.stdout.endswith(
        "sum is wrong\nNo kernel ran. On the simulator, add --sim-compute.\n"
    )


@pytest.mark.parametrize("name", ["halo-device", "halo-ipc"])
def test_a_stored_trace_opens_whole_and_holds_its_baseline(run_cli, name):
    path = ROOT / "traces" / name
    trace = rocproxy.load(path)
    assert_holds_the_exchange(trace, 4, has_rings=name == "halo-device")
    assert set(trace.processes["host"]) == {"example"}
    assert run_cli("check", f"{path}.toml", "--trace", path).returncode == 0
