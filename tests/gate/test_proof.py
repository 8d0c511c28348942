"""A sample of the gate's proof. benchmarks/false_alarms.py runs all of it, on every runtime."""

from functools import cache

import pytest
from support.proof import MODES, Bench, ranges_by_baseline
from support.proof_cases import CASES

pytestmark = pytest.mark.runtimes("6.3")

BY_NAME = {case.name: case for case in CASES}
SAMPLE = [
    "sync/when idle",
    "wait/one step of five",
    "launch/between steps",
    "helper/is new",
    "allocation/kept",
    "stream/a second one",
    "workgroup/halves",
    "steps/six hundred",
    "start-up/more work",
    "ending/failure",
    "cache/lost in 7 steps of 10",
    "graphs/lost, no range",
    "same/shared stream",
    "openmp/halo grows",
    "openmp/lines move",
    "python/sync in one step of five",
    "python/batch is pageable",
    "python/new scratch",
    "python/another JIT suffix",
]


@pytest.fixture(scope="session", params=MODES)
def judge(request, runtime, tmp_path_factory):
    """judge(case) -> Outcome, with each baseline recorded once."""
    bench = Bench(runtime, request.param, tmp_path_factory.mktemp("proof"))
    ranges = ranges_by_baseline(BY_NAME[name] for name in SAMPLE)
    record = cache(lambda runs: bench.record(runs, ranges[runs]))
    return lambda case: bench.check(case, record(case.baseline)[case.range])


@pytest.mark.parametrize("name", SAMPLE)
def test_the_verdict_is_right_and_names_the_cause(judge, name):
    outcome = judge(BY_NAME[name])
    assert (outcome.has_status, outcome.wrong_words) == (True, ()), outcome.text


def test_each_case_has_a_name_of_its_own():
    assert len(BY_NAME) == len(CASES)
