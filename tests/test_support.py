"""The harness itself: its checks fail when they should."""

import dataclasses
import os
import sys

import numpy as np
import pytest
from support.compare import assert_whole
from support.launch import run_process
from support.programs import ROOT


def flip_one_bit(packets):
    changed = packets.copy()
    changed[-1, 63] ^= 1
    return changed


@pytest.mark.runtimes("5.2")
@pytest.mark.parametrize(
    "damage",
    [flip_one_bit, lambda p: p[:-1], lambda p: np.vstack([p, p[-1:]]), lambda p: p[::-1]],
    ids=["changed", "dropped", "repeated", "reordered"],
)
def test_any_difference_from_the_log_is_caught(run_traced, build, damage):
    run = run_traced(build(ROOT / "examples" / "round_trip.hip"))
    run.assert_whole()
    busiest = max(run.log, key=lambda queue: len(queue.packets))
    damaged = dataclasses.replace(busiest, packets=damage(busiest.packets))
    with pytest.raises(AssertionError):
        assert_whole(run.trace, [damaged if queue is busiest else queue for queue in run.log])


@pytest.mark.parametrize(("ci", "status"), [("", 0), ("true", pytest.ExitCode.USAGE_ERROR)])
def test_a_missing_runtime_is_reported_and_fails_ci(ci, status, tmp_path):
    command = [sys.executable, "-P", "-m", "pytest", "--collect-only", __file__]
    env = os.environ | {"CI": ci, "XDG_CACHE_HOME": str(tmp_path)}
    result = run_process(command, cwd=ROOT, env=env, check=False)
    assert result.returncode == status
    assert "ROCm 6.1, 6.3 not installed" in result.stdout + result.stderr


def test_a_program_is_rebuilt_only_when_its_content_changes(build, tmp_path):
    source, header = tmp_path / "answer.c", tmp_path / "answer.h"
    source.write_text('#include "answer.h"\nint main(void) { return ANSWER; }\n')
    header.write_text("#define ANSWER 3\n")
    first = build(source).stat()
    assert build(source).stat().st_ino == first.st_ino
    header.write_text("#define ANSWER 4\n")
    assert run_process([build(source)], check=False).returncode == 4
