"""Every command works on an imported trace or says why not, and compares only what is known."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner
from rocproxy.cli.main import main

import rocproxy
from rocproxy import gate
from rocproxy.analysis.diff import compare

pytestmark = [pytest.mark.mode("plain"), pytest.mark.runtimes("6.3")]

DATA = Path(__file__).with_name("data")
CAVEAT = "Complete means only that its files were read in full"


def call(*args, status=0):
    """Run a command in this process, and return its output with the lines joined again."""
    result = CliRunner().invoke(main, [*map(str, args)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return " ".join(result.output.split())


@pytest.fixture(scope="module")
def runs(run_traced):
    """Five steps, and the same with one more launch in each."""
    options = {"env": {"AMD_LOG_LEVEL": "5"}, "timing": True}
    return [run_traced("gate_steps", 5, change, **options) for change in ("none", "launch")]


def as_log(run, folder):
    folder.with_suffix(".log").write_text(run.stderr)
    return rocproxy.import_trace(folder.with_suffix(".log"), folder)


def as_rocprofv3(run, folder):
    call("export", run.trace.path, "--to", "rocprofv3-csv", "-o", folder.with_suffix(".csv"))
    return rocproxy.import_trace(folder.with_suffix(".csv"), folder)


@pytest.mark.parametrize("source", ["blur", "layers", "log"])
def test_every_command_says_that_the_trace_is_imported(runs, tmp_path, source):
    path, trace = DATA / f"{source}_kernel_trace.csv", tmp_path / "t"
    if source == "log":
        path = tmp_path / "hip.log"
        path.write_text(runs[0].stderr)
    for command in (
        ("import", path, "-o", trace),
        *(("summary", trace), ("packets", trace), ("shmem", trace), ("diff", trace, trace)),
        *(("summary", trace, "--json"), ("packets", trace, "--json")),
        *(("shmem", trace, "--json"), ("diff", trace, trace, "--json")),
        ("baseline", tmp_path / "b.toml", "--trace", trace),
        ("check", tmp_path / "b.toml", "--trace", trace),
        ("report", trace, "-o", tmp_path / "r.html"),
        *(
            ("export", trace, "--to", name, "-o", tmp_path / name)
            for name in ("perfetto", "csv", "rocprofv3-csv", "rocprofv3-json")
        ),
        ("recover", trace),
    ):
        assert CAVEAT in call(*command), command
    assert "does not tell how far a queue got" in call("status", trace, status=1)
    assert "does not keep a packet's 64 bytes" in call("packets", trace, "--raw", status=1)
    queues = json.loads(call("summary", trace, "--json"))["queues"]
    assert (queues[0]["barriers"] is None) == (source != "log")


@pytest.mark.parametrize("convert", [as_log, as_rocprofv3])
def test_diff_finds_the_added_launches_and_nothing_that_a_source_lacks(runs, tmp_path, convert):
    before, after = convert(runs[0], tmp_path / "a"), convert(runs[1], tmp_path / "b")
    assert (
        compare(runs[0].trace, before).verdict == compare(before, runs[0].trace).verdict == "same"
    )
    for pair in ((before, after), (runs[0].trace, after), (before, runs[1].trace)):
        [group] = compare(*pair).groups
        assert [(one.a, one.b) for one in group.counts if one.what == "kernel"] == [(5, 10)]
    if convert is as_rocprofv3:
        assert "Not compared, as A lacks them: barrier packets, fences" in call(
            "diff", before.path, after.path, status=1
        )


@pytest.mark.parametrize("convert", [as_log, as_rocprofv3])
def test_the_gate_judges_across_recorded_and_imported_traces(runs, tmp_path, convert):
    before, after = convert(runs[0], tmp_path / "a"), convert(runs[1], tmp_path / "b")
    for number, first in enumerate((runs[0].trace, before)):
        file = tmp_path / f"{number}.toml"
        gate.update(file, [first])
        for same, other in ((before, after), (runs[0].trace, runs[1].trace)):
            assert gate.check(file, same).status == "holds"
            change = gate.check(file, other).changes[0]
            assert (change.name, change.expected, change.found) == (
                "launches of scale(float*)",
                5,
                10,
            )
        assert "Not gated, because an imported source lacks them" in gate.check(file, after).text()


def test_the_gate_refuses_what_an_import_cannot_prove(runs, tmp_path):
    file, log = tmp_path / "b.toml", as_log(runs[0], tmp_path / "a")
    gate.update(file, [runs[0].trace], range="step")
    assert 'does not tell what was sent inside "step"' in call(
        "check", file, "--trace", log.path, status=3
    )

    file.unlink()
    gate.update(file, [log])
    other_gpu = rocproxy.import_trace(DATA / "blur_kernel_trace.csv", tmp_path / "m")
    assert "no section for this platform" in call(
        "check", file, "--trace", other_gpu.path, status=3
    )
    gaps = rocproxy.import_trace(DATA / "filtered_kernel_trace.csv", tmp_path / "g")
    assert "Dispatch ids have gaps" in call("check", file, "--trace", gaps.path, status=3)
