"""`check --junit` and `--markdown` write every verdict, and refuse a bad path before the run."""

import shutil
from xml.etree import ElementTree

import pytest
from support import launch
from support.programs import ROOT

REPORTS = ("--junit", "report.xml", "--markdown", "report.md")


@pytest.fixture(scope="module")
def recorded(build, tmp_path_factory):
    """The HIP example, and a baseline of it."""
    app, file = build(ROOT / "examples" / "round_trip.hip"), tmp_path_factory.mktemp("b") / "b.toml"
    launch.run_cli("baseline", file, "--sim", "--", app, check=True)
    return app, file


@pytest.mark.parametrize(
    ("script", "status", "tag", "title"),
    [
        ("$0", 0, "system-out", "Holds"),
        ("$0; $0", 1, "failure", "Changed"),
        ("$0; exit 1", 3, "error", "Cannot judge"),
    ],
)
def test_each_verdict_is_written(run_cli, recorded, tmp_path, script, status, tag, title):
    app, file = recorded
    command = ("sh", "-c", f"exec >/dev/null; {script}", app)
    done = run_cli("check", file, "--sim", *REPORTS, "--", *command, env={"TMPDIR": str(tmp_path)})
    assert done.returncode == status
    written = ElementTree.parse(tmp_path / "report.xml").findtext(f".//testcase/{tag}")
    assert written.split() == done.stdout.split()
    assert (tmp_path / "report.md").read_text().startswith(f"### {title}: `{file}`\n")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--junit", "absent/report.xml"), "No such file or directory"),
        (("--markdown", "."), "is a directory"),
        (("--junit", "./app.toml"), "uses that file"),
        (("--junit", "report", "--markdown", "report"), "uses that file"),
    ],
)
def test_a_bad_path_is_refused_before_the_program_runs(run_cli, recorded, tmp_path, options, cause):
    shutil.copy(recorded[1], tmp_path / "app.toml")
    done = run_cli("check", "app.toml", *options, "--", "touch", "ran")
    assert (done.returncode, cause in done.stderr) == (2, True)
    assert [path.name for path in tmp_path.iterdir()] == ["app.toml"]
    assert (tmp_path / "app.toml").read_text() == recorded[1].read_text()
