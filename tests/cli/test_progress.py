"""`diff`, `baseline` and `check` show on a terminal that long work is moving."""

import os
import re
import subprocess
import sys
import termios
from contextlib import suppress

import pytest
from support.launch import ROCPROXY, run_process
from support.programs import ROOT

TRACE = ROOT / "traces" / "format-1" / "steps"
LINE = re.compile(r"\r([^\r\n]*)\x1b\[K")
WIPE = "\r\x1b[K"

# Makes each phase, the start of each pass and the end of a recording last for several ticks.
SLOWED = """
import time
from rocproxy import phases
from rocproxy.capture.collector import Collector
from rocproxy.cli.main import main
from rocproxy.cli.views import progress

def slowed(tell):
    return lambda *arguments: (tell(*arguments), time.sleep(0.03))

progress._DELAY_SECONDS, progress._TICK_SECONDS = {delay}, 0.005
phases.begin, phases.advance = slowed(phases.begin), slowed(phases.advance)
Collector.finish = slowed(Collector.finish)
main()
"""


def on_a_terminal(*arguments, delay=0, columns=200, output=subprocess.PIPE):
    """Run a slowed command. Return its standard error, which is a terminal, and its output.

    If `output` is None, the output goes to that terminal too.
    """
    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, columns))
    command = [sys.executable, "-c", SLOWED.format(delay=delay), *map(str, arguments)]
    env, shown = os.environ | {"TERM": "xterm"}, b""
    with subprocess.Popen(command, stdout=output or terminal, stderr=terminal, env=env) as process:
        os.close(terminal)
        with suppress(OSError):  # The terminal has no writer left.
            while data := os.read(screen, 1 << 16):
                shown += data
        os.close(screen)
        return shown.decode(), process.stdout and process.stdout.read().decode()


def phases_in(shown):
    assert shown.endswith(WIPE)
    assert not LINE.sub("", shown)
    return {line.partition(":")[0] for line in LINE.findall(shown)}


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_diff_shows_each_phase_and_leaves_its_output_alone(options):
    shown, output = on_a_terminal("diff", TRACE, TRACE, *options)
    assert {"Reading A", "Reading B", "Counting A", "Counting B", "Aligning"} <= phases_in(shown)
    assert re.search(r"Reading B: 0% of the packets, \d+ s", shown)
    plain = run_process([ROCPROXY, "diff", TRACE, TRACE, *options])
    assert (plain.stdout.split(), plain.stderr) == (output.split(), "")


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_diff_shows_its_writing_only_if_the_output_goes_to_a_file(options, tmp_path):
    arguments = ["diff", TRACE, TRACE.with_name("halo"), "--top", 3, *options]
    with (tmp_path / "output").open("w") as file:
        shown, _ = on_a_terminal(*arguments, output=file)
    assert re.search(r"Writing the differences: \d+% of the packets", shown)
    for output in (None, subprocess.PIPE):
        assert "Writing the differences" not in on_a_terminal(*arguments, output=output)[0]


def test_the_gate_shows_each_phase(tmp_path):
    file = tmp_path / "app.toml"
    shown, output = on_a_terminal("baseline", file, "--trace", TRACE, "--trace", TRACE)
    assert {"Counting run 2 of 2", "Writing the baseline", "Judging"} <= phases_in(shown)
    assert output.startswith("Recorded ")
    shown, output = on_a_terminal("check", file, "--trace", TRACE)
    assert {"Reading the baseline", "Counting", "Judging"} <= phases_in(shown)
    assert output.split() == run_process([ROCPROXY, "check", file, "--trace", TRACE]).stdout.split()


@pytest.mark.parametrize("command", ["baseline", "check"])
def test_lines_are_drawn_only_before_and_after_the_program_runs(tmp_path, command):
    run_process([ROCPROXY, "baseline", file := tmp_path / "app.toml", "--trace", TRACE])
    program = "echo first >&2; sleep 0.2; echo last >&2"
    shown, _ = on_a_terminal(command, file, "--", "sh", "-c", program)
    before, output, after = shown.partition("first\r\nlast\r\n")
    assert output
    assert before == "" or before.endswith(WIPE)
    assert "rocproxy: storing the last packets" in after
    assert "Counting" in after


def test_quick_work_shows_nothing():
    assert on_a_terminal("diff", TRACE, TRACE, delay=600)[0] == ""


def test_the_line_fits_a_narrow_terminal():
    shown, _ = on_a_terminal("diff", TRACE, TRACE, columns=20)
    assert max(map(len, LINE.findall(shown))) == 19
