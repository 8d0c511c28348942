"""The gate says where a silent program stands, and judges it as it would otherwise."""

import json
import os
import subprocess
import sys

from support.launch import ROCPROXY
from support.programs import command_for
from support.runtimes import SYSTEM


def answer_the_remark(command, folder):
    """Let the program go on once its silence is remarked on. Return the status and stdout."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, cwd=folder, env=SYSTEM.environment(), text=True, **pipes) as run:
        assert any("The GPU is idle" in line for line in run.stderr)
        stdout, _ = run.communicate("\n")
    return run.returncode, stdout


def test_check_speaks_on_stderr_and_keeps_its_verdict(run_cli, tmp_path):
    arguments = ["app.toml", "--sim", "--", *map(str, command_for("stalls", "silent"))]
    run_cli("baseline", *arguments, check=True)
    prompt = json.loads(run_cli("check", "--json", *arguments, check=True).stdout)
    status, stdout = answer_the_remark([ROCPROXY, "check", "--json", *arguments], tmp_path)
    assert (status, json.loads(stdout)) == (0, prompt)


def test_the_fixtures_speak_past_pytests_capture(tmp_path):
    command = [*map(str, command_for("stalls", "silent"))]
    (tmp_path / "test_app.py").write_text(
        "import os\n"
        "def test_app(rocproxy_trace):\n"
        f"    rocproxy_trace({command!r}, hang_after=0.2, stdin=os.open('go', os.O_RDWR))\n"
    )
    os.mkfifo(tmp_path / "go")
    pytest = [sys.executable, "-m", "pytest", "--rocproxy-sim"]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        pytest, cwd=tmp_path, env=SYSTEM.environment(), text=True, **pipes
    ) as run:
        assert any("test_app.py::test_app: The GPU is idle" in line for line in run.stderr)
        (tmp_path / "go").write_text("\n")
        run.communicate()
    assert run.returncode == 0
