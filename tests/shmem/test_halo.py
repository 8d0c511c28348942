"""The halo exchange of examples/shmem_standin, run afresh and as traces/ keeps it."""

import pytest
from shmem import standin
from support.programs import ROOT

import rocproxy

STORED = ROOT / "traces" / "halo-standin"
STEPS = 10


def assert_holds_the_exchange(trace, pes):
    assert (trace.complete, trace.simulated, trace.returncode) == (True, True, 0)
    kernels = trace.packets.query("origin == 'user'").groupby("rank").size()
    assert kernels.tolist() == [STEPS] * pes
    for pe in range(pes):
        rows = trace.shmem.query("source == 'device' and pe == @pe")
        assert rows["command"].tolist() == ["put_nbi", "put_nbi", "barrier", "sync"] * STEPS
        assert rows["peer"].dropna().tolist() == [(pe - 1) % pes, (pe + 1) % pes] * STEPS
        assert rows["bytes"].dropna().tolist() == [8192] * 2 * STEPS
    assert trace.shmem.query("command == 'team_reduce'")["source"].tolist() == ["host"] * pes


@pytest.mark.mode("plain")
def test_the_halo_exchange_moves_its_rows_and_is_traced_whole(run_traced, halo):
    run = run_traced(*standin.mpirun(3), halo)
    assert run.stdout == "Stand-in: 61440 of 61440 halo cells arrived intact\n"
    run.assert_whole()
    assert_holds_the_exchange(run.trace, 3)


def test_the_stored_trace_opens_whole():
    trace = rocproxy.load(STORED)
    assert_holds_the_exchange(trace, 4)
    assert set(trace.processes["host"]) == {"example"}
