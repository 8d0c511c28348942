"""Kernels' accesses to the memory of peers, from the emulator to the matrix and the gate."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from shmem import standin
from shmem.test_report import cli, rows

import rocproxy
from rocproxy import gate
from rocproxy.analysis.diff.comparison import compare
from rocproxy.analysis.shmem import summarize_shmem
from rocproxy.capture.decode.emulator.files import NO_RECORDS, OF_A_PEER, KernelLog
from rocproxy.trace.files import store
from rocproxy.trace.tables.peer_accesses import ACCESSES

pytestmark = [pytest.mark.mode("plain"), pytest.mark.runtimes("5.2")]


@pytest.fixture(scope="module")
def traced(run_traced):
    return lambda *args: run_traced("peer_kernels", *args, compute=True, gpus=3).trace


@pytest.fixture(scope="module")
def each(traced):
    return traced("each")


@pytest.fixture(scope="module")
def processes(traced):
    return traced("processes")


def test_each_kind_of_access_is_counted_exactly_by_dispatch_and_peer(each):
    assert each.complete
    own = each.peer_accesses.query("origin == 'user'")
    assert rows(own[["kernel", "gpu", "peer_gpu", *ACCESSES]]) == [
        ("put", 0, 1, 0, 8192, 0, 0, 8192 * 256, 0),
        ("get", 0, 1, 2, 0, 0, 800, 0, 0),
        ("get", 0, 2, 0, 2, 0, 0, 800, 0),
        ("get_one", 0, 1, 1, 0, 0, 4, 0, 0),
        ("add", 0, 2, 0, 0, 5, 0, 0, 20),
        ("scatter", 0, 1, 0, 1, 0, 0, 128, 0),
        ("scatter", 0, 2, 0, 1, 0, 0, 64, 0),
        ("await_flag", 0, 1, 1, 1, 0, 4, 4, 0),
    ]
    assert (own["peer_pid"] == own["pid"]).all()


def test_counters_add_up_the_peers_and_tell_a_wait_on_one(each):
    counters = each.counters.query("origin == 'user' and kernel != 'raise_flag'")
    assert counters["peer_bytes_written"].tolist() == [0, 0, 8192 * 256, 800, 0, 0, 192, 4]
    assert counters["peer_waits"].tolist() == [0] * 7 + [1]


def test_the_matrix_of_one_process_is_between_gpus_and_has_no_copy(each):
    assert rows(summarize_shmem(each).traffic) == [
        (0, 1, 8194, 8192 * 256 + 132, "memory", "GPUs"),
        (0, 2, 8, 884, "memory", "GPUs"),
        (1, 0, 4, 808, "memory", "GPUs"),
    ]
    text = " ".join(cli("shmem", each.path).split())
    assert "Messages between GPUs, from memory accesses" in text
    assert "GPU 0 GPU 1 0 - 8,192 2.00 MiB 0 put" in text
    line = "Peers' memory: 4 reads of 808 B, 8,197 writes of 2.00 MiB and 5 atomics by kernels."
    assert line in " ".join(cli("summary", each.path).split())


def test_another_process_on_the_same_gpu_is_a_peer(processes):
    [(pid, peer_pid)] = set(rows(processes.peer_accesses[["pid", "peer_pid"]]))
    number = dict(rows(processes.processes[["pid", "process"]]))
    parent, child = number[pid], number[peer_pid]
    traffic = json.loads(cli("shmem", processes.path, "--json"))["traffic"]
    assert {tuple(flow.values()) for flow in traffic} == {
        (parent, child, 3, 768, "memory", "PEs"),
        (child, parent, 1, 512, "memory", "PEs"),
    }


def test_rocshmems_ipc_backend_fills_the_matrix_of_pes(run_traced, halo):
    trace = run_traced(*standin.mpirun(2), halo, env=standin.BYPASS, compute=True).trace
    summary = summarize_shmem(trace)
    assert (set(summary.traffic["source"]), summary.notes) == ({"memory"}, [])
    exchanges = summary.accesses[summary.accesses["kernel"].str.startswith("exchange")]
    # Each of ten steps has two rows of 8 KiB, and the flag of a barrier.
    assert rows(exchanges[["pe", "peer", "bytes_written"]]) == [(0, 1, 163920), (1, 0, 163920)]
    assert "(IPC backend)" in cli("shmem", trace.path)


def test_a_peer_that_is_not_in_the_trace_gets_no_number(processes, tmp_path):
    path = shutil.copytree(processes.path, tmp_path / "trace")
    store.part_path(path, "processes", 1 - processes.peer_accesses["process"][0]).unlink()
    summary = summarize_shmem(rocproxy.load(path))
    assert summary.traffic.empty
    assert pd.isna(summary.accesses["peer"]).tolist() == [True, True]
    assert summary.notes[0].startswith("The matrix lacks 4 accesses")


@pytest.mark.parametrize(("writes", "names"), [(500, ["hot_pe", "tiny_puts"]), (49, [])])
def test_findings_say_that_they_come_from_memory_accesses(traced, writes, names):
    found = rocproxy.findings(traced("drips", writes)).query("unit == 'memory accesses'")
    assert sorted(found["finding"]) == names
    if names:
        assert sorted(found["where"]) == ["GPU 0", "kernel drip"]
        assert sorted(found["evidence"]) == [
            "GPU 0 is the target of 1,000 of the 1,000 memory accesses between GPUs (100%), "
            "from 2 GPUs. The others average 0.",
            "The 1,000 writes of drip to the memory of peers carry 4 bytes on average.",
        ]


def test_the_same_work_on_a_peers_memory_fails_the_gate(traced, tmp_path):
    before, after = traced("steps", 1), traced("steps", 2)
    gate.update(tmp_path / "app.toml", [before], range="step")
    assert gate.check(tmp_path / "app.toml", before).status == "holds"
    verdict = gate.check(tmp_path / "app.toml", after)
    assert [one.key for one in verdict.changes] == ["peer_writes.put", "peer_bytes_written.put"]
    assert "+256 bytes written to peers' memory by put a step" in verdict.text()
    assert compare(before, after).verdict != "same"


def test_the_records_of_peers_wait_for_that_of_their_dispatch(tmp_path):
    records = np.ones(4, NO_RECORDS.dtype)
    records["peers"] = [OF_A_PEER, 1, OF_A_PEER, OF_A_PEER]
    records.tofile(tmp_path / "7-150.0.counts")
    found, end = KernelLog(tmp_path / "7-100.spool").records(0)
    assert (len(found), end) == (2, 2)
