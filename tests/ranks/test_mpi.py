"""Real Open MPI and MPICH, on loopback, with rocproxy inside and around them."""

from types import SimpleNamespace

import pytest
from support.compare import assert_whole
from support.launch import ROCPROXY, run_process
from support.runtimes import SYSTEM
from support.simlog import read_log

import rocproxy

LAUNCHERS = {
    "openmpi": "--allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 "
    "--mca btl self,vader --mca oob_tcp_if_include lo --mca mpi_yield_when_idle 1",
    "mpich": "-launcher fork -hosts 127.0.0.1 -iface lo -genv UCX_TLS self,sm",
}


@pytest.fixture(params=LAUNCHERS)
def mpi(request, build, tmp_path):
    name = request.param
    flags = run_process([f"mpicc.{name}", "-show"]).stdout.split()
    flags = [flag for flag in flags if flag.startswith(("-I", "-L", "-l"))]
    return SimpleNamespace(
        mpirun=[f"mpirun.{name}", *LAUNCHERS[name].split()],
        app=build("mpi_ranks", "-DOMPI_SKIP_MPICXX", *flags),
        run=lambda *command, check=True: run_process(
            command, env=SYSTEM.environment(), cwd=tmp_path, check=check
        ),
    )


@pytest.mark.parametrize("place", ["inside", "around"])
def test_an_mpi_job_gives_one_trace_with_the_right_ranks(mpi, place, tmp_path):
    log = tmp_path / "log"
    log.mkdir()
    launcher, tracer = [*mpi.mpirun, "-np", "4"], [ROCPROXY, "trace", "--sim", "-o", "run", "--"]
    both = launcher + tracer if place == "inside" else tracer + launcher
    done = mpi.run(*both, "env", f"ROCPROXY_SIM_LOG={log}", mpi.app)
    trace = rocproxy.load(tmp_path / "run")
    assert_whole(trace, read_log(log))
    dispatches = trace.packets.query("kind == 'dispatch'").groupby(["rank", "grid_x"]).size()
    assert dispatches.to_dict() == {(0, 1): 10, (1, 2): 20, (2, 3): 30, (3, 4): 40}
    assert done.stdout == "sum of ranks: 6\n"
    assert (done.stderr.count("Complete:"), done.stderr.count("Incomplete:")) == (1, 0)


def test_two_of_four_ranks_are_incomplete_and_a_second_job_cannot_fill_them_in(mpi, tmp_path):
    traced = ["-np", "2", ROCPROXY, "trace", "-o", "run", "true"]
    untraced = ["-np", "2", "true"]
    first = mpi.run(*mpi.mpirun, *traced, ":", *untraced)
    assert first.stderr.count("So far the trace lacks") == 1
    second = mpi.run(*mpi.mpirun, *untraced, ":", *traced, check=False)
    assert "already holds a trace" in second.stderr
    problems = rocproxy.load(tmp_path / "run").problems
    assert list(map(str, problems)) == ["The trace lacks 2 of the job's 4 ranks: 2, 3."]
