"""The programs in examples/ do what they say, on every runtime."""

import sys

import pytest
from support.launch import run_process
from support.programs import ROOT

import rocproxy

EXAMPLES = ROOT / "examples"


def test_the_hip_example_is_traced_whole(run_traced, build):
    run = run_traced(build(EXAMPLES / "round_trip.hip"))
    assert run.stdout == "65536 words came back intact\n"
    run.assert_whole()
    launched = run.trace.packets.query("origin == 'user'")["kernel"].astype(str)
    assert launched.value_counts().to_dict() == {
        "mix(unsigned int*, unsigned int)": 20,
        "reverse_blocks(unsigned int*)": 20,
    }


@pytest.mark.runtimes("5.2")
@pytest.mark.mode("plain")
def test_the_training_example_has_a_finding_that_its_flag_mends(run_traced, build):
    program = build(EXAMPLES / "train.hip")
    before, after = (
        rocproxy.findings(run_traced(program, *flags).trace).set_index("finding")["range"].to_dict()
        for flags in ([], ["--gather"])
    )
    assert before == {"tiny_copies": "step/read norms"}
    assert "tiny_copies" not in after


def test_the_python_producer_sends_one_dispatch(run_traced, build):
    run = run_traced(sys.executable, EXAMPLES / "producer.py", build(EXAMPLES / "fill.cl"))
    run.assert_whole()
    columns = ["kind", "kernel", "grid_x", "workgroup_x"]
    assert run.trace.packets[columns].to_numpy().tolist() == [["dispatch", "fill", 64, 64]]


def test_the_python_producer_says_what_it_needs():
    run = run_process([sys.executable, EXAMPLES / "producer.py"], check=False)
    assert run.returncode == 1
    assert run.stderr.startswith("Usage: producer.py CODE_OBJECT.")
