"""RCCL's calls in the table, the summary, `diff`, the exports and the gate."""

import json

import pytest
from support.rccl_traces import COMMUNICATOR, record_job

import rocproxy
from rocproxy import gate
from rocproxy.analysis.calls import collective_use

STEP = "init malloc poll all_reduce:64 all_reduce:32 all_gather:8! broadcast:8>1"


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return record_job(tmp_path_factory.mktemp("job"), STEP, STEP)


def test_each_call_is_one_row_with_its_details(job):
    columns = ["api", "operation", "bytes", "sequence", "comm_rank", "peer", "by_rccl"]
    calls = job.calls.query("rank == 1")[columns].astype(object)
    assert calls.where(calls.notna(), None).to_numpy().tolist() == [
        ["ncclCommInitRank", "init", None, 0, 1, None, False],
        ["hipMalloc", None, None, None, None, None, True],
        ["hipEventQuery", None, None, None, None, None, True],
        ["ncclAllReduce", "all_reduce", 64, 1, 1, None, False],
        ["ncclAllReduce", "all_reduce", 32, 2, 1, None, False],
        ["ncclAllGather", "all_gather", 8, None, 1, None, False],
        ["ncclBroadcast", "broadcast", 8, 3, 1, 1, False],
    ]
    assert job.complete


def test_the_summary_and_the_list_show_what_was_sent_and_what_failed(job, run_cli):
    assert collective_use(job).to_numpy().tolist() == [
        [COMMUNICATOR, 2, "all_reduce", 4, 192],
        [COMMUNICATOR, 2, "broadcast", 2, 16],
    ]
    summary = " ".join(run_cli("summary", job.path, check=True).stdout.split())
    assert "HIP: 4 calls." in summary
    assert "RCCL: 10 calls, of which 6 communicate 208 B, 2 failed (ncclAllGather)." in summary
    assert f"4 192 B {COMMUNICATOR} 2 all_reduce" in summary
    listed = " ".join(run_cli("calls", job.path, "--failed", check=True).stdout.split())
    assert f"rank 1 of 2, communicator {COMMUNICATOR}, failed with ncclInvalidArgument" in listed


def test_the_exports_name_the_communicator(job, tmp_path):
    rocproxy.export(job, "pytorch", tmp_path / "kineto")
    events = json.loads(min((tmp_path / "kineto").glob("*rank1*")).read_text())["traceEvents"]
    (arguments,) = (event["args"] for event in events if event["name"] == "ncclBroadcast")
    wanted = {"communicator": COMMUNICATOR, "comm_rank": 1, "peer": 1, "bytes": 8}
    assert wanted.items() <= arguments.items()
    rocproxy.export(job, "perfetto", tmp_path / "job.pftrace")
    assert COMMUNICATOR.encode() in (tmp_path / "job.pftrace").read_bytes()


def test_diff_counts_by_operation(job, tmp_path, run_cli):
    more = record_job(tmp_path, *[f"{STEP} all_reduce:4"] * 2)
    (group,) = json.loads(run_cli("diff", job.path, more.path, "--json").stdout)["groups"]
    assert [(one["what"], one["name"], one["a"], one["b"]) for one in group["counts"]] == [
        ("rccl", "all_reduce", 2, 3),
        ("rccl_bytes", "all_reduce", 96, 100),
    ]


@pytest.mark.parametrize(
    ("script", "wanted"),
    [
        (f"{STEP} poll malloc poll", {}),
        (f"{STEP} all_gather:8", {"rccl.all_gather": 1, "rccl_bytes.all_gather": 8}),
        (STEP.replace(":64", ":128"), {"rccl_bytes.all_reduce": 64}),
    ],
)
def test_the_gate_counts_collectives_and_not_rccls_own_calls(job, tmp_path, script, wanted):
    gate.update(tmp_path / "job.toml", [job])
    verdict = gate.check(tmp_path / "job.toml", record_job(tmp_path, script, script))
    assert {change.key: change.difference for change in verdict.changes} == wanted
    assert (verdict.status == "holds") == (not wanted)
