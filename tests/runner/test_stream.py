"""Packets reach Python while the program runs, and no reader can hold the program up."""

import os
import signal
import subprocess

import pandas as pd
import pytest
from pandas.util import hash_pandas_object
from support.runtimes import SYSTEM

import rocproxy


class Program:
    """tests/programs/on_request.cpp, and our ends of its stdin and stdout."""

    def __init__(self, path, output):
        stdin, requests = os.pipe()
        answers, stdout = os.pipe()
        self.requests, self.answers = os.fdopen(requests, "w", 1), os.fdopen(answers)
        self.command = [path]
        self.options = {"stdin": stdin, "stdout": stdout, "output": output}
        self.options |= {"sim": True, "env": SYSTEM.environment(), "timeout": 120}

    def ask(self, count):
        print(count, file=self.requests)

    def send(self, count):
        self.ask(count)
        assert self.answers.readline() == f"sent {count}\n"


@pytest.fixture
def program(build, tmp_path):
    program = Program(build("on_request"), tmp_path / "trace")
    yield program
    program.requests.close()
    program.answers.close()
    os.close(program.options["stdin"])
    os.close(program.options["stdout"])


def take(stream, count):
    batches = [next(stream)]
    while sum(map(len, batches)) < count:
        batches.append(next(stream))
    return pd.concat(batches)["index"].tolist()


@pytest.mark.parametrize("timing", [False, True])
def test_each_burst_arrives_before_the_next_is_sent(program, timing):
    stream = rocproxy.stream(program.command, timing=timing, **program.options)
    for first in (0, 3, 6):
        program.send(3)
        assert take(stream, 3) == [first, first + 1, first + 2]
    program.requests.close()

    assert list(stream) == []
    trace = stream.wait()
    assert (len(trace.packets), trace.complete, trace.returncode) == (9, True, 0)


def test_a_reader_that_stalls_holds_nothing_up_and_misses_nothing(program):
    stream = rocproxy.stream(program.command, **program.options)
    program.send(5)
    batches = [next(stream)]
    program.send(300_000)
    program.requests.close()
    trace = stream.wait()

    batches += stream
    seen = pd.concat(batches, ignore_index=True)
    assert len(batches) > 2
    assert list(seen) == list(trace.packets)
    assert hash_pandas_object(seen).equals(hash_pandas_object(trace.packets))


def test_leaving_a_with_block_ends_the_program_and_finishes_the_trace(program):
    with rocproxy.stream(program.command, **program.options) as stream:
        program.send(2)

    trace = stream.wait()
    assert (len(trace.packets), trace.complete, trace.returncode) == (2, True, -signal.SIGTERM)


def test_on_submit_gets_every_packet_while_the_program_runs(program):
    seen = []

    def on_submit(batch):
        seen.extend(batch["index"])
        if len(seen) == 4:
            program.ask(6)
        elif len(seen) == 10:
            program.requests.close()

    program.ask(4)
    trace = rocproxy.run(program.command, on_submit=on_submit, **program.options)

    assert seen == trace.packets["index"].tolist() == list(range(10))


def test_a_failing_callback_is_raised_after_the_program_has_run_to_its_end(program):
    calls = []

    def on_submit(batch):
        calls.append(len(batch))
        program.ask(1000)
        program.requests.close()
        raise KeyError("mine")

    program.ask(1)
    with pytest.raises(KeyError, match="mine") as raised:
        rocproxy.run(program.command, on_submit=on_submit, **program.options)

    trace = rocproxy.load(program.options["output"])
    assert calls == [1]
    assert (len(trace.packets), trace.complete, trace.returncode) == (1001, True, 0)
    assert str(trace.path) in raised.value.__notes__[0]


def test_a_timeout_is_raised_after_the_last_batch(program):
    stream = rocproxy.stream(program.command, **program.options | {"timeout": 0.5})

    with pytest.raises(rocproxy.ProgramTimeoutError):
        list(stream)


def test_a_program_that_cannot_start_is_an_error_at_once(tmp_path):
    with pytest.raises(rocproxy.ProgramNotFoundError):
        rocproxy.stream([tmp_path / "absent"], output=tmp_path / "trace", stdin=subprocess.DEVNULL)
