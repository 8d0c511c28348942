"""Runs programs: on the simulated GPU alone, traced on it, and through the command line."""

import os
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import rocproxy
from rocproxy.runner.environment import with_simulator
from support.compare import assert_whole
from support.programs import command_for
from support.runtimes import SYSTEM
from support.simlog import read_log

TIMEOUT = 120
ROCPROXY = Path(sys.executable).with_name("rocproxy")


@dataclass
class Run:
    """A finished program, and what the simulated GPU consumed."""

    returncode: int
    stdout: str
    stderr: str
    log_folder: Path

    @property
    def complaints(self):
        """All of stderr but the runtime's count of the signals that the program left to it."""
        return [line for line in self.stderr.splitlines() if "SharedSignalPool" not in line]

    @cached_property
    def log(self):
        """Every queue in the simulator's log, the runtime's internal ones included."""
        return read_log(self.log_folder)


@dataclass
class TracedRun(Run):
    trace: "rocproxy.Trace"

    def assert_whole(self):
        assert_whole(self.trace, self.log)


class Machine:
    """A runtime on a simulated GPU. Every test launches through one.

    Both ways to run take a name in tests/programs or any executable, and its arguments. `env`
    adds variables, `check` demands exit status 0, and other keywords are Simulator's fields.
    """

    def __init__(self, runtime, simulator, folder):
        self.runtime = runtime
        self.simulator = simulator
        self.folder = folder

    def run(self, program, *args, env=None, cwd=None, check=True, timeout=TIMEOUT, **options):
        """Run a program on the simulator, untraced."""
        _, simulator = self._prepare(options)
        variables = self.runtime.environment() | simulator.environment() | (env or {})
        first = with_simulator({}, simulator)["LD_PRELOAD"]  # a name without a space
        variables["LD_PRELOAD"] = f"{first} {variables.get('LD_PRELOAD', '')}".strip()
        if simulator.eager:
            variables = with_simulator(variables, simulator)
        command = command_for(program, *args, arch=simulator.arch)
        done = run_process(command, env=variables, cwd=cwd, check=check, timeout=timeout)
        return Run(done.returncode, done.stdout, done.stderr, simulator.log)

    def trace(self, program, *args, env=None, cwd=None, check=True, timeout=TIMEOUT, **options):
        """Run a program on the simulator, traced. Other keywords go to rocproxy.run."""
        recording = {
            name: options.pop(name) for name in [*options] if not hasattr(self.simulator, name)
        }
        folder, simulator = self._prepare(options)
        outputs = folder / "stdout", folder / "stderr"
        with outputs[0].open("wb") as stdout, outputs[1].open("wb") as stderr:
            trace = rocproxy.run(
                command_for(program, *args, arch=simulator.arch),
                output=folder / "trace",
                sim=simulator,
                env=self.runtime.environment() | (env or {}),
                cwd=cwd,
                stdout=stdout,
                stderr=stderr,
                timeout=timeout,
                **recording,
            )
        texts = (path.read_text(errors="replace") for path in outputs)
        run = TracedRun(trace.returncode, *texts, simulator.log, trace)
        if check:
            assert_succeeded(run)
        return run

    def _prepare(self, options):
        folder = Path(tempfile.mkdtemp(prefix="run-", dir=self.folder))
        (folder / "log").mkdir()
        return folder, replace(self.simulator, **{"log": folder / "log", **options})


def run_cli(*args, env=None, runtime=SYSTEM, check=False, **options):
    """Run the installed `rocproxy` command. `env` adds variables."""
    variables = runtime.environment() | (env or {})
    return run_process([ROCPROXY, *args], env=variables, check=check, **options)


def run_process(command, *, env=None, cwd=None, input="", check=True, timeout=TIMEOUT):
    """Run a command and capture its output as text. A timeout ends its children too."""
    command = list(map(str, command))
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        command, env=env, cwd=cwd, errors="replace", start_new_session=True, **pipes
    ) as process:
        try:
            stdout, stderr = process.communicate(input, timeout)
        except BaseException:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    done = subprocess.CompletedProcess(command, process.returncode, stdout, stderr)
    if check:
        assert_succeeded(done)
    return done


def assert_succeeded(run):
    assert run.returncode == 0, f"exit status {run.returncode}\n{run.stdout}\n{run.stderr[-4000:]}"
