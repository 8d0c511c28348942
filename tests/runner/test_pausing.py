"""A running trace is paused and resumed from outside."""

import subprocess
import time

import pytest
from capture.spools import Recording
from support.launch import ROCPROXY

import rocproxy


def start_rank(rank, program, trace):
    ranks = [f"OMPI_COMM_WORLD_RANK={rank}", "OMPI_COMM_WORLD_SIZE=2", "PMIX_NAMESPACE=pausing"]
    tracing = [ROCPROXY, "trace", "--sim", "-q", "--paused", "-o", trace]
    process = subprocess.Popen(
        ["env", *ranks, *tracing, "--", program, "ask"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
    )
    assert process.stdout.readline() == b"waiting\n"
    return process


def go_on(process):
    process.stdin.write(b"\n")
    assert process.stdout.readline() == b"waiting\n"


def test_every_rank_obeys_at_once_and_so_does_one_that_starts_later(build, run_cli, tmp_path):
    program, path = build("numbered_steps"), tmp_path / "job"
    with start_rank(0, program, path) as first:  # It waits before step 4, and within step 8.
        assert run_cli("resume", path).stdout == f"Resumed {path}.\n"
        go_on(first)
        with start_rank(1, program, path) as second:
            go_on(second)
            rocproxy.pause_trace(path)
            for process in (first, second):
                process.communicate(b"\n")
    for rank, first_step in ((0, 4), (1, 0)):
        trace = rocproxy.load(path, ranks=[rank])
        backward = trace.packets[trace.packets["kernel"] == "backward()"]
        assert (backward["grid_x"] - 1).tolist() == [*range(first_step, 8)]
        assert trace.steps_of("step").only_whole().numbers() == [*range(first_step, 8)]
    finished = run_cli("pause", path)
    assert (finished.returncode, "is finished" in finished.stderr) == (1, True)


def test_a_stream_is_resumed_for_the_processes_that_start_afterwards(build, tmp_path):
    script = '"$0" plain; touch ran; until [ -e go ]; do sleep 0.02; done; "$0" plain'
    command = ["sh", "-c", script, build("numbered_steps")]
    with rocproxy.stream(
        command, sim=True, paused=True, cwd=tmp_path, output=tmp_path / "t"
    ) as run:
        while not (tmp_path / "ran").exists():
            time.sleep(0.02)
        run.resume()
        (tmp_path / "go").touch()
        trace = run.wait()
        run.pause()  # too late, and harmless
    assert trace.processes["ranges"].tolist() == [0, 24]


def test_a_launcher_that_does_not_answer_is_named(tmp_path):
    with pytest.raises(rocproxy.TraceError, match=r"has not answered in 0\.05 s"):
        rocproxy.pause_trace(Recording(tmp_path).path, timeout=0.05)
