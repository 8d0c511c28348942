"""Commands take another tool's file in place of a trace."""

import gzip
import json
import tempfile

import pytest
from click.testing import CliRunner
from rocproxy.cli.main import main
from support.hip_log import FAULT, Log


@pytest.fixture
def call(tmp_path, monkeypatch):
    """Run a command beside two logs, and check that it leaves no trace behind and names none."""
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.chdir(tmp_path)
    log = Log().launch("a()", 0)
    (tmp_path / "old.log").write_text(log.text)
    (tmp_path / "new.log.gz").write_bytes(gzip.compress(log.launch("b()", 1).text.encode()))
    (tmp_path / "crash.log").write_text(log.text + FAULT)

    def run(command, status=0):
        result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
        assert result.exit_code == status, result.output
        assert not list(scratch.iterdir())
        assert str(scratch) not in result.output
        return result

    return run


def test_summary_diff_report_and_status_take_a_file(call, tmp_path):
    summary = json.loads(call("summary new.log.gz --json").stdout)
    assert summary["path"] == str(tmp_path / "new.log.gz")
    assert "b()" in call("diff old.log new.log.gz", status=1).stdout
    assert "2 packets" in call("report new.log.gz -o page.html").stdout
    assert "Suspects: packets 0, 1" in call("status crash.log").stdout
    assert "does not tell how far" in call("status old.log", status=1).output


def test_the_gate_takes_a_file_but_not_that_of_a_crash(call):
    call("baseline app.toml --trace old.log")
    call("check app.toml --trace old.log")
    assert "--trace new.log.gz" in call("check app.toml --trace new.log.gz", status=1).stdout
    assert "Memory access fault" in call("check app.toml --trace crash.log", status=3).output


def test_a_file_that_cannot_be_imported_is_no_verdict_and_no_input_is_overwritten(call, tmp_path):
    (tmp_path / "notes.txt").write_text("Nothing here.\n")
    assert "notes.txt is neither" in call("diff old.log notes.txt", status=2).output
    assert "is the input" in call("report old.log -o old.log", status=2).output
