"""Runs the cases of proof_cases.py, for tests/gate/test_proof.py and benchmarks/false_alarms.py."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import rocproxy
from rocproxy import gate
from rocproxy.errors import BaselineError, CannotJudgeError
from rocproxy.runner.environment import with_simulator

from .launch import ROCPROXY
from .programs import BUILT, PROGRAMS, build
from .runtimes import Runtime

MODES = ("eager", "free-running")
BASELINE_RUNS = 3
TIMEOUT_S = 120


@cache
def hip_program(*flags):
    return [build("gate_script", "-g", *flags)]


@cache
def openmp_program(checkout=None, added_lines=0):
    """A kernel's name holds its source file's inode and its line, so a copy renames them all."""
    source = PROGRAMS / "gate_openmp.c"
    if checkout:
        text = "\n" * added_lines + source.read_text()
        source = BUILT / checkout / source.name
        source.parent.mkdir(parents=True, exist_ok=True)
        if not source.exists() or source.read_text() != text:
            source.write_text(text)
    return [build(source)]


@cache
def python_program(fused="fused_add_3f9a1c2b7d4e8f60", *flags):
    kernels = build("gate_train", f"-DFUSED={fused}", *flags)
    return [sys.executable, "-IS", PROGRAMS / "gate_train.py", kernels, fused]


@dataclass(frozen=True)
class Run:
    """One run of a program."""

    program: Callable[..., list]
    """Builds the program, given `variant`, and returns its command."""
    script: str
    """What it does. A verdict quotes the command, so this goes in the environment instead."""
    variant: tuple = ()
    kernel_us: float = 0
    is_killed: bool = False
    """The program and rocproxy are both killed once the program prints its pid."""

    def command(self):
        return [str(word) for word in self.program(*self.variant)]


@dataclass(frozen=True)
class Case:
    """A baseline, a run that is checked against it, and the right verdict."""

    name: str
    status: str
    baseline: tuple[Run, ...]
    checked: Run
    says: tuple[str, ...] = ()
    """Regular expressions that the verdict's text must hold, in upper or lower case."""
    omits: tuple[str, ...] = ()
    """Likewise, what it must not hold."""
    range: str | None = "step"
    edit: Callable[[str], str] | None = None
    """What the user does to the file's text before the check."""


@dataclass(frozen=True)
class Outcome:
    """What the gate made of a case."""

    has_status: bool
    wrong_words: tuple[str, ...]
    text: str

    @property
    def is_right(self):
        return self.has_status and not self.wrong_words


@dataclass(frozen=True)
class Bench:
    """A runtime, a mode of the simulator, and a folder for their baselines and traces."""

    runtime: Runtime
    mode: str
    folder: Path

    def record(self, runs, ranges):
        """Return the text of the runs' baseline for each range, or the gate's refusal."""
        texts = {}
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            traces = [self._trace(run, Path(folder, str(at))) for at, run in enumerate(runs)]
            for name in ranges:
                file = Path(folder, f"{name}.toml")
                try:
                    gate.update(file, traces, range=name)
                    texts[name] = file.read_text()
                except CannotJudgeError as refusal:
                    texts[name] = refusal
        return texts

    def check(self, case, baseline):
        """Run the case once, and judge it by what `record` returned for its range."""
        if isinstance(baseline, CannotJudgeError):
            return Outcome(False, (), f"No baseline was recorded: {baseline}")
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        file = folder / "app.toml"
        file.write_text(case.edit(baseline) if case.edit else baseline)
        try:
            verdict = gate.check(file, self._trace(case.checked, folder / "trace"))
        except BaselineError as error:
            return Outcome(False, (), f"The baseline was refused: {error}")
        text = verdict.text().replace(str(folder), "FOLDER")
        shutil.rmtree(folder)
        wrong = [f"lacks {words}" for words in case.says if not re.search(words, text, re.I)]
        wrong += [f"holds {words}" for words in case.omits if re.search(words, text, re.I)]
        return Outcome(verdict.status == case.status, tuple(wrong), text)

    def _trace(self, run, output):
        simulator = rocproxy.Simulator(eager=self.mode == "eager", kernel_us=run.kernel_us)
        env = self.runtime.environment() | {"SCRIPT": run.script, "OMP_TARGET_OFFLOAD": "MANDATORY"}
        if run.is_killed:
            return _trace_and_kill(run.command(), output, with_simulator(env, simulator))
        return rocproxy.run(
            run.command(), output=output, sim=simulator, env=env, stacks=True, timeout=TIMEOUT_S
        )


def _trace_and_kill(command, output, env):
    traced = [ROCPROXY, "trace", "--stacks", "-qo", output, "--", *command]
    with subprocess.Popen(traced, env=env, stdout=subprocess.PIPE, process_group=0) as tracer:
        program = int(tracer.stdout.readline())
        os.killpg(tracer.pid, signal.SIGKILL)
        with suppress(ProcessLookupError):
            os.kill(program, signal.SIGKILL)
        tracer.stdout.read()  # It returns once both are gone.
    return rocproxy.recover(output)


def ranges_by_baseline(cases):
    """Return each distinct tuple of baseline runs, with the ranges that the cases count it by."""
    ranges = {}
    for case in cases:
        ranges.setdefault(case.baseline, set()).add(case.range)
    return ranges
