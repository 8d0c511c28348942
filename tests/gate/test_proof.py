"""A sample of the gate's proof. benchmarks/false_alarms.py runs all of it, on every runtime."""

from functools import cache

import pytest
from support.proof import MODES, Bench, ranges_by_baseline
from support.proof_cases import CASES

pytestmark = pytest.mark.runtimes("6.3")

BY_NAME = {case.name: case for case in CASES}
SAMPLE = {
    "eager": [
        "sync/when idle",
        "launch/between steps",
        "copy/rows lose their alignment",
        "allocation/kept",
        "stream/a second one",
        "workgroup/halves",
        "steps/six hundred",
        "ending/failure",
        "graphs/lost, no range",
        "python/sync in one step of five",
        "python/batch is pageable",
        "python/new scratch",
        "python/another JIT suffix",
    ],
    "free-running": [
        "wait/one step of five",
        "helper/is new",
        "start-up/more work",
        "cache/lost in 7 steps of 10",
        "same/shared stream",
        "openmp/halo grows",
        "openmp/lines move",
    ],
}
SAMPLED = [(mode, name) for mode in MODES for name in SAMPLE[mode]]


@pytest.fixture(scope="session")
def judge(runtime, tmp_path_factory):
    """judge(mode, case) -> Outcome, with each baseline recorded once."""
    benches = {mode: Bench(runtime, mode, tmp_path_factory.mktemp("proof")) for mode in MODES}
    ranges = ranges_by_baseline(BY_NAME[name] for _, name in SAMPLED)

    @cache
    def record(mode, runs):
        # On the eager simulator, these programs send the same in each run.
        return benches[mode].record(runs[:1] if mode == "eager" else runs, ranges[runs])

    return lambda mode, case: benches[mode].check(case, record(mode, case.baseline)[case.range])


@pytest.mark.parametrize(("mode", "name"), SAMPLED)
def test_the_verdict_is_right_and_names_the_cause(judge, mode, name):
    outcome = judge(mode, BY_NAME[name])
    assert (outcome.has_status, outcome.wrong_words) == (True, ()), outcome.text


def test_each_case_has_a_name_of_its_own():
    assert len(BY_NAME) == len(CASES)
