"""`status` explains queues that are stuck, while the program lives and after it has died."""

import json
import os
import signal
import subprocess
import time
from contextlib import contextmanager, suppress

import pytest
from support.launch import ROCPROXY, run_cli
from support.programs import command_for

import rocproxy
from rocproxy.analysis.status import packet_rates, status
from rocproxy.analysis.status.model import Ref, Wait
from rocproxy.analysis.status.text import Report

QUEUES = [
    "reset",
    "host",
    "left",
    "right",
    "bystander",
    "either",
    "copy",
    "full",
    "unfilled",
    "wild",
]
NUMBER = {name: number for number, name in enumerate(QUEUES, 1)}


@contextmanager
def tracing(folder, runtime, *arguments):
    with subprocess.Popen(
        [ROCPROXY, "trace", "-q", "-o", "run", "--spool", ".", "--sim", *map(str, arguments)],
        cwd=folder,
        env=runtime.environment(),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def read_until(stream, start):
    lines = []
    for line in stream:
        if line.startswith(start):
            return lines
        lines.append(line)
    raise AssertionError(f"no line starts with {start!r}: {lines}")


def is_settled(found):
    queues = [queue for process in found.processes for queue in process.queues]
    return len(queues) == len(QUEUES) and all((one.still_for or 0) > 5e8 for one in queues)


@pytest.fixture(scope="module")
def stuck(runtime, simulator, tmp_path_factory):
    """The trace of a program that was killed with its collector, its live status and signals."""
    folder = tmp_path_factory.mktemp("stuck")
    harsh = [] if simulator.harsh is None else ["--sim-harsh", simulator.harsh]
    command = command_for("hangs", "stuck")
    with tracing(folder, runtime, *harsh, "--sim-gpus", 2, "--", *command) as process:
        words = [line.split() for line in read_until(process.stdout, "ready")]
        while not (folder / "run" / "status").exists() or not is_settled(status(folder / "run")):
            time.sleep(0.3)
        live = status(folder / "run")
    return folder / "run", live, {name.removeprefix("signal:"): int(n) for name, n in words}


def by_name(found):
    (process,) = found.processes
    return dict(zip(QUEUES, process.queues, strict=True))


def test_each_cause_is_told_apart(stuck):
    queues = by_name(stuck[1])
    assert {name: queue.state for name, queue in queues.items()} == {
        **dict.fromkeys(("reset", "wild"), "idle"),
        **dict.fromkeys(("host", "bystander", "either", "copy", "full"), "waiting"),
        **dict.fromkeys(("left", "right"), "deadlocked"),
        "unfilled": "unfilled",
    }
    assert [name for name, queue in queues.items() if queue.full] == ["full"]
    assert {name: q.unfilled for name, q in queues.items() if q.unfilled} == {"unfilled": 1}
    assert queues["host"].oldest.index == 4


def test_each_awaited_signal_has_its_value_and_who_owes_it(stuck):
    _, live, signals = stuck
    queues, (copy,) = by_name(live), live.processes[0].copies
    gate = Wait(signals["gate"], 1, "== 0", [])
    assert queues["host"].oldest.waits == copy.waits == [gate]
    assert queues["copy"].oldest.waits == [Wait(signals["copied"], 1, "== 0", [copy.ref])]
    owed = [Ref(NUMBER["left"], 1, "touch")]
    assert queues["bystander"].oldest.waits == [Wait(signals["first"], 1, "== 0", owed)]


def test_a_cycle_across_gpus_holds_only_its_members(stuck):
    ring = [Ref(NUMBER[name], 0, "barrier_and") for name in ("left", "right")]
    assert stuck[1].processes[0].cycles == [ring]
    assert [by_name(stuck[1])[name].gpu for name in ("left", "right")] == [0, 1]


def test_the_answer_outlives_the_program_and_its_collector(stuck):
    path, live, _ = stuck

    def gist(found):
        return [(q.state, q.oldest and q.oldest.waits) for q in by_name(found).values()]

    assert gist(status(path)) == gist(live)
    while True:
        with suppress(rocproxy.TraceError):  # until the killed processes are gone
            if (rocproxy.recover(path).processes["ending"] == "abrupt").all():
                break
    assert gist(status(path)) == gist(live)


@pytest.mark.runtimes("5.2")
@pytest.mark.mode("plain")
def test_the_command_words_it_and_gives_json(stuck):
    text = run_cli("status", stuck[0], check=True).stdout
    assert "Deadlock: queue 3 packet 0 -> queue 4 packet 0 -> queue 3 packet 0" in text
    assert "packets 1-15  touch  [not consumed" in text
    assert "The ring of 64 slots is full" in text
    assert "Slot 1 is reserved, but no packet was written to it. It holds up 2 later" in text
    content = json.loads(run_cli("status", "--json", stuck[0], check=True).stdout)
    assert content["processes"][0]["queues"][2]["state"] == "deadlocked"


def test_a_fault_on_packet_7_of_10_lists_the_unfinished_from_7(run_sim, run_traced):
    untraced = run_sim("hangs", "fault", fault_at=7, check=False)
    run = run_traced("hangs", "fault", fault_at=7, check=False)
    assert run.returncode == untraced.returncode == -signal.SIGABRT
    assert "on address 0xdead000" in run.stderr
    (process,) = status(run.trace.path).processes
    (queue,) = process.queues
    assert (process.fault.gpu, process.fault.address) == (0, 0xDEAD000)
    assert [work.index for work in queue.unfinished] == [6, 7, 8, 9]
    assert (queue.state, queue.oldest.index, queue.suspects[0]) == ("failed", 6, 6)


@pytest.mark.mode("harsh")
def test_a_queue_error_names_its_suspect(run_traced):
    found = status(run_traced("hangs", "handled", check=False).trace.path)
    (queue,) = found.processes[0].queues
    assert (queue.state, queue.oldest.index, queue.suspects) == ("failed", 6, [6])
    assert any("The runtime says: HSA_STATUS_ERROR" in one.text for one in Report().lines(found))


@pytest.mark.runtimes("5.2")
@pytest.mark.mode("plain")
def test_the_runtimes_own_abort_leaves_the_culprit_among_the_unfinished(run_traced):
    run = run_traced("hangs", "unhandled", check=False)
    assert "inactivated due to async error" in run.stderr
    (queue,) = status(run.trace.path).processes[0].queues
    assert [work.index for work in queue.unfinished][-4:] == [6, 7, 8, 9]


def hang_of(run_traced, *command, **options):
    hangs = []
    with pytest.raises(rocproxy.ProgramHangError) as raised:
        run_traced(*command, hang_after=0.5, kill_on_hang=True, on_hang=hangs.append, **options)
    trace = rocproxy.load(raised.value.trace_path)
    assert (trace.complete, trace.returncode) == (True, -signal.SIGTERM)
    (hang,) = hangs
    return hang.status


@pytest.mark.runtimes("5.2")
def test_an_endless_kernel_is_a_hang_even_once_consumed(run_traced):
    (process,) = hang_of(run_traced, "hangs", "endless", kernel_us=1e8).processes
    (wait,) = process.host_waits
    assert (wait.tids, wait.owed_by) == ([process.pid], [Ref(1, 0, "touch")])
    assert process.queues[0].oldest.completion_value == 1


@pytest.mark.mode("harsh")
def test_a_hip_stream_is_traced_back_to_the_kernel_that_holds_it_up(run_traced):
    lines = Report().lines(hang_of(run_traced, "hip_hang", kernel_us=1e8))
    assert any(
        line.text.endswith("(all_reduce(float*))") and "owed by" in line.text for line in lines
    )


@pytest.mark.runtimes("5.2")
@pytest.mark.mode("harsh")
def test_neither_idling_nor_steady_slow_work_is_a_hang(run_traced):
    hangs = []
    run_traced("hangs", "healthy", hang_after=1, on_hang=hangs.append).assert_whole()
    assert hangs == []


@pytest.mark.runtimes("5.2")
def test_a_hang_is_reported_again_only_after_movement(runtime, tmp_path):
    command = command_for("hangs", "twice")
    with tracing(tmp_path, runtime, "--json", "--hang-after", 0.2, "--", *command) as process:
        reports, snapshots = [], []
        for pause in (2.5, 0):
            events = map(json.loads, iter(process.stderr.readline, ""))
            reports.append(next(event for event in events if "hang" in event))
            snapshots.append(status(tmp_path / "run"))
            time.sleep(pause)
            print(file=process.stdin, flush=True)
        assert process.wait() == 0
    assert [one["processes"][0]["queues"][0]["consumed"] for one in reports] == [0, 1]
    first, second = (snapshot.processes[0].time for snapshot in snapshots)
    assert packet_rates(*snapshots) == {1: 1e9 / (second - first)}
    watched = run_cli("status", "--watch", "--json", tmp_path / "run", check=True)
    assert json.loads(watched.stdout)["finished"] and json.loads(watched.stdout)["complete"]


def test_kill_on_hang_ends_stubborn_children_and_orphans_with_status_124(run_cli, tmp_path):
    # The children hold our pipes, so this returns only once all of them are gone.
    script = 'trap "" TERM; (sleep 500 &); env -i sleep 500 & "$@"'
    options = ["-q", "-o", "run", "--sim", "--sim-kernel-us", "1e8", "--hang-after", "0.2"]
    command = ["sh", "-c", script, "sh", *command_for("hangs", "endless")]
    done = run_cli("trace", *options, "--kill-on-hang", "--", *command)
    assert done.returncode == 124
    assert "packet 0  touch" in done.stderr
    assert rocproxy.load(tmp_path / "run").complete


@pytest.mark.parametrize("option", ["--kill-on-hang", "--hang-after=0", "--hang-after=nan"])
def test_a_senseless_policy_is_refused_before_the_program_starts(run_cli, tmp_path, option):
    done = run_cli("trace", option, "--", "touch", "ran")
    assert (done.returncode, list(tmp_path.iterdir())) == (125, [])
    assert "hang" in done.stderr
