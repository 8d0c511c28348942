"""`status` names the ranks that are missing from one of RCCL's collectives, or disagree on it."""

import time

import pytest
from support.rccl_traces import COMMUNICATOR, record_job, start_job

from rocproxy.analysis.status import collectives_text, status
from rocproxy.analysis.status.text import Report

START = "init all_reduce:64"


def report(path):
    return [
        line.replace(f"RCCL communicator {COMMUNICATOR}", "C")
        for problem in status(path).collectives
        for line in (collectives_text.headline(problem), *collectives_text.details(problem))
    ]


def test_the_rank_that_left_out_a_collective_is_named(tmp_path):
    ahead = f"{START} all_gather:8 broadcast:4>0"
    trace = record_job(tmp_path, ahead, START, ahead)
    assert report(trace.path) == [
        "Rank 1 is missing from collective 2 of C (3 ranks).",
        "ranks 0, 2 called all_gather of 8 bytes",
        "rank 1 (pid 101) has exited, and last called all_reduce of 64 bytes (sum of float32), "
        "as collective 1",
    ]
    alarms = [line.text for line in Report().lines(status(trace.path)) if line.tone == "alarm"]
    assert alarms == [
        f"Rank 1 is missing from collective 2 of RCCL communicator {COMMUNICATOR} (3 ranks)."
    ]


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        ("all_gather:8", "all_gather:16", "all_gather of 16 bytes"),
        ("all_gather:8", "all_reduce:8", "all_reduce of 8 bytes (sum of float32)"),
        ("broadcast:8>0", "broadcast:8>1", "broadcast of 8 bytes with root 1"),
    ],
)
def test_the_first_mismatch_is_shown(tmp_path, first, second, words):
    trace = record_job(tmp_path, f"{START} {first} {first}", f"{START} {second} {second}")
    headline, _, other = report(trace.path)
    assert headline == "The ranks disagree on collective 2 of C (2 ranks)."
    assert other == f"rank 1 called {words}"


def test_a_send_needs_a_receive_of_its_size(tmp_path):
    trace = record_job(tmp_path, "init send:8>1 send:8>1", "init receive:4>0")
    assert report(trace.path)[:5] == [
        "The ranks disagree on transfer 1 from rank 0 to rank 1 of C (2 ranks).",
        "rank 0 called send of 8 bytes to rank 1",
        "rank 1 called receive of 4 bytes from rank 0",
        "Rank 1 is missing from transfer 2 from rank 0 to rank 1 of C (2 ranks).",
        "rank 0 called send of 8 bytes to rank 1",
    ]


def test_a_job_in_order_has_no_problem(tmp_path):
    first = f"{START} all_to_all_v:8 send:4>1 receive:2>1 all_gather:8! all_reduce:4"
    second = f"{START} all_to_all_v:24 all_reduce:4 send:2>0 receive:4>0"
    assert report(record_job(tmp_path, first, second).path) == []


def test_ranks_that_joined_and_are_not_traced_are_not_missing(tmp_path):
    assert report(record_job(tmp_path, f"{START} send:4>3", START, size=4).path) == []


def test_a_rank_whose_calls_were_lost_is_not_blamed(tmp_path):
    lines = report(record_job(tmp_path, START, "init", lost_calls=1).path)
    assert lines[0] == "Rank 1 may be missing from collective 1 of C (2 ranks)."
    assert lines[-1].endswith("but not all calls were recorded")


def test_a_long_run_is_compared_at_its_end(tmp_path):
    steps = "init" + " all_gather:8" * 1500
    trace = record_job(tmp_path, f"{steps} all_gather:8", steps)
    assert report(trace.path)[0] == "Rank 1 is missing from collective 1,501 of C (2 ranks)."


@pytest.mark.parametrize(
    ("first", "later", "missed", "called"),
    [
        ("all_gather:8", "all_gather:4", "collective 1", "4 bytes, as the later collective 478"),
        ("send:8>1", "send:4>1", "transfer 1 from rank 0 to rank 1", "as the later transfer 478"),
    ],
)
def test_a_rank_that_lags_far_is_missing_from_the_first_that_it_left_out(
    tmp_path, first, later, missed, called
):
    trace = record_job(tmp_path, f"init {first}" + f" {later}" * 1500, "init")
    headline, others, _ = report(trace.path)
    assert headline == f"Rank 1 is missing from {missed} of C (2 ranks)."
    assert others.endswith(called)


@pytest.mark.parametrize(
    ("scripts", "age", "wanted"),
    [
        ((f"{START}...", "init"), 60, ["Rank 1 is missing from collective 1 of C (2 ranks)."]),
        ((f"{START}...", "init"), -60, []),
        (("init...", ""), 60, ["Rank 1 is missing from the start of C (2 ranks)."]),
    ],
)
def test_in_a_running_job_open_calls_count_once_they_are_old(tmp_path, scripts, age, wanted):
    recording, spools = start_job(tmp_path, *scripts, wall=time.time_ns() - age * 10**9)
    recording.collector.drain()
    assert report(recording.path)[:1] == wanted
    for spool in spools:
        spool.kill()
    assert report(recording.finish().path)[0].startswith("Rank 1 is missing")
