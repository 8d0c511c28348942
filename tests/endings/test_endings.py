"""However a program ends, the status is its own and the trace has what it sent."""

import os
import signal

import pytest
from support.compare import assert_holds_all_consumed, assert_whole
from support.launch import Machine
from support.runtimes import SYSTEM
from support.simlog import read_log

import rocproxy

# The return code, and the packets of each queue.
ENDINGS = {
    "exit": (3, [100]),
    "_exit": (4, [100]),
    "thread-exit": (5, [100]),
    "abort": (-signal.SIGABRT, [100]),
    "segv": (-signal.SIGSEGV, [100]),
    "kill": (-signal.SIGKILL, [100]),
    "reraise": (-signal.SIGTERM, [100]),
    "exec": (3, [100, 100]),
    "fork": (6, [150]),
    "restart": (3, [101, 100]),
    "restart-in-child": (4, [101]),
}


@pytest.fixture
def once(tmp_path):
    """One runtime and one mode, for what depends on neither."""
    return Machine(SYSTEM, rocproxy.Simulator(), tmp_path)


def test_every_ending_keeps_its_status_and_its_packets(run_traced):
    run = run_traced("endings", "each", *ENDINGS)
    ended = dict(map(int, line.split()) for line in run.stdout.splitlines())
    sent = run.trace.packets.groupby(["pid", "queue"]).size()
    found = [(returncode, sent[pid].tolist()) for pid, returncode in ended.items()]
    assert dict(zip(ENDINGS, found, strict=True)) == ENDINGS
    assert sent.drop(list(ended)).tolist() == [100]  # the child that started the runtime again
    assert_holds_all_consumed(run.trace, run.log)

    pids, processes = dict(zip(ENDINGS, ended, strict=True)), run.trace.processes
    for how, expected in (("exec", ["abrupt", "exited"]), ("restart", ["exited"])):
        assert processes["ending"][processes["pid"] == pids[how]].tolist() == expected


def test_200_kills_at_random_moments_lose_nothing(once):
    run = once.trace("endings", "kills", 200, 1, timeout=280)
    assert run.stdout == "200\n"
    assert run.trace.packets["pid"].nunique() > 150
    assert_holds_all_consumed(run.trace, run.log)


def test_multiprocessing_workers_end_with_their_own_status(once):
    run = once.trace("workers")
    assert run.stdout.split() == ["0", "-15", "0", "-15"]
    assert run.trace.packets.groupby("process").size().tolist() == [20] * 4
    assert_holds_all_consumed(run.trace, run.log)


@pytest.mark.parametrize("how", ["segv", "reraise"])
def test_rocproxy_dies_of_the_programs_signal_with_the_trace_finished(
    start_traced, build, tmp_path, how
):
    returncode = start_traced(build("endings"), how).wait()
    trace = rocproxy.load(tmp_path / "run")
    assert returncode == trace.returncode == ENDINGS[how][0]
    assert (trace.count("packets"), trace.problems) == (100, [])


def test_relative_folders_hold_when_the_program_moves(start_traced, build, tmp_path):
    assert start_traced(build("endings"), "chdir").wait() == 0
    assert_whole(rocproxy.load(tmp_path / "run"), read_log(tmp_path / "log"))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["log", "run"]


def test_ctrl_c_returns_though_a_grandchild_lives_on_and_its_rest_is_recovered(
    start_traced, build, tmp_path, run_cli
):
    # The shell dies of SIGINT, which the program that it starts ignores.
    script = 'exec 3<&0; "$0" linger <&3 & wait'
    process = start_traced("sh", "-c", script, build("endings"))
    assert process.stdout.readline() == b"waiting\n"
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait() == -signal.SIGINT
    for trace in (rocproxy.load(tmp_path / "run"), rocproxy.recover(tmp_path / "run")):
        assert (trace.count("packets"), trace.problems[0].cause) == (100, "still_running")

    process.stdin.close()
    process.stdout.read()
    assert "Complete: every packet" in run_cli("recover", "run", check=True).stdout
    trace = rocproxy.load(tmp_path / "run")
    assert_whole(trace, read_log(tmp_path / "log"))
    assert (trace.count("packets"), trace.returncode) == (10101, -signal.SIGINT)
    assert not list(tmp_path.glob("rocproxy-*"))


@pytest.mark.parametrize(("umask", "expected"), [("077", {0o600, 0o700}), ("022", {0o644, 0o755})])
def test_the_umask_decides_who_reads_a_trace_and_spools_are_private(
    start_traced, build, tmp_path, umask, expected
):
    def modes(*paths):
        return {path.stat().st_mode & 0o777 for path in paths}

    before = os.umask(int(umask, 8))
    try:
        process = start_traced(build("endings"), "linger")
    finally:
        os.umask(before)
    process.stdout.readline()
    (spool,) = tmp_path.glob("rocproxy-*/*.spool")
    assert modes(spool, spool.parent) == {0o600, 0o700}
    process.communicate()
    assert modes(tmp_path / "run", *(tmp_path / "run").rglob("*")) == expected
