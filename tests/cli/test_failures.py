"""When a run goes wrong, rocproxy says what happened and what to do."""

import sys

import pytest

import rocproxy


@pytest.mark.parametrize("command", ["trace", "sim"])
@pytest.mark.parametrize(
    ("program", "status", "message"),
    [
        ("no-such-program", 127, "command not found. Check its spelling and PATH."),
        ("./plain -n 3", 127, "no such program. If that includes its arguments, leave out"),
        ("./absent", 127, "no such file. Check the path."),
        ("orphan", 127, "command not found. For the one in this folder, write ./orphan."),
        ("./orphan", 127, "the file exists, but its interpreter does not."),
        ("./plain", 126, "it is not executable. Try chmod +x."),
        ("./binary", 126, "Exec format error."),
        ("./", 126, "it is a folder."),
    ],
)
def test_a_program_that_cannot_start_gets_a_shells_status(
    run_cli, tmp_path, command, program, status, message
):
    for name, content in (("plain", ""), ("orphan", "#!/no/such/shell\n"), ("binary", "\0\1")):
        (tmp_path / name).write_text(content)
        (tmp_path / name).chmod(0o644 if name == "plain" else 0o755)
    done = run_cli(command, "--", program)
    assert done.stderr.startswith(f"rocproxy: Cannot run {program}: {message}")
    assert (done.returncode, done.stdout) == (status, "")
    assert not (tmp_path / "traces").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-o", "notes/trace"], "Choose a folder that you can write to with -o."),
        (["-o", ".", "--force"], "is not a trace, so even --force leaves it alone."),
        (["--spool", "absent"], "Cannot make a spool folder in absent"),
        (["--spool-limit", "lots"], "'lots' is not a size."),
        (["--sim", "--sim-gpus", "9"], "Choose 1 to 8."),
        (["--sim-gpus", "2"], "Add --sim"),
        (["--nonsense"], "No such option"),
    ],
)
def test_our_own_failure_is_125_and_the_program_does_not_start(run_cli, tmp_path, options, message):
    (tmp_path / "notes").write_text("mine")
    done = run_cli("trace", *options, "--", "echo", "started")
    assert (done.returncode, done.stdout) == (125, "")
    assert message in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["notes"]


def test_a_trace_is_replaced_only_with_force(run_cli, tmp_path):
    run_cli("trace", "-o", "t", "false")
    refused = run_cli("trace", "-o", "t", "true")
    assert (refused.returncode, "Pass --force" in refused.stderr) == (125, True)
    assert rocproxy.load(tmp_path / "t").command == ["false"]
    assert run_cli("trace", "-o", "t", "--force", "true").returncode == 0
    assert rocproxy.load(tmp_path / "t").command == ["true"]


def test_the_program_runs_to_its_end_when_the_collector_fails(run_cli):
    script = "until [ -e t/processes/empty.parquet -a -e t/launches/*.json ]; do sleep 0.1; done"
    script += "; mv t gone; touch t; sleep 0.3; echo finished; exit 3"
    done = run_cli("trace", "-o", "t", "--spool", ".", "sh", "-c", script)
    assert (done.returncode, done.stdout) == (125, "finished\n")
    assert "ran to its end (exit status 3), but its trace is unfinished" in done.stderr


def test_a_program_that_never_uses_hsa_is_explained(run_cli):
    done = run_cli("trace", "-o", "t", "true")
    assert (done.returncode, done.stdout) == (0, "")
    assert "No packets: The program never started the ROCm (HSA) runtime." in done.stderr


@pytest.mark.parametrize(
    ("script", "env", "reason"),
    [
        ("", {}, "hsa_init failed or was never called."),
        ("hsa.hsa_init()", {"ROCR_VISIBLE_DEVICES": "7"}, "started, but found no GPU."),
        ("hsa.hsa_init()", {}, "found a GPU, but created no queue."),
    ],
)
def test_an_empty_trace_of_a_program_with_a_runtime_is_explained(run_cli, script, env, reason):
    program = f"import ctypes; hsa = ctypes.CDLL('libhsa-runtime64.so.1'); {script}"
    done = run_cli("trace", "--sim", "--", sys.executable, "-c", program, env=env, check=True)
    assert reason in done.stderr


@pytest.mark.parametrize("command", ["summary", "packets"])
def test_reading_without_a_trace_says_how_to_record_one(run_cli, command):
    done = run_cli(command)
    assert (done.returncode, done.stdout) == (1, "")
    assert "rocproxy trace -- app" in done.stderr
