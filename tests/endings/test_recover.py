"""A trace whose collector was killed is finished from its spools, or the reason is given."""

import json
import os
import random
import resource
import shutil
import time

import pytest
from capture.spools import Recording, numbered
from support.compare import assert_whole
from support.simlog import read_log

import rocproxy
from rocproxy.capture.spool.folder import running_program


def wait_until(condition):
    while not condition():
        time.sleep(0.01)


def abandoned(folder, processes=1, **launch):
    """A launch whose collector was killed before it stored anything."""
    recording = Recording(folder, **launch)
    recording.collector.close()
    for pid in range(1, processes + 1):
        process = recording.process(pid, max_chunks=4)
        process.queue()
        process.submit(numbered(3))
        process.exit()
    return recording


@pytest.mark.parametrize("seed", range(4))
def test_rocproxy_killed_at_a_random_moment_loses_nothing(start_traced, build, tmp_path, seed):
    process = start_traced(build("endings"), "stream")
    assert process.stdout.readline() == b"waiting\n"
    # Before it has stored anything, or amid its writes.
    wait_until(lambda: list(tmp_path.glob("run/packets/0*" if seed else "run/launches/*.json")))
    process.stdin.write(b"\n" * 120)
    time.sleep(random.Random(seed).uniform(0, 0.3))
    process.kill()
    process.wait()
    assert rocproxy.load(tmp_path / "run").problems[0].cause == "unfinished"

    process.stdin.write(b"\n" * 5)
    process.stdin.close()
    (spools,) = tmp_path.glob("rocproxy-*")
    wait_until(lambda: running_program(spools) is None)
    trace = rocproxy.recover(tmp_path / "run")
    assert (trace.count("packets"), trace.returncode) == (125_101, None)
    assert_whole(trace, read_log(tmp_path / "log"))
    assert not spools.exists()


def test_a_program_that_has_yet_to_start_the_runtime_is_not_given_up(start_traced, build, tmp_path):
    process = start_traced("sh", "-c", 'echo $$; read _; exec "$0" exit', build("endings"))
    pid = int(process.stdout.readline())
    wait_until(lambda: list(tmp_path.glob("run/packets/*")))
    with pytest.raises(rocproxy.TraceError, match="Another rocproxy is still recording"):
        rocproxy.recover(tmp_path / "run")
    process.kill()
    process.wait()
    with pytest.raises(rocproxy.TraceError, match=f"still runs, as pid {pid}"):
        rocproxy.recover(tmp_path / "run")

    process.stdin.close()
    wait_until(lambda: running_program(next(tmp_path.glob("rocproxy-*"))) is None)
    trace = rocproxy.recover(tmp_path / "run")
    assert (trace.count("packets"), trace.problems) == (100, [])


@pytest.mark.parametrize(
    ("host", "reason"), [("node7", "wait on the host node7"), (os.uname().nodename, "is gone")]
)
def test_a_spool_out_of_reach_is_named_and_the_others_are_stored(tmp_path, run_cli, host, reason):
    first = abandoned(tmp_path, host=host)
    abandoned(tmp_path, join=first)
    shutil.rmtree(first.spools)
    done = run_cli("recover", first.path)
    assert (done.returncode, reason in done.stderr) == (1, True)
    trace = rocproxy.load(first.path)
    assert trace.count("packets") == 3
    assert [(problem.cause, problem.count) for problem in trace.problems] == [("unfinished", 1)]


def test_recovering_again_changes_nothing(tmp_path, run_cli):
    path = abandoned(tmp_path).path
    summary = json.loads(run_cli("recover", "--json", path, check=True).stdout)
    assert (summary["packets"], summary["complete"]) == (3, True)
    before = {file: file.stat().st_mtime_ns for file in path.rglob("*")}
    assert rocproxy.recover(path).count("packets") == 3
    assert {file: file.stat().st_mtime_ns for file in path.rglob("*")} == before


def test_more_spools_than_descriptors_are_recovered(tmp_path):
    path = abandoned(tmp_path, processes=40).path
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    highest = max(map(int, os.listdir("/proc/self/fd")))  # noqa: PTH208
    resource.setrlimit(resource.RLIMIT_NOFILE, (highest + 20, limits[1]))
    try:
        trace = rocproxy.recover(path)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert (trace.count("packets"), trace.problems) == (120, [])
