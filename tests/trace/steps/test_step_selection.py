"""--range and --steps mean the same while recording, loading, comparing and gating."""

import json

import pytest
from click.testing import CliRunner
from rocproxy.cli.main import main

import rocproxy
from rocproxy import gate
from rocproxy.analysis.diff import compare


@pytest.fixture(scope="module")
def record(build, tmp_path_factory):
    def record(scene="plain", **options):
        output, sim = tmp_path_factory.mktemp("steps") / "trace", rocproxy.Simulator(eager=True)
        return rocproxy.run([build("numbered_steps"), scene], output=output, sim=sim, **options)

    return record


@pytest.fixture(scope="module")
def full(record):
    return record()


@pytest.fixture(scope="module")
def paused(record):
    return record("pause")


@pytest.fixture(scope="module")
def limited(record):
    return record(range="step", steps="4:7")


def launches(trace):
    own = trace.packets[trace.packets["origin"] == "user"]
    return [(kernel[:-2], grid) for kernel, grid in zip(own["kernel"], own["grid_x"], strict=True)]


def of_steps(*numbers):
    return [(kernel, n + 1) for n in numbers for kernel in ("forward", "backward")]


def whole_steps(trace):
    return trace.steps_of("step").only_whole().numbers()


def command(*arguments):
    return CliRunner().invoke(main, [*map(str, arguments)])


def test_loading_and_recording_keep_the_same_rows_of_every_table(full, limited):
    loaded = rocproxy.load(full.path, range="step", steps=(4, 7))
    assert launches(loaded) == launches(limited) == of_steps(4, 5, 6)
    for table, columns in {
        "packets": ["index", "kind", "range"],
        "copies": ["index", "bytes"],
        "calls": ["call", "api"],
        "ranges": ["path", "number"],
    }.items():
        ours, theirs = (getattr(one, table)[columns].astype(str) for one in (loaded, limited))
        assert ours.to_numpy().tolist() == theirs.to_numpy().tolist() != []
        assert loaded.count(table) == len(ours)
    assert [problem.cause for problem in loaded.problems] == ["outside_steps"]
    left_out = limited.problems[0]
    assert left_out.count == full.count("packets") - limited.count("packets")
    assert 'outside steps 4:7 of "step"' in left_out.message


def test_steps_keep_their_numbers_whatever_was_left_out(record, full, limited, paused):
    last = record(keep_last=14)
    assert whole_steps(last) == [10, 11]
    for trace, step in ((limited, 5), (paused, 5), (last, 11)):
        assert launches(trace.select("step", step)) == of_steps(step)
    assert launches(limited.select(steps="6:")) == of_steps(6)
    assert whole_steps(paused) == [3, 4, 5, 6, 7]


def test_a_path_counts_only_its_own_occurrences(record, full, paused):
    for trace in (full, paused, record(range="odd/step", steps="2:4")):
        assert launches(trace.select("odd/step", range(2, 4))) == of_steps(5, 7)


def test_threads_with_steps_side_by_side_keep_to_their_own(record):
    both = record("side")
    assert launches(both.select("step", 0)) == [("forward", 1)]
    assert launches(both.select("step", 1)) == of_steps(1)
    assert both.select("step", 1).ranges["number"].tolist() == [1]
    assert launches(record("side", range="step", steps=1)) == of_steps(1)


@pytest.mark.parametrize(
    ("name", "steps"),
    [("step", "12:"), ("stop", None), (None, "3"), *(("step", bad) for bad in ("5:5", "-2:", 1.5))],
)
def test_a_bad_or_empty_selection_names_the_ranges_and_their_steps(full, name, steps):
    with pytest.raises(rocproxy.TraceError, match=r'"step" \(12 steps\), "even" \(6 steps\)'):
        rocproxy.load(full.path, range=name, steps=steps)


def test_steps_that_were_not_recorded_are_told_from_those_that_never_ran(record, limited):
    with pytest.raises(rocproxy.TraceError, match=r'has steps 4:7 of "step".*\(12 steps\)'):
        limited.select("step", "0:4")
    nothing = record(range="step", steps="20:30")
    assert (nothing.count("packets"), nothing.problems[0].cause) == (0, "no_steps")
    assert '"step" (12 steps)' in nothing.problems[0].message
    with pytest.raises(rocproxy.RocproxyError, match="--steps needs --range"):
        record(steps="1:2")


def test_diff_compares_the_steps_that_both_traces_have_whole(record, full, limited, paused):
    assert compare(full, paused).verdict == "different"
    for other, steps in ((paused, "3:8"), (limited, "4:7")):
        diff = compare(full.select("step"), other.select("step"))
        assert (diff.verdict, diff.a.trace.selection.which()) == ("same", f"steps {steps}")
    assert compare(limited, paused).verdict == "same"
    later = compare(limited, record(range="step", steps="9:"))
    assert later.verdict == "different"  # The grids tell the steps apart.
    assert "steps 4:7 in A and steps 9:12 in B" in later.notes[0]
    with pytest.raises(rocproxy.TraceError, match="recorded whole"):
        compare(full.select("step", 8), paused.select("step", 8))


def test_the_gate_judges_whole_steps_and_remembers_its_choice(full, limited, paused, tmp_path):
    file = tmp_path / "app.toml"
    assert gate.update(file, [paused], range="step").occurrences == 5
    assert "_Z8backwardv = 1" in file.read_text()
    verdict = gate.check(file, paused)
    assert verdict.status == "holds"
    assert "Not counted: 3 steps recorded only in part." in verdict.notes
    assert [gate.check(file, one).occurrences for one in (full, limited)] == [12, 3]
    assert gate.check(file, paused, steps="8:10").status == "cannot_judge"
    assert gate.check(file, rocproxy.load(full.path, window=(0, 1))).status == "cannot_judge"
    with pytest.raises(rocproxy.CannotJudgeError, match="--range"):
        gate.update(tmp_path / "whole.toml", [paused])

    assert command("baseline", file, "--steps", "6:10", "--trace", full.path).exit_code == 0
    assert gate.check(file, full).occurrences == 4
    checked = command("check", file, "--steps", "1:", "--trace", full.path, "--json")
    assert (checked.exit_code, json.loads(checked.stdout)["occurrences"]) == (0, 11)


def test_every_command_takes_the_selection(full, limited, tmp_path):
    chosen, packets = ["--range", "step", "--steps", "4:7"], limited.count("packets")

    def answer(*arguments):
        return json.loads(command(*arguments, *chosen, "--json").stdout)

    assert answer("summary", full.path)["packets"] == packets
    assert len(answer("packets", full.path)) == packets
    assert answer("report", full.path, "-o", tmp_path / "page.html")["packets"] == packets
    assert answer("diff", full.path, limited.path)["verdict"] == "same"
    for to in ("csv", "perfetto"):
        written = answer("export", full.path, "--to", to, "-o", tmp_path / to)["written"]
        assert written["packets"] == packets
