"""An export appears whole or not at all, and destroys nothing unasked."""

import json
import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from capture.spools import Recording, numbered
from formats.scene import SIMULATOR, record_scene, record_two_hosts

import rocproxy
from rocproxy.formats import EXPORTERS

ROCPROXY = Path(sys.executable).with_name("rocproxy")


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    return record_scene(tmp_path_factory.mktemp("scene"), simulator=SIMULATOR)


def content(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("to", EXPORTERS)
def test_an_output_is_replaced_only_by_force_and_only_by_a_whole_one(trace, tmp_path, to):
    shares = []
    rocproxy.export(trace, to, tmp_path / "out", on_progress=shares.append)
    assert shares == sorted(shares)
    assert shares[-1] == 1
    before = content(tmp_path)
    with pytest.raises(rocproxy.ExportError, match=r"out already exists\. Pass --force"):
        rocproxy.export(trace, to, tmp_path / "out")

    def interrupt(share):
        if share > 0.5:
            raise KeyboardInterrupt

    for name in ("out", "new"):
        with pytest.raises(KeyboardInterrupt):
            rocproxy.export(trace, to, tmp_path / name, force=True, on_progress=interrupt)
    assert content(tmp_path) == before


def test_force_takes_away_an_earlier_export_and_nothing_else(trace, tmp_path):
    out = rocproxy.export(record_two_hosts(tmp_path), "rocprofv3-csv", tmp_path / "out").path
    (out / "mine.csv").write_text("mine")
    done = rocproxy.export(trace, "rocprofv3-csv", out, force=True)
    assert {path.name for path in out.iterdir()} == {*done.files, "mine.csv"}


def test_force_spares_traces_folders_and_devices(trace, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for to, path, message in [
        ("csv", trace.path, "belongs to a trace"),
        ("csv", trace.path / "packets" / "out", "belongs to a trace"),
        ("perfetto", trace.path / "manifest.json", "belongs to a trace"),
        ("perfetto", tmp_path, "is not a file"),
        ("perfetto", tmp_path / "pipe", "is not a file"),
        ("csv", tmp_path / "pipe", "is not a folder"),
        ("csv", tmp_path / "pipe" / "out", "Cannot write"),
        ("xml", tmp_path / "out", "There is no format 'xml'"),
    ]:
        with pytest.raises(rocproxy.ExportError, match=message):
            rocproxy.export(trace, to, path, force=True)


@pytest.mark.parametrize("to", EXPORTERS)
def test_empty_and_incomplete_traces_export_and_say_so(tmp_path, to):
    recording = Recording(tmp_path)
    empty = rocproxy.export(recording.path, to, tmp_path / "empty")
    assert empty.notes[0].startswith("Incomplete:")
    assert "packets" not in empty.written

    process = recording.process()
    process.queue()
    process.submit(numbered(2))
    process.lose(3, 28)
    process.exit()
    trace = recording.finish()
    done = rocproxy.export(trace, to, tmp_path / "out")
    assert not done.complete
    told = done.path / EXPORTERS[to].report if done.path.is_dir() else done.path
    assert f"Incomplete: {trace.problems[0].message}".encode() in told.read_bytes()


def test_the_command_says_what_it_wrote_and_left_out(trace, run_cli, tmp_path):
    done = run_cli("export", trace.path, "--to", "rocprofv3-json", "-o", "out.json")
    wrote, left_out, simulated, _ = done.stdout.splitlines()
    assert wrote.endswith("): 6 dispatches, 1 copy, 3 ranges, 1 process.")
    assert left_out.startswith("Left out: 3 rocSHMEM commands, 2 barriers or other packets, 1 ran")
    assert simulated.startswith("Simulated GPU:")

    done = run_cli("export", trace.path, "--to", "perfetto", "-o", "out.json", "--force", "--json")
    told = json.loads(done.stdout)
    assert (told["simulated"], told["written"]["packets"]) == (True, 8)
    assert told["bytes"] == (tmp_path / "out.json").stat().st_size


def test_the_command_exports_some_ranks_or_times_and_says_that_it_did(run_cli, tmp_path):
    options = "--to", "csv", "-o", "out", "--ranks", "1", "--window", "1000000001ns:", "--json"
    told = json.loads(run_cli("export", record_two_hosts(tmp_path).path, *options).stdout)
    packets = pd.read_csv(tmp_path / "out" / "packets.csv")
    assert packets[["rank", "index", "elapsed"]].to_numpy().tolist() == [[1, 1, 1_000_000_001]]
    assert not told["complete"]


def test_a_failed_write_leaves_nothing(trace, tmp_path):
    done = subprocess.run(
        [ROCPROXY, "export", trace.path, "--to", "csv", "-o", "out"],
        cwd=tmp_path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (1, "rocproxy: Cannot write out: File too large.\n")
    assert content(tmp_path) == {}


def test_a_terminated_command_leaves_nothing(trace, tmp_path):
    program = f"""
import os
from rocproxy.cli import main; from rocproxy.cli.views import progress
progress.Progress.update = lambda *_: os.kill(os.getpid(), {signal.SIGTERM:d})
main.main()
"""
    command = [sys.executable, "-c", program, "export", trace.path, "--to", "csv", "-o", "out"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr.strip()) == (143, "rocproxy: Interrupted.")
    assert content(tmp_path) == {}


def test_a_window_outside_the_run_is_refused_as_the_report_refuses_it(trace, tmp_path):
    exported, reported = (
        subprocess.run(
            [ROCPROXY, *command, trace.path, "-o", tmp_path / "out", "--window", "27:28"],
            capture_output=True,
            text=True,
        )
        for command in (["export", "--to", "csv"], ["report"])
    )
    assert (exported.returncode, exported.stderr) == (1, reported.stderr)
    assert "The window from 27 s to 28 s is outside the run, which goes from" in exported.stderr
    assert not any(tmp_path.iterdir())
