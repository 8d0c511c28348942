"""Calls that are interrupted, refused or too many for the spool get right rows, or are counted."""

import pandas as pd
import pytest

import rocproxy
from rocproxy.analysis.status import status

pytestmark = [pytest.mark.mode("plain"), pytest.mark.runtimes("6.3")]

SET_UP = 3  # the calls before each scene
# The program's parent is rocproxy, which is stopped for as long as the program runs.
STOPPED = 'kill -STOP $PPID; "$0" many; kill -CONT $PPID'


@pytest.mark.parametrize("stacks", [False, True])
def test_calls_from_a_signal_handler_are_recorded_and_the_interrupted_call_ends(run_traced, stacks):
    trace = run_traced("hip_awkward_calls", "handlers", stacks=stacks).trace
    waits = trace.calls.query("kind == 'synchronize'")
    destroyed = trace.calls.query("api == 'hipEventDestroy'")

    assert trace.complete
    assert waits["result"].tolist() == [0, 0]
    for wait in waits.itertuples():
        assert destroyed["start"].between(wait.start, wait.end).sum() == 2500


def test_calls_after_a_long_jump_out_of_hip_are_recorded(run_traced):
    calls = run_traced("hip_awkward_calls", "jump").trace.calls.iloc[SET_UP:]

    assert calls.query("api == 'hipMalloc'")["bytes"].tolist() == [100, 200, 300]
    assert calls.loc[calls["end"].isna(), "api"].tolist() == ["hipStreamSynchronize"]


def test_a_call_that_hip_refuses_does_not_change_how_later_ones_are_read(run_traced):
    calls = run_traced("hip_awkward_calls", "refusals").trace.calls
    fills = calls.query("kind == 'fill'").set_index("bytes")

    assert calls.query("api == 'hipMallocPitch'")["bytes"].tolist() == [0]
    assert fills.loc[4, "host_memory"] == "managed"
    assert fills.index[fills["captured"]].tolist() == [8]
    assert fills.loc[[20, 24], "stream"].tolist() == [3, 3]
    [of_destroyed] = calls.query("api == 'hipStreamSynchronize'").itertuples()
    assert not of_destroyed.blocking
    assert pd.isna(of_destroyed.stream)


@pytest.mark.runtimes("5.2")
def test_a_call_that_hip_makes_to_itself_has_no_row(run_traced):
    copies = run_traced("hip_awkward_calls", "nested").trace.calls.query("kind == 'copy'")

    assert copies["api"].tolist() == ["hipMemcpyFromSymbolAsync"] * 2


def test_a_thread_that_has_ended_is_not_polling(run_traced):
    trace = run_traced("hip_awkward_calls", "last_poll").trace

    assert trace.calls.query("kind == 'poll'")["result"].tolist() == [600]
    assert [call for process in status(trace.path).processes for call in process.calls] == []


def test_a_loop_that_polls_with_two_functions_becomes_one_row(run_traced):
    polls = run_traced("hip_awkward_calls", "polls_in_turn").trace.calls.query("kind == 'poll'")

    assert polls["polls"].tolist() == [1] * 8 + [9992]
    assert polls[["stream", "handle"]].iloc[-1].isna().all()


def test_calls_that_find_no_room_are_counted_exactly(run_cli, build, runtime, tmp_path):
    options = ["-o", "run", "--sim", "--spool-limit", "1M"]
    program = build("hip_awkward_calls")
    done = run_cli("trace", *options, "--", "sh", "-c", STOPPED, program, runtime=runtime)
    trace = rocproxy.load(tmp_path / "run")
    lost = SET_UP + 20_000 - len(trace.calls)

    assert {problem.cause: problem.count for problem in trace.problems} == {"lost_calls": lost}
    assert trace.calls["call"].tolist() == list(range(1, len(trace.calls) + 1))
    assert trace.calls["end"].notna().all()
    assert f"{lost:,} HIP calls could not be recorded" in done.stderr
