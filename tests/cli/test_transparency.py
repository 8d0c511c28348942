"""Under `trace` and `sim`, a program starts and ends as it does on its own."""

import os
import resource
import shutil
import signal
import subprocess
import sys

import pytest
from support.launch import ROCPROXY

import rocproxy

TRACE = [ROCPROXY, "trace", "--quiet", "--"]
SIM = [ROCPROXY, "sim", "--"]
both_commands = pytest.mark.parametrize("prefix", [TRACE, SIM], ids=["trace", "sim"])


pytestmark = pytest.mark.usefixtures("in_empty_folder")


def output_of(command, **options):
    return subprocess.check_output(command, timeout=60, **options)


def variables_of(prefix, env):
    lines = output_of([*prefix, shutil.which("env")], env=env, text=True).splitlines()
    return dict(line.split("=", 1) for line in lines)


@both_commands
def test_arguments_arrive_byte_for_byte(prefix):
    arguments = [b"", b"two words", b"--", b"--help", b"-o", b"\xff\xfe", b"$HOME *", b"a\nb"]
    printed = output_of([*prefix, "printf", "%s\\0", *arguments])
    assert printed.split(b"\0")[:-1] == arguments


def test_options_after_the_program_are_the_programs():
    assert output_of([ROCPROXY, "trace", "-q", "echo", "--sim", "--", "x"]) == b"--sim -- x\n"


@both_commands
@pytest.mark.parametrize("locale", [{}, {"LC_CTYPE": "C"}, {"LANG": "C.UTF-8"}])
def test_only_rocproxys_own_variables_are_added(prefix, locale):
    env = {"EMPTY": "", "EQUALS": "a=b", **locale}
    ours = ("ROCPROXY_", "LD_PRELOAD", "HSA_TOOLS_", "DEBUG_CLR_", "ASAN_OPTIONS")
    seen = variables_of(prefix, env)
    assert {name: seen[name] for name in seen if not name.startswith(ours)} == env


def test_the_users_own_libraries_stay():
    seen = variables_of(TRACE, {"LD_PRELOAD": "libm.so.6", "HSA_TOOLS_LIB": '"my tool.so"'})
    shim = rocproxy.native.library("shim")
    assert seen["LD_PRELOAD"] == f"libm.so.6:{shim}"
    order = shim.parent / "order" / shim.name
    assert seen["HSA_TOOLS_LIB"] == f'{order} "my tool.so" {order}'


@both_commands
def test_the_program_has_exactly_the_inherited_descriptors(prefix):
    with open(os.devnull) as extra:  # noqa: PTH123
        command, options = ["ls", "/proc/self/fd"], {"pass_fds": [extra.fileno()]}
        assert output_of([*prefix, *command], **options) == output_of(command, **options)


@both_commands
def test_standard_input_is_the_programs(prefix):
    assert output_of([*prefix, "cat"], input=b"\0\xff data") == b"\0\xff data"


def unusual_signal_state():
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGCHLD):
        signal.signal(number, signal.SIG_IGN)


def ignoring(*numbers):
    return lambda: [signal.signal(number, signal.SIG_IGN) for number in numbers]


@both_commands
@pytest.mark.parametrize(
    "prepare", [None, unusual_signal_state, ignoring(signal.SIGPIPE), ignoring(signal.SIGXFSZ)]
)
def test_signal_mask_and_dispositions_are_as_untraced(prefix, prepare):
    command = ["grep", "^Sig[BI]", "/proc/self/status"]
    untraced = output_of(command, preexec_fn=prepare)
    assert untraced.count(b"\n") == 2
    assert output_of([*prefix, *command], preexec_fn=prepare) == untraced


def test_a_program_under_the_gate_keeps_ignoring_sigpipe():
    command, prepare = ["grep", "^SigIgn", "/proc/self/status"], ignoring(signal.SIGPIPE)
    gate = [ROCPROXY, "baseline", "b.toml", "--sim", "--", *command]
    done = subprocess.run(gate, preexec_fn=prepare, capture_output=True, timeout=60)
    assert done.stdout.startswith(output_of(command, preexec_fn=prepare))


def test_the_command_works_through_a_link_and_keeps_its_name(tmp_path):
    (tmp_path / "link").symlink_to(ROCPROXY)
    script = "cat /proc/$PPID/comm; env | grep -c IGNORED_SIGNALS || true"
    assert output_of([tmp_path / "link", "trace", "-q", "sh", "-c", script]) == b"rocproxy\n0\n"
    assert output_of([tmp_path / "link", "--help"]).startswith(b"Usage: rocproxy ")


