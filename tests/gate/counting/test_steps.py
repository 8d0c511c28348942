"""The gate on a real HIP program, through the library and the commands."""

import json
import shlex
from pathlib import Path

import pytest

import rocproxy
from rocproxy import gate

LINES = {"launch": 22, "sync": 23, "copy": 24}
pytestmark = pytest.mark.mode("plain")


@pytest.fixture(scope="session")
def app(build):
    return build("gate_steps", "-g")


@pytest.fixture
def steps(run_traced, app):
    return lambda *args, **options: run_traced(app, *args, eager=True, **options).trace


def test_range_ignores_start_up_and_length_but_sees_each_addition(steps, tmp_path):
    file = tmp_path / "app.toml"
    gate.update(file, [steps(5, stacks=True)], range="step")
    # Long enough for HIP's periodic barriers.
    verdict = gate.check(file, steps(1500, "startup"))
    assert (verdict.status, verdict.occurrences) == ("holds", 1500), verdict.text()
    for change, key, call in [
        ("launch", "kernels._Z5scalePf", "hipLaunchKernel"),
        ("copy", "copies.device_to_host", "hipMemcpy"),
        ("sync", "calls.hipDeviceSynchronize", "hipDeviceSynchronize"),
    ]:
        first = gate.check(file, steps(8, change, stacks=True)).changes[0]
        assert (first.key, first.difference, first.range) == (key, 1, "step")
        assert (first.after, first.places[0].api) == ("scale(float*)", call)
        (place,) = first.places
        assert place.site.startswith(f"gate_steps.hip:{LINES[change]} in step(")


@pytest.mark.runtimes("5.2")
def test_either_kind_of_range_holds_a_workers_launches(steps, tmp_path):
    pushed, started = tmp_path / "pushed.toml", tmp_path / "started.toml"
    plain, worker = steps(3), steps(3, "worker")
    gate.update(pushed, [plain], range="step")
    gate.update(started, [plain], range="all threads")
    assert gate.check(started, worker).status == gate.check(pushed, worker).status == "holds"
    assert gate.check(pushed, steps(0)).reasons[0].startswith('The range "step" never ran.')


@pytest.mark.runtimes("5.2")
def test_warm_up_is_gated_apart_from_the_usual_step(steps, tmp_path):
    file, warm = tmp_path / "app.toml", steps(4, "warmup")
    gate.update(file, [steps(3)], range="step")
    first = gate.check(file, warm).changes[0]
    assert (first.name, first.when) == ("launches of prepare(float*)", "in the first step")
    gate.update(file, [warm])
    assert gate.check(file, steps(9, "warmup")).status == "holds"
    first = gate.check(file, steps(4, "uncached")).changes[0]
    assert (first.key, first.expected, first.found) == ("kernels._Z7preparePf", 0, 1)


def test_rocshmem_commands_are_counted(tmp_path):
    trace = rocproxy.load(Path(__file__).parents[3] / "traces" / "format-1" / "halo")
    file = tmp_path / "halo.toml"
    gate.update(file, [trace])
    file.write_text(file.read_text().replace('"device put_nbi" = 20', '"device put_nbi" = 19'))
    (change,) = gate.check(file, trace).changes
    assert (change.name, change.found, change.rank) == ("rocSHMEM device put_nbi", 20, None)


def test_commands_fail_a_change_and_print_what_accepts_it(run_cli, app, tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()

    def run(*args):
        return run_cli(*args, env={"TMPDIR": str(scratch)})

    made = run("baseline", "app.toml", "--sim", "--range", "step", "--", app, 3)
    assert "No count moved between the 3 runs." in made.stdout
    assert run("check", "app.toml", "--sim", "--", app, 4).returncode == 0
    assert ([*scratch.iterdir()], (tmp_path / "traces").exists()) == ([], False)

    failed = run("check", "app.toml", "--sim", "--json", "--", app, 4, "removal")
    verdict = json.loads(failed.stdout)
    assert (failed.returncode, verdict["changes"][0]["name"]) == (1, "launches of shift(float*)")
    assert run(*shlex.split(verdict["accept"])[1:]).returncode == 0
    assert run("check", "app.toml", "--trace", verdict["trace"]).returncode == 0

    assert run("check", "app.toml", "--sim", "--", app, 4, "fail").returncode == 3
    assert run("check", "app.toml", "--sim", "--", "./missing").returncode == 3
    assert run("check", "missing.toml", "--sim", "--", app, 4).returncode == 2
    assert run("check", "app.toml").returncode == 2
