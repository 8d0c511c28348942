"""Whole runs of many processes, with the launcher's variables set by the test."""

import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from ranks.jobs import srun, torchrun
from support.compare import assert_whole
from support.launch import ROCPROXY, run_process
from support.runtimes import SYSTEM
from support.simlog import read_log

import rocproxy


def dispatches(trace):
    return trace.packets.query("kind == 'dispatch'").groupby("rank").size().to_dict()


@pytest.mark.parametrize("launcher", [srun, lambda rank, size: srun(0, 1) | torchrun(rank, size)])
def test_ranks_that_never_overlap_share_a_default_name_and_one_summary(
    launcher, run_cli, build, tmp_path
):
    app = build("producers")
    commands = {2: [app, 1, 20, 64], 0: ["true"], 1: [app, 1, 10, 64]}
    said = [
        run_cli("trace", "--sim", *command, env=launcher(rank, 3), check=True).stderr
        for rank, command in commands.items()
    ]
    [path] = (tmp_path / "traces").iterdir()
    assert dispatches(rocproxy.load(path)) == {1: 10, 2: 20}
    assert "So far the trace lacks 2 of the job's 3 ranks: 0, 1." in said[0]
    assert said[1] == ""
    assert "Complete: every packet" in said[2]
    assert "ncomplete" not in "".join(said)


def test_a_rank_ends_in_silence_while_its_sibling_runs(run_cli, tmp_path):
    command = [ROCPROXY, "trace", "-o", "run", "sh", "-c", "echo started; cat"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    env = SYSTEM.environment() | srun(0, 2)
    with subprocess.Popen(command, env=env, cwd=tmp_path, text=True, **pipes) as slow:
        assert slow.stdout.readline() == "started\n"
        typo = run_cli("trace", "-o", "run", "./absent", env=srun(1, 2))
        quick = run_cli("trace", "-o", "run", "true", env=srun(1, 2))
        summary = slow.communicate(timeout=120)[1]
    assert (typo.returncode, quick.returncode, quick.stderr) == (127, 0, "")
    assert "Trace:   run" in summary
    assert rocproxy.load(tmp_path / "run").complete


def test_equal_pids_on_two_hosts_stay_apart(build, tmp_path):
    app = build("producers")

    def on_host(rank):
        log = tmp_path / f"log{rank}"
        log.mkdir()
        host = ["unshare", "--map-root-user", "--uts", "--pid", "--fork", "--mount-proc"]
        named = ["sh", "-c", f'hostname node{rank} && exec "$@"', "sh"]
        traced = [ROCPROXY, "trace", "--sim", "-o", "run", "env", f"ROCPROXY_SIM_LOG={log}"]
        command = [*host, *named, *traced, app, 1, 10 + rank, 64]
        run_process(command, env=SYSTEM.environment() | srun(rank, 2), cwd=tmp_path)
        return read_log(log)

    with ThreadPoolExecutor() as pool:
        logs = list(pool.map(on_host, range(2)))
    trace = rocproxy.load(tmp_path / "run")
    assert trace.processes["pid"].nunique() == 1
    assert trace.processes.set_index("rank")["host"].to_dict() == {0: "node0", 1: "node1"}
    assert (dispatches(trace), trace.complete) == ({0: 10, 1: 11}, True)
    for rank, log in enumerate(logs):
        [consumed] = [queue.packets for queue in log if not queue.internal]
        own = (trace.packets["rank"] == rank).to_numpy(bool)
        assert trace.packet_bytes()[own].tobytes() == consumed.tobytes()


def test_the_program_gets_the_launchers_descriptor(tmp_path):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        script = f"import os; os.write({theirs.fileno()}, b'cmd=init')"
        command = [ROCPROXY, "trace", "-q", sys.executable, "-c", script]
        subprocess.run(command, pass_fds=[theirs.fileno()], cwd=tmp_path, check=True, timeout=120)
        assert ours.recv(100, socket.MSG_DONTWAIT) == b"cmd=init"


def test_100_children_without_a_gpu_leave_nothing_and_print_nothing(run_cli, tmp_path):
    (tmp_path / "spool").mkdir()
    script = 'for n in $(seq 100); do echo "<$(/bin/echo $n)>"; done'
    done = run_cli("trace", "-q", "--sim", "-o", "run", "--spool", "spool", "sh", "-c", script)
    assert done.stdout == "".join(f"<{n}>\n" for n in range(1, 101))
    assert (done.returncode, done.stderr, [*(tmp_path / "spool").iterdir()]) == (0, "", [])
    assert {path.name for path in (tmp_path / "run").rglob("*.parquet")} == {"empty.parquet"}


@pytest.mark.parametrize(("local", "missing"), [(4, []), (2, [3])])
def test_around_a_launcher_ranks_are_missing_only_if_it_spans_hosts(
    local, missing, build, tmp_path
):
    variables = [f"{name}={value}" for name, value in torchrun(1, local=local).items()]
    command = ["env", *variables, build("producers"), "1", "10", "64"]
    simulator = rocproxy.Simulator(log=tmp_path / "log")
    trace = rocproxy.run(command, output=tmp_path / "run", sim=simulator, env=SYSTEM.environment())
    assert [problem.count for problem in trace.problems] == missing
    if missing:
        assert "ranks: 0, 2, 3. The job spans several hosts" in trace.problems[0].message
    else:
        assert_whole(trace, read_log(tmp_path / "log"))


def test_a_rank_with_nothing_to_say_never_imports_pandas(run_cli):
    env = srun(0) | {"PYTHONPROFILEIMPORTTIME": "1"}
    script = "until [ -e run/processes/empty.parquet ]; do sleep 0.1; done; sleep 0.3"
    done = run_cli("trace", "-o", "run", "sh", "-c", script, env=env, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert imported & {"numpy", "pandas"} == {"numpy"}
