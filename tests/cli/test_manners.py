"""Every command behaves alike: in its help, on any terminal, and when its reader or user leaves."""

import builtins
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from capture.spools import Recording, dispatch, packets
from click.testing import CliRunner
from rocproxy.cli.main import main
from support.launch import ROCPROXY, run_process

import rocproxy

SOURCE = Path(__file__).parents[1] / "formats/data/layers_kernel_trace.csv"


def invoke(*arguments, env=None):
    return CliRunner().invoke(main, [*map(str, arguments)], env=env, prog_name="rocproxy")


@pytest.fixture
def printing(sample, tmp_path, monkeypatch):
    """A command line for each command that prints a result and runs nothing, with its status."""
    monkeypatch.chdir(tmp_path)
    return {
        ("summary", sample): 0,
        ("packets", sample): 0,
        ("status", sample): 0,
        ("shmem", sample): 0,
        ("recover", sample): 0,
        ("import", SOURCE, "-o", "timed"): 0,
        ("summary", "timed"): 0,
        ("packets", "timed"): 0,
        ("packets", sample, "--raw"): 0,
        ("baseline", "app.toml", "--trace", sample): 0,
        ("check", "app.toml", "--trace", "timed"): 1,
        ("diff", sample, "timed"): 1,
        ("report", sample, "-o", "report.html"): 0,
        ("export", sample, "--to", "csv", "-o", "tables"): 0,
    }


def too_long(output, width):
    """The lines that run over, but for commands to be copied and words that cannot be broken."""
    lines = (line for line in output.splitlines() if len(line) > width and " " in line.strip())
    return [line for line in lines if not any(word in line for word in ("  rocproxy", "Trace: "))]


@pytest.mark.parametrize("width", [40, 60])
def test_results_fit_a_narrow_terminal(printing, width):
    for arguments, status in printing.items():
        done = invoke(*arguments, env={"COLUMNS": str(width), "TERM": "dumb", "FORCE_COLOR": "1"})
        lines = too_long(done.output, width)
        if arguments[0] == "check":  # A change stays on one line, to be searched for.
            lines = [line for line in lines if not line.startswith("  ")]
        assert (done.exit_code, lines) == (status, []), arguments


def test_every_result_comes_as_json_too(printing):
    for arguments, status in printing.items():
        done = invoke(*arguments, "--json")
        assert (done.exit_code, bool(json.loads(done.stdout))) == (status, True), arguments


@pytest.mark.parametrize("name", main.commands)
def test_help_has_examples_and_fits_a_narrow_terminal(name):
    text, examples = invoke("help", name, env={"COLUMNS": "40"}).stdout.split("\nExamples:\n")
    assert f"rocproxy {name}" in examples
    assert too_long(text, 40) == []
    assert "x>" not in text


def test_status_too_says_why_a_trace_is_incomplete(tmp_path):
    recording = Recording(tmp_path)
    process = recording.process()
    process.queue(1)
    process.submit(packets(dispatch(0x1000)), 1)
    process.exit()
    path = recording.finish().path
    for part in (path / "packets").glob("*.parquet"):
        part.unlink()
    assert invoke("status", path).stderr.startswith("Incomplete:")


def test_forced_colour_changes_nothing_but_the_colour(sample):
    forced = {"FORCE_COLOR": "1", "TERM": "xterm"}
    plain = invoke("summary", sample).stdout
    assert invoke("summary", sample, env=forced | {"NO_COLOR": "1"}).stdout == plain
    assert invoke("summary", sample, env=forced).stdout.count("\n") == plain.count("\n")


def test_a_name_that_the_terminal_cannot_encode_is_spelled_out(run_cli, sample):
    done = run_cli("report", sample, "-o", "λ.html", env={"PYTHONIOENCODING": "latin-1"})
    assert (done.returncode, done.stdout.split(":")[0]) == (0, r"Wrote \u03bb.html")


