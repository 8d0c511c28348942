"""The runner of others' suites gives each case its true outcome."""

import signal
import sys
from collections import Counter

import pytest

from suites import __main__ as script
from suites.programs import GoogleTest
from suites.running import Outcome, run_cases
from suites.sampling import Sample

# Speaks as GoogleTest does. What a case does is in its name.
PROGRAM = """#!/bin/sh
for name in $(echo "${2#*=}" | tr : ' '); do
  echo "[ RUN      ] $name"
  case $name in
    *passes) echo "[       OK ] $name (0 ms)" ;;
    *fails) echo "[  FAILED  ] $name, where GetParam() = 1 (0 ms)" ;;
    *skips) echo "[  SKIPPED ] $name (0 ms)" ;;
    *exits) exit 0 ;;
    *spins) while :; do :; done ;;
  esac
done
"""


def test_cases_after_a_crash_or_a_timeout_still_run(tmp_path):
    path = tmp_path / "program"
    path.write_text(PROGRAM)
    path.chmod(0o755)
    expected = {
        "a.passes": Outcome.PASSED,
        "a.exits": Outcome.FAILED,
        "a.fails": Outcome.FAILED,
        "a.spins": Outcome.TIMED_OUT,
        "a.skips": Outcome.SKIPPED,
        "b.passes": Outcome.PASSED,
    }
    results = run_cases(GoogleTest(path), list(expected), limit=0.3)
    assert [(result.case, result.outcome) for result in results] == list(expected.items())


def test_a_sample_is_spread_over_the_groups_and_fixed_by_its_seed():
    groups = {f"large {number}": "large" for number in range(100)} | {"x": "small", "y": "tiny"}
    chosen = Sample(10, seed=1).choose(groups)
    assert len(chosen) == 10
    assert {"x", "y"} < Sample(3, seed=1).choose(groups) < chosen
    assert chosen == Sample(10, seed=1).choose(dict(reversed(groups.items())))
    assert chosen != Sample(10, seed=2).choose(groups)
    assert Sample(None, seed=1).choose(groups) == set(groups)


@pytest.mark.parametrize(
    ("row", "status", "verdict"),
    [
        ({"passed": 1, "failed": 1, "skipped": 1}, 0, "Passed: "),
        ({"passed": 1, "timed out": 2}, 3, "Undecided: 2 of the cases timed out."),
        ({"passed": 1, "timed out": 2, "failed": 1, "unexplained": 1}, 1, "Failed: no cause"),
        ({"skipped": 1}, 1, "Failed: no case passed in rocrtst."),
    ],
)
def test_a_timeout_is_not_a_success(monkeypatch, capsys, tmp_path, row, status, verdict):
    monkeypatch.setattr(sys, "argv", ["test-suites", "rocrtst"])
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(script, "OUTPUT", tmp_path)
    monkeypatch.setattr(script, "run_suite", lambda *_: Counter(row))
    assert script.main() == status
    assert capsys.readouterr().out.splitlines()[-1].startswith(verdict)
