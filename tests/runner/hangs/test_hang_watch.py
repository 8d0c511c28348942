"""Each queue is watched on its own, and a silent program is remarked on and left alone."""

import json
import os
import shlex
import threading

import pytest
from support.programs import command_for

import rocproxy

one_runtime, plain = pytest.mark.runtimes("5.2"), pytest.mark.mode("plain")


def hang_of(run_traced, *command):
    hangs = []
    with pytest.raises(rocproxy.ProgramHangError):
        run_traced(*command, hang_after=1, kill_on_hang=True, on_hang=hangs.append)
    (hang,) = hangs
    return hang


@plain
def test_an_endless_kernel_is_named_beside_a_heartbeat(run_traced):
    hang = hang_of(run_traced, "hip_stalls", "kernel")
    assert [place.kind for place in hang.stuck] == ["queue"]
    assert "(all_reduce_rocproxy_sleep())" in hang.headline
    assert "callback" not in hang.headline


@plain
def test_a_callback_that_has_not_returned_is_named(run_traced):
    hang = hang_of(run_traced, "hip_stalls", "callback")
    (process,) = hang.status.processes
    assert process.callback.tid != process.pid
    assert "A host callback has not returned for" in hang.headline


@one_runtime
@plain
def test_a_stuck_copy_is_named_beside_a_heartbeat(run_traced):
    hang = hang_of(run_traced, "stalls", "stuck_copy")
    assert [(place.kind, place.number) for place in hang.stuck] == [("copy", 0)]


def test_a_heartbeat_in_another_process_hides_nothing(run_cli):
    program = shlex.join(map(str, command_for("stalls")))
    script = f"{program} beat & {program} stuck"
    options = ["--sim", "--json", "--hang-after", 1, "--kill-on-hang"]
    done = run_cli("trace", *options, "--", "sh", "-c", script)
    lines = [line for line in done.stderr.splitlines() if line.startswith('{"hang"')]
    (report,) = map(json.loads, lines)
    (stuck,) = report["hang"]["stuck"]
    waiting = [one["process"] for one in report["processes"] if one["queues"][0]["consumed"] == 0]
    assert (done.returncode, [stuck["process"]]) == (124, waiting)


@one_runtime
def test_waiting_for_a_backlog_through_queues_and_copies_is_no_hang(run_traced):
    events = []
    run_traced("stalls", "chains", hang_after=2, on_hang=events.append, on_idle=events.append)
    assert [event.headline for event in events] == []


@one_runtime
@plain
def test_a_silent_host_is_remarked_on_once_and_not_killed(run_traced):
    remarks = []
    reader, writer = os.pipe()

    def on_idle(idle):
        queues = [queue for process in idle.status.processes for queue in process.queues]
        if [queue.consumed for queue in queues] == [1]:
            remarks.append(idle.headline)
            threading.Timer(3, os.write, [writer, b"\n"]).start()

    try:
        options = {"hang_after": 0.2, "kill_on_hang": True, "on_idle": on_idle, "stdin": reader}
        run_traced("stalls", "silent", **options)
    finally:
        os.close(reader)
        os.close(writer)
    (remark,) = remarks
    assert remark.startswith("The GPU is idle, and the host has made no move for")