def test_a_closed_pipe_is_quiet_and_changes_no_verdict(sample, tmp_path):
    baseline, report = tmp_path / "app.toml", tmp_path / "report.md"
    invoke("baseline", baseline, "--trace", sample)
    reader, writer = os.pipe()
    os.close(reader)
    for status, *arguments in (
        (141, "summary", sample),
        (0, "diff", sample, sample, "--json"),
        (0, "check", baseline, "--trace", sample, "--markdown", report),
    ):
        done = subprocess.run([ROCPROXY, *arguments], stdout=writer, stderr=subprocess.PIPE)
        assert (done.returncode, done.stderr) == (status, b"")
    os.close(writer)
    assert report.read_text()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_is_never_taken_for_a_difference(monkeypatch, number):
    monkeypatch.setattr(rocproxy, "load", lambda *_, **__: signal.raise_signal(number))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    done = invoke("diff", "a", "b")
    signal.signal(signal.SIGINT, before)
    assert (done.exit_code, done.stderr) == (128 + number, "rocproxy: Interrupted.\n")
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("baseline --sim -- python train.py", 2, "Name the baseline FILE before --"),
        ("check --sim -- ./app", 2, "Name the baseline FILE before --"),
        ("check app.toml ./app -n 3", 2, "put -- before the program."),
        ("check app.toml --sim-gpus 2 -- ./app", 2, "Add --sim to use it."),
        ("doctor --sim-gpus 2", 2, "Add --sim to use it."),
        ("summary .", 1, "it holds traces. Name one, such as the newest, trace."),
        ("summary trace/packets", 1, "it is inside one. Name trace."),
        ("status trace/manifest.json", 1, "it is inside one. Name trace."),
        ("packets /dev/null", 1, "is a pipe or a device. Save what it gives in a file"),
    ],
)
def test_a_common_slip_gets_its_own_advice(sample, monkeypatch, arguments, status, message):
    monkeypatch.chdir(sample.parent)
    done = invoke(*arguments.split())
    assert (done.exit_code, done.stdout) == (status, "")
    assert message in done.stderr


def test_an_interrupted_check_ends_its_program_and_leaves_no_trace(run_cli, sample, tmp_path):
    invoke("baseline", tmp_path / "app.toml", "--trace", sample)
    (tmp_path / "tmp").mkdir()
    program = ["sh", "-c", "sleep 0.5; kill $PPID; exec sleep 600"]
    done = run_cli("check", "app.toml", "--", *program, env={"TMPDIR": str(tmp_path / "tmp")})
    assert (done.returncode, [*(tmp_path / "tmp").iterdir()]) == (143, [])


def test_sim_after_the_program_is_pointed_out(run_cli):
    program = "import ctypes; ctypes.CDLL('libhsa-runtime64.so.1')"
    done = run_cli("trace", sys.executable, "-c", program, "--sim", check=True)
    assert "--sim went to the program." in done.stderr


def test_a_gate_whose_program_fails_without_a_gpu_suggests_the_simulator(run_cli, tmp_path):
    done = run_cli("baseline", "app.toml", "--", "false", env={"TMPDIR": str(tmp_path)})
    assert (done.returncode, "add --sim." in done.stderr) == (3, True)


def test_bash_completes_commands_flags_choices_and_folders():
    script = """
    eval "$(rocproxy completion bash)"
    compopt() { COMPREPLY=("<$2>"); }
    for line; do
      COMP_WORDS=($line) COMP_CWORD=$((${#COMP_WORDS[@]} - 1)) COMPREPLY=()
      _rocproxy_completion rocproxy
      echo "${COMPREPLY[*]}"
    done
    """
    expected = {
        "rocproxy re": "recover report resume",
        "rocproxy trace --ti": "--timing",
        "rocproxy export --to rocprofv3": "rocprofv3-csv rocprofv3-json",
        "rocproxy sim --sim-arch gfx95": "gfx950",
        "rocproxy summary tra": "<dirnames>",
        "rocproxy check app.toml -- ./a": "<default>",
    }
    env = os.environ | {"PATH": f"{Path(ROCPROXY).parent}:{os.defpath}"}
    assert run_process(["bash", "-c", script, "bash", *expected], env=env).stdout.splitlines() == [
        *expected.values()
    ]


def test_a_star_import_leaves_the_builtins_alone():
    assert set(rocproxy.__all__) & set(dir(builtins)) == set()
    assert "range" in dir(rocproxy)
