"""Runs one benchmark program under each tracer at once, and takes samples from them in turn.

A program answers each line on its stdin with one number. Taking the samples in turn puts every
contender through the same changes in the machine's load and clock speed.
"""

import os
import select
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

import rocproxy
from rocproxy.runner.environment import with_simulator
from rocproxy.runner.simulator import Simulator

HERE = Path(__file__).parent
sys.path.append(str(HERE.parent / "tests"))

from support.launch import ROCPROXY  # noqa: E402
from support.programs import build  # noqa: E402
from support.runtimes import RUNTIMES, Runtime  # noqa: E402

PATIENCE_S = 180
LOADING_S = 2  # until a collector has imported its libraries
SIMULATOR_THREAD = "rocproxy-sim"


class RunFailed(Exception):
    """A program crashed or hung, or rocproxy's trace of it is incomplete."""


@dataclass(frozen=True)
class Contender:
    """A way to run a program on the simulated GPU."""

    flags: Sequence[str] | None = None
    """Flags for `rocproxy trace`; None runs without rocproxy."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """In the values, {output} stands for a folder for what it stores."""
    count: str | None = None
    """A shell command that prints how many packets it captured. It runs in that folder."""
    stores_stderr: bool = False


UNTRACED = Contender()
TRACED = Contender(flags=())


def intercept_queue() -> Contender:
    """ROCr's own intercept queue, with a handler that records nothing."""
    shim = HERE.parent / "hooks" / "shim"
    tool = build(HERE / "programs" / "intercept.cpp", "-shared", "-fPIC", f"-I{shim}")
    return Contender(variables={"HSA_TOOLS_LIB": str(tool)})


def installed_runtimes() -> list[Runtime]:
    return [runtime for runtime in RUNTIMES if runtime.installed]


class Run:
    """A program under one contender. `running` makes it."""

    def __init__(self, contender: Contender, folder: Path) -> None:
        self.contender = contender
        self.folder = folder
        self.output = folder / "output"
        self.log = folder / "log"
        self.stderr = (self.output if contender.stores_stderr else folder) / "stderr"
        self.output.mkdir()

    def start(self, command: Sequence[object], runtime: Runtime, logged: bool) -> None:
        env = runtime.environment()
        for name, value in self.contender.variables.items():
            env[name] = value.replace("{output}", str(self.output))
        if self.contender.flags is not None:
            command = [ROCPROXY, "trace", "-qo", self.output, *self.contender.flags, "--", *command]
        with self.stderr.open("w") as stderr:
            self.process = subprocess.Popen(
                [str(word) for word in command],
                env=with_simulator(env, Simulator(log=self.log if logged else None)),
                cwd=self.folder,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                text=True,
                process_group=0,
            )

    def sample(self) -> float:
        """Ask the program for one sample."""
        assert self.process.stdin and self.process.stdout
        with suppress(BrokenPipeError):
            os.write(self.process.stdin.fileno(), b"\n")
        if not select.select([self.process.stdout], [], [], PATIENCE_S)[0]:
            raise RunFailed("hung")
        if not (line := self.process.stdout.readline()):
            self.finish()
        return float(line)

    def processes(self) -> list[psutil.Process]:
        """Return the program, and all that its tracer runs beside it."""
        first = psutil.Process(self.process.pid)
        return [first, *first.children(recursive=True)]

    def program(self) -> psutil.Process:
        """Wait until a process has started the simulated GPU, and return that process."""
        deadline = time.monotonic() + PATIENCE_S
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(psutil.Error, OSError):  # A process or a thread has just ended.
                for process in self.processes():
                    names = Path(f"/proc/{process.pid}/task").glob("*/comm")
                    if any(name.read_text().strip() == SIMULATOR_THREAD for name in names):
                        return process
            time.sleep(0.002)
        self.finish()
        raise RunFailed("never used the GPU")

    def reserve_core(self) -> None:
        """Give the program's main thread a core to itself.

        Otherwise the simulated GPU interrupts it, more or less often from one start to the next.
        """
        sender, (own, *others) = self.program().pid, sorted(os.sched_getaffinity(0))
        for process in self.processes() if others else ():
            for thread in process.threads():
                with suppress(ProcessLookupError):
                    os.sched_setaffinity(thread.id, [own] if thread.id == sender else others)

    def finish(self) -> str:
        """Let the program end, and return the rest of its output."""
        try:
            rest = self.process.communicate(timeout=PATIENCE_S)[0]
        except subprocess.TimeoutExpired:
            raise RunFailed("hung") from None
        if status := self.process.returncode:
            last_words = self.stderr.read_text(errors="replace").strip().splitlines()[-1:]
            raise RunFailed(" ".join([f"ended with status {status}.", *last_words]))
        return rest

    def trace(self) -> rocproxy.Trace:
        """Return rocproxy's trace. A tracer that loses packets is quick for the wrong reason."""
        if not (trace := rocproxy.load(self.output)).complete:
            raise RunFailed(f"left an incomplete trace: {trace.problems[0].message}")
        return trace


@contextmanager
def running(
    command: Sequence[object], contender: Contender, runtime: Runtime, logged: bool = False
) -> Iterator[Run]:
    """Start `command` in a temporary folder. With `logged`, the simulator keeps its log."""
    with tempfile.TemporaryDirectory() as folder:
        run = Run(contender, Path(folder))
        run.start(command, runtime, logged)
        with run.process:
            try:
                yield run
            finally:
                if run.process.poll() is None:
                    os.killpg(run.process.pid, signal.SIGKILL)


def medians(
    command: Sequence[object], contenders: Mapping[str, Contender], runtime: Runtime, samples: int
) -> dict[str, float]:
    """Return each contender's median sample."""
    with ExitStack() as stack:
        runs = [stack.enter_context(running(command, one, runtime)) for one in contenders.values()]
        turns = [[run.sample() for run in runs] for _ in range(samples)]
        for run in runs:
            run.finish()
            if run.contender.flags is not None:
                run.trace()
    return dict(zip(contenders, map(statistics.median, zip(*turns, strict=True)), strict=True))
