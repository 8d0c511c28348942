"""`rocproxy summary`, and the summary that closes `rocproxy trace`."""

import errno
import json

import pytest
from capture.spools import Recording, dispatch, packets
from support.launch import ROCPROXY, run_process
from support.programs import ROOT

import rocproxy

EXPECTED = r"""rocproxy: app 'an argument' exited with status 0.
Sent: 8 packets on 2 queues: 5 dispatch, 1 barrier_and, 1 barrier_value, 1 vendor.
Complete: every packet is in the trace.
Simulated GPU: 1 x gfx90a. Kernels computed nothing, and times mean nothing.
Fills: 1, of unknown size.
Not decoded: vendor format 99 (1). Forwarded unchanged, and kept raw.
Call not seen: 8 packets from a process that made no HIP call, as with OpenCL, OpenMP
or HSA.

  Kind           Packets  Share
  dispatch             5  62.5%
  barrier_and          1  12.5%
  barrier_value        1  12.5%
  vendor               1  12.5%

  Dispatches  Share  Your kernels (4 in all)
           3  60.0%  saxpy(float*)
           1  20.0%  [/b]\x1b[2Jxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx...xxxxxxxxxxxxxxxxxend

  Dispatches  Share  HIP's own kernels
           1  20.0%  __amd_rocclr_fillBuffer

  Queue  GPU  Target  Slots  Packets  Dispatches  Barriers
      1    0  gfx90a     64        5           4         1
      2    0  gfx90a     64        3           1         1

Findings: none.
Not judged: full_queue, launch_bound, idle_time: judging needs the speed of a real
GPU.

Trace:   trace
More:    rocproxy packets trace
Python:  rocproxy.load('trace').packets
"""


@pytest.fixture(scope="module")
def example(build):
    return build(ROOT / "examples" / "round_trip.hip")


def test_the_summary_shows_every_table_and_names_stay_text(run_cli, sample):
    done = run_cli("summary", "trace", cwd=sample.parent, env={"COLUMNS": "85"}, check=True)
    assert (done.stdout, done.stderr) == (EXPECTED, "")


def test_a_narrow_terminal_gets_whole_numbers_and_no_long_lines(run_cli, sample):
    done = run_cli("summary", "trace", cwd=sample.parent, env={"COLUMNS": "40"}, check=True)
    assert max(map(len, done.stdout.splitlines())) == 40
    assert "      1        5           4         1\n" in done.stdout


@pytest.mark.parametrize(("no_color", "green"), [("", True), ("1", False)])
def test_no_color_is_obeyed(run_cli, sample, no_color, green):
    env = {"FORCE_COLOR": "1", "TERM": "xterm", "NO_COLOR": no_color}
    assert ("32mComplete:" in run_cli("summary", sample, env=env, check=True).stdout) == green


def test_json_keeps_names_whole(run_cli, sample):
    summary = json.loads(run_cli("summary", sample, "--json", check=True).stdout)
    assert [(len(row["kernel"]), row["dispatches"]) for row in summary["kernels"]] == [
        (13, 3),
        (20_011, 1),
        (23, 1),
    ]
    facts = ("packets", "user_dispatches", "runtime_dispatches", "complete", "simulated")
    assert [summary[name] for name in facts] == [8, 4, 1, True, True]


def test_rows_that_are_left_out_are_counted(run_cli, sample):
    shown = run_cli("summary", sample, "--top", "1", check=True).stdout
    assert "1  20.0%  ... 1 more\n" in shown
    assert "... 1 more queue, with 3 packets\n" in shown


@pytest.mark.parametrize("command", [["summary"], ["packets"], ["packets", "--json"]])
def test_every_command_says_why_a_trace_is_incomplete(run_cli, tmp_path, command):
    recording = Recording(tmp_path)
    process = recording.process()
    process.queue()
    process.submit(packets(dispatch()))
    process.lose(3, errno.EFBIG)
    process.exit()
    done = run_cli(*command, recording.finish().path, check=True)
    assert "Incomplete: 3 packets reached the GPU without being" in done.stdout + done.stderr
    assert "Complete:" not in done.stdout


def test_a_run_closes_with_what_it_sent_and_how_to_load_it(run_cli, tmp_path, example, runtime):
    done = run_cli("trace", "--sim", "--", example, runtime=runtime, check=True)
    (path,) = (tmp_path / "traces").iterdir()
    assert done.stdout == "65536 words came back intact\n"
    assert f"Sent: {len(rocproxy.load(path).packets)} packets on " in done.stderr
    assert "Complete: every packet is in the trace.\nSimulated GPU: 1 x gfx90a." in done.stderr
    assert "Your kernels (40 in all)\n" in done.stderr
    assert "HIP's own kernels" in done.stderr
    assert done.stderr.endswith(f"rocproxy.load('traces/{path.name}').packets\n")
    assert json.loads(run_cli("summary", "--json").stdout)["path"] == str(path)


def test_a_trace_under_rocproxy_sim_says_that_it_is_simulated(run_cli, example):
    summary = json.loads(run_cli("sim", ROCPROXY, "trace", "--json", example, check=True).stderr)
    assert (summary["simulated"], summary["user_dispatches"]) == (True, 40)


def test_a_quiet_run_that_went_well_prints_nothing(run_cli, example):
    assert run_cli("trace", "--sim", "--quiet", example, check=True).stderr == ""


@pytest.mark.parametrize("command", [[], ["trace"], ["summary"], ["packets"], ["sim"]])
def test_help_has_examples_and_loads_nothing_slow(command):
    done = run_process(["env", "PYTHONPROFILEIMPORTTIME=1", ROCPROXY, *command, "--help"])
    imported = {line.split()[-1] for line in done.stderr.splitlines()}
    assert imported & {"click", "numpy", "pandas", "pyarrow", "rich"} == {"click"}
    assert "Examples:" in done.stdout


def test_a_long_command_keeps_the_name_of_its_program():
    done = run_process([ROCPROXY, "summary", ROOT / "traces" / "format-1" / "llama"])
    assert done.stdout.startswith("rocproxy: .../llama-bench -m .../tiny.gguf -p 32 ")
