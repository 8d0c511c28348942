"""A worker that a signal killed shows in the summary, and one that left by itself does not."""

import json
import sys

import pytest
from support.programs import ROOT, command_for

import rocproxy

WORKERS = [sys.executable, ROOT / "tests" / "programs" / "killed_workers.py"]


def trace_workers(run_cli, *endings):
    done = run_cli("trace", "--sim", "-o", "run", "--", *WORKERS, *endings, check=True)
    return {name: int(pid) for name, pid in map(str.split, done.stdout.splitlines())}, done.stderr


def killed_in(run_cli):
    summary = json.loads(run_cli("summary", "--json", "run", check=True).stdout)
    return {one["pid"]: one["signal"] for one in summary["killed"]}


def test_killed_workers_are_named_with_their_signals(run_cli):
    pids, closing = trace_workers(
        run_cli, "SIGKILL", "_exit", "SIGSEGV", "quick_exit", "failed_exec"
    )
    assert killed_in(run_cli) == {pids["SIGKILL"]: 9, pids["SIGSEGV"]: 11, pids["failed_exec"]: 15}
    for text in (closing, run_cli("summary", "run", check=True).stdout):
        assert text.count("Killed:") == 3
        assert f"(pid {pids['SIGKILL']}) was killed by signal 9 (SIGKILL)." in " ".join(
            text.split()
        )


@pytest.mark.parametrize("ending", ["_exit", "exec"])
def test_a_worker_that_leaves_by_itself_is_not_killed(run_cli, tmp_path, ending):
    _, closing = trace_workers(run_cli, ending)
    assert rocproxy.load(tmp_path / "run").processes["abrupt_cause"].tolist() == [ending]
    assert "Killed" not in closing


def test_a_worker_whose_parent_never_waits_is_named_without_its_signal(run_cli):
    parent = """
import signal, subprocess, sys
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
worker = subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE, stdin=subprocess.PIPE)
next(line for line in worker.stdout if line.startswith(b"ready"))
worker.kill()
worker.wait()
print(worker.pid)
"""
    command = [sys.executable, "-c", parent, *command_for("hangs", "stuck")]
    done = run_cli("trace", "--sim", "--sim-gpus", 2, "-o", "run", "--", *command, check=True)
    assert killed_in(run_cli) == {int(done.stdout): None}
