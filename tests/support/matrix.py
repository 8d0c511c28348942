"""Chooses the ROCm versions and simulator modes of each test. docs/development.md has the rules."""

from collections import defaultdict

from support.runtimes import RUNTIMES

MODES = ("plain", "harsh")
# It differs little from 6.3, so only the tests that ask for it run there.
ON_REQUEST = "6.1"


def is_impossible(item):
    """Whether a test's markers leave it no version or no mode in this run."""
    choices = {"runtime": RUNTIMES, "simulator": MODES}
    return any(
        name in item.fixturenames and item.callspec.params[name] not in known
        for name, known in choices.items()
    )


def redundant(items):
    """Return the cases that only the full matrix runs. Every test keeps each of its modes."""
    cases_by_test = defaultdict(list)
    for item in items:
        if "runtime" in item.fixturenames:
            cases_by_test[item.path, item.originalname].append(item)
    left_out = []
    for cases in cases_by_test.values():
        runtimes = usual_runtimes(cases)
        both_modes = len({case.callspec.params.get("simulator") for case in cases}) > 1
        for case in cases:
            runtime, mode = case.callspec.params["runtime"], case.callspec.params.get("simulator")
            usual_mode = "plain" if runtime == runtimes[0] else "harsh"
            if runtime not in runtimes or (both_modes and len(runtimes) > 1 and mode != usual_mode):
                left_out.append(case)
    return left_out


def usual_runtimes(cases):
    """Return the versions that one test runs on by default, oldest first."""
    possible = {case.callspec.params["runtime"] for case in cases}
    runtimes = [runtime for runtime in RUNTIMES if runtime in possible]
    if any(cases[0].get_closest_marker(name) for name in ("runtimes", "every_runtime")):
        return runtimes
    return [runtime for runtime in runtimes if runtime.name != ON_REQUEST]