@both_commands
def test_a_script_without_an_interpreter_line_runs_as_in_a_shell(prefix, tmp_path):
    (tmp_path / "job").write_text('echo "got $1"\n')
    (tmp_path / "job").chmod(0o755)
    assert output_of([*prefix, "./job", "this"]) == b"got this\n"


@pytest.mark.parametrize(
    ("script", "returncode"),
    [("exit 0", 0), ("exit 42", 42), ("kill -TERM $$", -15), ("kill -KILL $$", -9)],
)
def test_trace_ends_as_the_program_did(script, returncode):
    done = subprocess.run([ROCPROXY, "trace", "-o", "t", "--", "sh", "-c", script], timeout=60)
    assert done.returncode == rocproxy.load("t").returncode == returncode


def test_a_crash_is_passed_on_without_a_core_of_ours():
    def allow_cores():
        _, hard = resource.getrlimit(resource.RLIMIT_CORE)
        resource.setrlimit(resource.RLIMIT_CORE, (hard, hard))

    command = [*TRACE, "sh", "-c", "ulimit -c 0; kill -SEGV $$"]
    with subprocess.Popen(command, preexec_fn=allow_cores) as process:
        ending = os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    assert (ending.si_code, ending.si_status) == (os.CLD_KILLED, signal.SIGSEGV)


def test_the_status_survives_a_stderr_that_nobody_reads():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([ROCPROXY, "trace", "sh", "-c", "exit 7"], stderr=writer, timeout=60)
    os.close(writer)
    assert done.returncode == 7


def test_nothing_slow_is_imported_before_the_program_starts():
    slow = {"numpy", "pandas", "pyarrow", "rich", "logging", "hashlib", "socket", "decimal"}
    slow |= {
        "importlib.resources",
        "rocproxy.analysis",
        "rocproxy.gate",
        "rocproxy.cli.commands.summary",
    }
    spy = (
        "import sys; before = {*sys.modules}; from rocproxy.cli.main import main\n"
        "def report(event, arguments):\n"
        "    if event == 'subprocess.Popen' and arguments[0] == 'true':\n"
        f"        print({slow} & {{*sys.modules}} - before, flush=True)\n"
        "sys.addaudithook(report); main(['trace', '--sim', 'true'])"
    )
    assert output_of([sys.executable, "-c", spy]) == b"set()\n"


def test_a_trace_can_be_recovered_however_soon_rocproxy_is_killed(tmp_path):
    dying = (
        "import os, sys; from rocproxy.cli.main import main\n"
        "sys.addaudithook(lambda event, what:\n"
        "    event == 'subprocess.Popen' and what[0] == 'true' and os._exit(0))\n"
        f"main(['trace', '-o', {str(tmp_path / 'run')!r}, 'true'])"
    )
    output_of([sys.executable, "-c", dying])
    assert [problem.cause for problem in rocproxy.load(tmp_path / "run").problems] == ["unfinished"]
    assert rocproxy.recover(tmp_path / "run").complete


@pytest.mark.parametrize(
    "moment",
    [
        "event == 'subprocess.Popen' and what[0] == 'true'",
        "event == 'shutil.rmtree' and str(what[0]).endswith('/packets')",
        "event == 'os.rename' and str(what[1]).endswith('/manifest.json')",
        "event == 'os.rename' and '/launches/' in str(what[1])",
    ],
)
def test_a_kill_during_force_never_shows_the_old_run(moment, tmp_path):
    output_of([ROCPROXY, "trace", "-q", "-o", "run", "echo", "old"])
    dying = (
        "import os, sys; from rocproxy.cli.main import main\n"
        f"sys.addaudithook(lambda event, what: {moment} and os._exit(0))\n"
        "main(['trace', '-o', 'run', '--force', 'true']); sys.exit(1)"
    )
    output_of([sys.executable, "-c", dying])
    shown = subprocess.run([ROCPROXY, "summary", "run"], capture_output=True, text=True)
    assert "echo" not in shown.stdout and "Complete" not in shown.stdout
    assert "rocproxy recover run" in shown.stderr or "no record of a launch" in shown.stdout
    recovered = rocproxy.recover("run")
    assert ([launch.command for launch in recovered.launches], recovered.complete) == (
        [["true"]],
        True,
    )
