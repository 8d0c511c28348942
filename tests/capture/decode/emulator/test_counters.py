"""Each dispatch gets its own counters, however its queue and its recording go."""

import json
import os
import signal
import subprocess
import time

import numpy as np
import pytest
from support.counted import counted_kernels, line_of
from support.launch import ROCPROXY
from support.programs import ROOT

import rocproxy
from rocproxy.analysis.status import status
from rocproxy.capture.decode.changes import CHANGE_RECORD
from rocproxy.capture.decode.emulator.files import SEGMENT_RECORDS, KernelLog
from rocproxy.capture.decode.emulator.indices import Injections
from rocproxy.capture.spool.folder import running_program
from rocproxy.trace.tables.counters import CLASS_COLUMNS

pytestmark = pytest.mark.mode("plain")
one_runtime = pytest.mark.runtimes("5.2")


def assert_each_dispatch_has_its_row(trace):
    """The programs vary their grids, so a row of another dispatch has the wrong waves."""
    sent = trace.packets.query("kind == 'dispatch'").sort_values(["queue", "index"])
    shared = ["process", "queue", "index", "time", "tid", "kernel"]
    assert len(sent)
    assert trace.counters[shared].to_numpy().tolist() == sent[shared].to_numpy().tolist()
    own = sent["origin"] == "user"
    waves = -(-sent["grid_x"][own] // sent["workgroup_x"][own].clip(upper=64))
    assert trace.counters["waves"][own.to_numpy()].tolist() == waves.tolist()


@pytest.fixture(scope="module")
def steps(run_traced):
    return run_traced(counted_kernels(), "steps", 3, 2, 5, compute=True, stacks=True).trace


@one_runtime
def test_the_figures_of_a_dispatch_are_exact(steps):
    assert steps.complete
    assert_each_dispatch_has_its_row(steps)
    rows = steps.counters.query("kernel == 'add_rows'")
    assert rows["bytes_read"].tolist() == [2 * 1024, 5 * 1024] * 3
    assert set(rows["bytes_written"]) == {1024}
    assert rows["vector_memory_instructions"].tolist() == [4 * 3, 4 * 6] * 3
    assert (rows[[*CLASS_COLUMNS]].sum(axis=1) == rows["instructions"]).all()
    assert set(rows["range"]) == {"step"}
    assert rows["site"].iloc[1].startswith(line_of("the second site"))


@one_runtime
def test_the_summary_and_the_exports_have_them(steps, run_cli):
    total = int(steps.counters.query("kernel == 'add_rows'")["instructions"].sum())
    summary = json.loads(run_cli("summary", steps.path, "--json").stdout)
    [row] = (row for row in summary["counters"] if row["origin"] == "user")
    assert (row["dispatches"], row["instructions"], row["bytes_read"]) == (6, total, 21 * 1024)
    [line] = (
        one for one in run_cli("summary", steps.path).stdout.splitlines() if "21.0 KiB" in one
    )
    assert line.split() == ["6", "24", f"{total:,}", "21.0", "KiB", "6.00", "KiB", "add_rows"]
    for to in ("csv", "perfetto"):
        export = json.loads(run_cli("export", steps.path, "--to", to, "-o", to, "--json").stdout)
        assert export["written"]["counters"] == len(steps.counters)


@one_runtime
def test_without_computing_there_are_none(run_traced):
    trace = run_traced(counted_kernels(), "marks", 2).trace
    assert trace.complete
    assert (len(trace.counters), trace.computed) == (0, False)


@one_runtime
def test_a_program_that_execs_has_the_rows_of_both_lives(run_traced):
    trace = run_traced(counted_kernels(), "exec", compute=True, timing=True).trace
    assert trace.counters.groupby("process").size().tolist() == [3, 4]
    assert_each_dispatch_has_its_row(trace)


def test_queues_and_runtimes_that_come_and_go_keep_their_rows(run_traced, build):
    trace = run_traced("counted_queues", build("idle_kernel"), compute=True).trace
    assert trace.complete
    assert trace.queues["ring"].duplicated().any()
    assert_each_dispatch_has_its_row(trace)


@one_runtime
def test_packets_that_a_plugin_injects_shift_no_row(run_traced, build):
    plugin = build("wrap_plugin", "-shared", "-fPIC")
    trace = run_traced(counted_kernels(), "marks", 20, compute=True, plugins=[plugin]).trace
    assert trace.complete
    assert trace.queues["injected"].sum() > 20
    assert_each_dispatch_has_its_row(trace)


@one_runtime
def test_only_the_recorded_steps_have_rows(run_traced):
    command = counted_kernels(), "steps", 5, 1, 1
    trace = run_traced(*command, compute=True, range="step", steps="2:4").trace
    assert len(trace.counters.query("origin == 'user'")) == 4
    assert_each_dispatch_has_its_row(trace)
    assert "lost_counters" not in {problem.cause for problem in trace.problems}


@one_runtime
def test_keep_last_keeps_the_newest_rows_of_several_segments(run_traced):
    count = 2 * SEGMENT_RECORDS + 3
    trace = run_traced(counted_kernels(), "marks", count, compute=True, keep_last=7).trace
    assert trace.counters["waves"].tolist() == [1 + at % 5 for at in range(count - 7, count)]
    problems = {problem.cause: problem.count for problem in trace.problems}
    assert problems["unrecorded_counters"] == count - 7
    assert "lost_counters" not in problems


@one_runtime
def test_counters_that_cannot_be_written_make_the_trace_incomplete(run_traced, tmp_path):
    elsewhere = f"ROCPROXY_SIM_KERNEL_LOG={tmp_path / 'absent'}"
    run = run_traced("env", elsewhere, counted_kernels(), "marks", 3, compute=True)
    assert [(one.cause, one.count) for one in run.trace.problems] == [("lost_counters", 3)]
    assert "cannot write the counters" in run.stderr


def test_a_kernel_that_outlives_its_collector_is_recovered(tmp_path):
    path = tmp_path / "trace"
    command = ["trace", "--sim", "--sim-compute", "-o", path, "--", counted_kernels(), "spin", 4000]
    with subprocess.Popen(list(map(str, [ROCPROXY, *command])), cwd=ROOT) as launcher:
        try:
            wait_for(lambda: (path / "status").exists() and status(path).processes[0].kernels)
        finally:
            os.kill(launcher.pid, signal.SIGKILL)
    spools = ROOT / rocproxy.load(path).launches[0].spool
    wait_for(lambda: running_program(spools) is None)
    trace = rocproxy.recover(path)
    assert trace.complete
    assert_each_dispatch_has_its_row(trace)
    assert not spools.exists()


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_full_segments_are_deleted_once_they_are_stored(tmp_path):
    log = KernelLog(tmp_path / "7-100.spool")
    size = log.records(0)[0].itemsize
    for name, used in (("7-50.0", 9), ("7-150.0", SEGMENT_RECORDS), ("7-150.1", 2), ("7-300.0", 9)):
        content = (b"\1" * used * size).ljust(SEGMENT_RECORDS * size, b"\0")
        (tmp_path / f"{name}.counts").write_bytes(content)
    records, end = log.records(SEGMENT_RECORDS - 1)
    assert (len(records), end) == (3, SEGMENT_RECORDS + 2)
    log.discard_before(end)
    assert sorted(path.stem for path in tmp_path.iterdir()) == ["7-150.1", "7-300.0", "7-50.0"]


def test_indices_are_translated_both_ways_after_early_ones_are_forgotten():
    changes = np.zeros(4, CHANGE_RECORD)
    changes["index"], changes["offset"] = [1, 1, 1, 3], [-1, 0, 1, -1]
    injections = Injections()
    injections.add(changes)
    assert injections.in_ring(np.arange(5)).tolist() == [0, 2, 4, 6, 7]
    injections.forget_before(2)
    assert injections.in_ring(np.arange(2, 5)).tolist() == [4, 6, 7]
    assert [injections.of_program(index) for index in (4, 6, 7)] == [2, 3, 4]
