"""`rocproxy.run`, with programs that need no GPU."""

import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import rocproxy

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def test_a_failing_program_leaves_a_trace_and_no_spool(tmp_path, capfd):
    trace = rocproxy.run(["sh", "-c", "exit 3"], output="t", spool=tmp_path)
    assert (trace.returncode, trace.complete, trace.simulated) == (3, True, False)
    assert trace.command == ["sh", "-c", "exit 3"]
    assert len(trace.packets) == 0
    assert [*Path().iterdir()] == [Path("t")]
    assert capfd.readouterr() == ("", "")


def test_the_program_gets_its_folder_variables_and_streams():
    Path("work").mkdir()
    Path("in").write_text("input\n")
    with Path("in").open() as stdin, Path("out").open("w") as stdout:
        rocproxy.run(
            ["/bin/sh", "-c", "cat; pwd >&2; echo $WORD"],
            output="t",
            cwd="work",
            env={"WORD": "hello"},
            stdin=stdin,
            stdout=stdout,
            stderr=subprocess.STDOUT,
        )
    assert Path("out").read_text() == f"input\n{Path.cwd() / 'work'}\nhello\n"
    assert rocproxy.load("t").returncode == 0


def test_runs_on_many_threads_in_one_second_get_their_own_traces(monkeypatch):
    monkeypatch.setattr(time, "strftime", lambda _: "20300102-030405")
    with ThreadPoolExecutor(3) as pool:
        traces = pool.map(lambda n: rocproxy.run(["sh", "-c", f"exit {n}"]), range(3))
    assert [trace.returncode for trace in traces] == [0, 1, 2]
    assert sorted(path.name for path in Path("traces").iterdir()) == [
        "sh-20300102-030405",
        "sh-20300102-030405-2",
        "sh-20300102-030405-3",
    ]


def test_a_timeout_ends_the_program_and_keeps_the_trace():
    with pytest.raises(TimeoutError, match=r"ended after 0\.2 seconds") as caught:
        rocproxy.run(["sleep", "600"], timeout=0.2)
    assert rocproxy.load(caught.value.trace_path).returncode == -signal.SIGTERM


def test_an_interrupt_ends_the_program_and_keeps_the_trace():
    script = f"until ls t/launches/*.json; do sleep 0.1; done; kill -INT {os.getpid()}"
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt) as caught:
        rocproxy.run(["sh", "-c", f"sleep 0.5; {script}; exec sleep 600"], output="t")
    signal.signal(signal.SIGINT, previous)
    assert caught.value.__notes__ == [f"What the program had sent is in {Path.cwd() / 't'}."]
    assert rocproxy.load("t").returncode == -signal.SIGTERM


@pytest.mark.parametrize("output", [None, "new/deep/trace", "empty"])
def test_a_program_that_cannot_start_leaves_nothing(tmp_path, output):
    Path("empty").mkdir()
    with pytest.raises(rocproxy.ProgramNotFoundError):
        rocproxy.run(["./missing"], output=output, spool=tmp_path)
    assert [*Path().rglob("*")] == [Path("empty")]


def test_force_keeps_the_old_trace_until_the_program_has_started():
    rocproxy.run(["false"], output="t")
    with pytest.raises(rocproxy.ProgramNotFoundError):
        rocproxy.run(["./missing"], output="t", force=True)
    assert rocproxy.load("t").command == ["false"]
    assert rocproxy.run(["true"], output="t", force=True).command == ["true"]


@pytest.mark.parametrize(
    ("command", "options", "message"),
    [
        ("true", {}, "must be a list"),
        ([], {}, "must be a list"),
        (["true"], {"stdout": subprocess.PIPE}, "Pass a file"),
        (["true"], {"cwd": "nowhere"}, "in nowhere: there is no such folder"),
        (["true"], {"spool": "nowhere"}, "spool folder in nowhere"),
        (["true"], {"spool_limit": 0}, "Choose 1 MiB to 1 TiB"),
    ],
)
def test_bad_arguments_are_refused_before_anything_is_made(command, options, message):
    with pytest.raises(rocproxy.RocproxyError, match=message):
        rocproxy.run(command, **options)
    assert [*Path().iterdir()] == []


@pytest.mark.parametrize("entry", [rocproxy.run, rocproxy.stream])
def test_a_misspelt_argument_is_refused_before_anything_starts(entry, tmp_path):
    with pytest.raises(TypeError, match=r"no argument 'timeing'.* timing,"):
        entry(["true"], output=tmp_path / "run", timeing=True)
    assert not (tmp_path / "run").exists()
