"""The gate and `diff` hold the work of kernels, but not how long they waited."""

import json
import random

import pytest
from support.counted import counted_kernels, line_of

from rocproxy import gate
from rocproxy.analysis.diff.comparison import compare
from rocproxy.gate.learning import _spanning

pytestmark = [pytest.mark.mode("plain"), pytest.mark.runtimes("5.2")]


@pytest.fixture(scope="module")
def traced(run_traced):
    traces = {}

    def trace(*args, compute=True):
        if (args, compute) not in traces:
            run = run_traced(counted_kernels(), *args, compute=compute, eager=True, stacks=True)
            traces[args, compute] = run.trace
        return traces[args, compute]

    return trace


@pytest.fixture
def file(traced, tmp_path):
    gate.update(tmp_path / "app.toml", [traced("steps", 4, 2, 5)], range="step")
    return tmp_path / "app.toml"


def test_more_work_fails_with_its_kernel_figure_and_site(file, traced):
    assert "rocclr" not in file.read_text().partition(".work]")[2].partition("\n[")[0]
    assert gate.check(file, traced("steps", 6, 2, 5)).status == "holds"
    verdict = gate.check(file, traced("steps", 4, 3, 5))
    assert (verdict.status, verdict.work) == ("changed", "more")
    instructions, read = verdict.changes
    assert (instructions.key, read.key) == ("instructions.add_rows", "bytes_read.add_rows")
    assert [place.site.split()[0] for place in read.places] == [line_of("the first site")]
    assert "+1,024 bytes read by add_rows a step, at counted_kernels.hip" in verdict.text()


def test_less_work_is_an_improvement(file, traced):
    verdict = gate.check(file, traced("steps", 4, 2, 4))
    assert verdict.work == "less"
    assert verdict.changes[0].site.startswith(line_of("the second site"))


@pytest.mark.parametrize(
    ("old", "new", "failing"),
    [
        ("[tolerance]", '[tolerance]\n"instructions.*" = "20%"', ["bytes_read"]),
        ("[ceiling]", '[ceiling]\n"bytes_read.add_rows" = 8192', ["instructions"]),
        (
            "[ceiling]",
            '[ceiling]\n"bytes_written.*" = 9',
            ["instructions", "bytes_read", "bytes_written"],
        ),
        ("ignore = []", 'ignore = ["instructions.*"]', ["bytes_read"]),
        ("ignore = []", 'ignore = ["kernels.add_*"]', []),
    ],
)
def test_the_settings_apply_to_work(file, traced, old, new, failing):
    file.write_text(file.read_text().replace(old, new))
    verdict = gate.check(file, traced("steps", 4, 3, 5))
    assert verdict.status != "cannot_judge"
    assert [change.key.partition(".")[0] for change in verdict.changes] == failing


def test_a_run_without_counters_cannot_be_judged(file, traced):
    verdict = gate.check(file, traced("steps", 4, 2, 5, compute=False))
    assert verdict.status == "cannot_judge"
    assert "record with --sim --sim-compute" in verdict.text()


def test_check_lets_kernels_compute_as_the_baseline_did(file, run_cli):
    done = run_cli("check", file, "--sim", "--json", "--", counted_kernels(), "steps", 4, 3, 5)
    verdict = json.loads(done.stdout)
    assert verdict["changes"][0]["key"] == "instructions.add_rows"
    assert "--sim-compute" in verdict["accept"]


@pytest.mark.parametrize("scene", ["spin", "beat"])
def test_spinning_is_no_change_either_way(traced, tmp_path, scene):
    at_once, late = traced(scene, 0), traced(scene, 300)
    assert at_once.counters["waits"].sum() == 0 < late.counters["waits"].sum() < 200
    for recorded, checked in ((at_once, late), (late, at_once)):
        gate.update(tmp_path / "spin.toml", [recorded])
        assert gate.check(tmp_path / "spin.toml", checked).status == "holds"
    assert compare(at_once, late).verdict == "same"


def test_diff_compares_work_only_if_both_sides_have_it(traced):
    [group] = compare(traced("steps", 4, 2, 5), traced("steps", 4, 3, 5)).groups
    assert [(one.what, one.name) for one in group.counts] == [
        ("instructions", "add_rows"),
        ("bytes_read", "add_rows"),
    ]
    diff = compare(traced("steps", 4, 2, 5), traced("steps", 4, 2, 5, compute=False))
    assert diff.verdict == "same"
    assert "B lacks --sim-compute, so the work of kernels is not compared." in diff.notes


def test_work_that_follows_random_data_seldom_leaves_its_range():
    draw, alarms = random.Random(1), 0
    for _ in range(2000):
        *recorded, checked = (round(draw.gauss(10**6, 3000)) for _ in range(4))
        low, high = _spanning("instructions.k", recorded, len(recorded))
        alarms += not low <= checked <= high
        assert high < 1.12 * 10**6
    assert alarms <= 4
