"""The self-test passes on a sound machine, and fails for each thing that can go wrong."""

import json
import os
import re
import signal
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import pytest
from support.launch import ROCPROXY
from support.programs import ROOT
from support.runtimes import SYSTEM

from rocproxy.doctor import selftest
from rocproxy.doctor.report import examine
from rocproxy.doctor.trial import run_trial
from rocproxy.runner.environment import with_simulator
from rocproxy.runner.simulator import Simulator

PASSED = (
    "994 packets ran once each and match the trace byte for byte "
    "(wraparound, producers, ordering, full ring, no doorbell)."
)


def problems(findings):
    return [finding.message for finding in findings if finding.status == "problem"]


@pytest.fixture
def faulty(build):
    """faulty(fault) -> an environment in which a tool beneath the shim commits that fault."""
    tool = build("faulty_tool", "-shared", "-fPIC", f"-I{ROOT / 'hooks' / 'shim'}")
    return lambda fault: SYSTEM.environment() | {"HSA_TOOLS_LIB": str(tool), "FAULT": fault}


def test_every_gpu_passes_inside_a_job(runtime, simulator, tmp_path):
    env = runtime.environment() | {"RANK": "1", "WORLD_SIZE": "4"}
    report = examine(env, simulator=replace(simulator, gpus=2), spool=tmp_path)
    assert problems(report.findings) == []
    said = [finding.message for finding in report.findings if finding.check == "self-test"]
    assert said == [f"GPU 0 (simulated): {PASSED}", f"GPU 1 (simulated): {PASSED}"]
    used = next(finding for finding in report.findings if finding.check == "runtime")
    file = (runtime.libraries / "libhsa-runtime64.so.1").resolve()
    assert Path(used.message.partition(" (ROCr 1.")[0]).expanduser().resolve() == file
    assert list(tmp_path.iterdir()) == []


def test_the_command_labels_the_simulator_keeps_secrets_and_leaves_nothing(run_cli, tmp_path):
    env = {"TMPDIR": str(tmp_path), "HOME": str(tmp_path), "HIP_TOKEN": "hush", "KEY": "hush"}
    done = run_cli("doctor", "--sim", env=env | {"HIP_VISIBLE_DEVICES": "0,\x1b[2J"})
    assert (done.returncode, done.stderr) == (0, "")
    assert "\nSimulated GPU: This says nothing about real hardware.\nPassed: 0 prob" in done.stdout
    assert "spool      ~ (" in done.stdout
    assert [text for text in ("hush", "KEY", "\x1b", str(tmp_path)) if text in done.stdout] == []
    assert list(tmp_path.iterdir()) == []


def test_without_a_gpu_the_command_fails_and_does_not_simulate(run_cli):
    done = run_cli("doctor", "--json", env={"ROCR_VISIBLE_DEVICES": "99"})
    report = json.loads(done.stdout)
    assert (done.returncode, report["ok"], report["simulated"]) == (1, False, False)
    assert report["findings"][-1] == {
        "check": "self-test",
        "status": "problem",
        "message": "Not run: no GPU works.",
        "fix": "To test without a GPU, add --sim.",
        "output": [],
    }


def test_a_hidden_gpu_is_blamed_on_the_variable():
    report = examine(SYSTEM.environment() | {"ROCR_VISIBLE_DEVICES": "7"}, simulator=Simulator())
    assert problems(report.findings) == [
        "The runtime finds no GPU.",
        "ROCR_VISIBLE_DEVICES=7 leaves no GPU.",
        "Not run: no GPU works.",
    ]


def test_a_runtime_that_does_not_load_is_a_finding(tmp_path):
    (tmp_path / "libhsa-runtime64.so.1").write_text("cut short")
    env = SYSTEM.environment() | {"LD_LIBRARY_PATH": str(tmp_path), "ROCM_PATH": str(tmp_path)}
    report = examine(env, simulator=Simulator())
    assert "libhsa-runtime64.so.1: file too short" in problems(report.findings)[0]


def test_an_unusable_spool_folder_stops_the_self_test(tmp_path):
    report = examine(SYSTEM.environment(), simulator=Simulator(), spool=tmp_path / "absent")
    assert problems(report.findings)[1:] == ["Not run: see the problems above."]


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ("drop", "ordering: Packet 3 ran 0 times, not once."),
        ("swap", "ordering: Packet 31 did not finish in 3 s."),
        ("rush", "ordering: Packet 8 ran before the gate at 8 was opened."),
        ("crash", "The process died of signal 6 (Aborted) while testing ordering."),
        ("exit at start", "The process exited early while starting the runtime."),
    ],
)
def test_a_fault_beneath_the_shim_is_found(faulty, tmp_path, fault, expected):
    report = examine(faulty(fault), simulator=Simulator(), spool=tmp_path, timeout=18)
    assert not report.ok
    assert expected in "\n".join(problems(report.findings))
    assert (f"faulty tool: {fault}",) in [finding.output for finding in report.findings]
    assert list(tmp_path.iterdir()) == []


def test_a_hang_is_a_finding(faulty):
    report = examine(faulty("hang at start"), simulator=Simulator(), timeout=1)
    assert problems(report.findings)[0].startswith("The process hung, and was ended after 1 s, ")


def test_ending_the_command_ends_its_child_and_removes_its_files(faulty, tmp_path):
    command = [ROCPROXY, "doctor", "--sim", "--spool", tmp_path]
    outputs = "rocproxy-doctor-*/*/output"
    with subprocess.Popen(command, env=faulty("hang at start"), start_new_session=True) as doctor:
        while doctor.poll() is None and not any(map(os.path.getsize, tmp_path.glob(outputs))):
            time.sleep(0.05)
        doctor.terminate()
    assert doctor.returncode == 143
    assert list(tmp_path.iterdir()) == []
    with pytest.raises(ProcessLookupError):
        os.killpg(doctor.pid, signal.SIGKILL)


def test_a_trace_that_departs_from_what_was_sent_is_found(tmp_path):
    trial = run_trial(with_simulator(SYSTEM.environment(), Simulator()), tmp_path, 60, 0)
    changed, longer, swapped, *_ = (scene["sent"] for scene in trial.entries("scene"))
    changed[100] = changed[100][:-1] + "1"
    longer.append(longer[-1])
    swapped[3], swapped[4] = swapped[4], swapped[3]
    found = problems(selftest.judge_scenes(trial, "GPU 0"))
    assert [re.sub("[0-9a-f]{128}", "X", message) for message in found] == [
        "GPU 0, wraparound: Packet 100 was sent as X, but traced as X.",
        "GPU 0, producers: The trace has 512 of the 513 packets that were sent.",
        "GPU 0, ordering: Packet 3 was sent as X, but traced as X.",
    ]
