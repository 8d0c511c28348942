"""Runs the chosen cases of a test program, with a time limit for each."""

import os
import select
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

# Limits are on CPU time, so that a busy machine changes no outcome. A program that hangs asleep
# uses none, so it is ended after this many times the limit has passed on the clock.
CLOCK_FACTOR = 30
START_UP_SECONDS = 120


class Outcome(Enum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"
    TIMED_OUT = "timed out"


@dataclass(frozen=True)
class Result:
    case: str
    outcome: Outcome
    seconds: float
    output: str


@dataclass
class Program:
    """A test program. Given some of its cases, it runs them in the order in which it lists them."""

    path: Path
    variables: dict[str, str] = field(default_factory=dict)
    folder: Path | None = None
    cases_per_process: int = field(default=100, kw_only=True)

    def cases(self) -> list[str]:
        raise NotImplementedError

    def arguments(self, cases: list[str]) -> list[str]:
        raise NotImplementedError

    def outcome(self, case: str, line: str) -> Outcome | None:
        """Return the outcome of `case`, if this line of output gives it."""
        raise NotImplementedError

    def group(self, case: str) -> str:
        """Return what `case` tests. A sample is spread evenly over these groups."""
        return self.path.name

    def total(self, listed: list[str]) -> int:
        """Return how many cases the program has, given those that it lists."""
        return len(listed)

    def ends_start_up(self, line: str) -> bool:
        return True

    def output(self, *arguments: str) -> str:
        """Run the program to its end, and return its standard output."""
        with self.start(list(arguments), stderr=subprocess.PIPE) as process:
            output, errors = process.communicate()
        if process.returncode != 0:
            message = errors.decode(errors="replace")
            raise SystemExit(f"{self.path} ended with status {process.returncode}:\n{message}")
        return output.decode(errors="replace")

    @contextmanager
    def start(self, arguments: list[str], stderr: int) -> Iterator[subprocess.Popen[bytes]]:
        """Start the program. It and its children are killed when the block ends."""
        with subprocess.Popen(
            ["stdbuf", "--output=L", self.path, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=stderr,
            env=os.environ | self.variables,
            cwd=self.folder,
            process_group=0,
        ) as process:
            try:
                yield process
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


def run_cases(program: Program, cases: list[str], limit: float) -> Iterator[Result]:
    """Yield a result for each case. After a crash or a timeout, a new process runs the rest."""
    while cases:
        results = 0
        with program.start(program.arguments(cases), stderr=subprocess.STDOUT) as process:
            for result in _follow(program, process, cases, limit):
                results += 1
                yield result
        cases = cases[results:]


def _follow(
    program: Program, process: subprocess.Popen[bytes], cases: list[str], limit: float
) -> Iterator[Result]:
    lines = _lines(process)
    started = False
    for case in cases:
        watch, output = _Stopwatch(process.pid), []
        for line in lines:
            if line is not None:
                output.append(line)
                if not started and program.ends_start_up(line):
                    watch, started = _Stopwatch(process.pid), True
                if outcome := program.outcome(case, line):
                    yield Result(case, outcome, watch.cpu_seconds(), "\n".join(output))
                    break
            if watch.exceeds(limit if started else max(limit, START_UP_SECONDS)):
                yield Result(case, Outcome.TIMED_OUT, watch.cpu_seconds(), "\n".join(output))
                return
        else:
            seconds = watch.cpu_seconds()
            output.append(f"The program ended with status {process.wait()}, and gave no outcome.")
            yield Result(case, Outcome.FAILED, seconds, "\n".join(output))
            return


def _lines(process: subprocess.Popen[bytes]) -> Iterator[str | None]:
    """Yield each line of output, and None whenever there has been none for a while."""
    pipe, rest = process.stdout.fileno(), b""
    while True:
        if not select.select([pipe], [], [], 0.2)[0]:
            yield None
        elif data := os.read(pipe, 1 << 16):
            *lines, rest = (rest + data).split(b"\n")
            yield from (line.decode(errors="replace") for line in lines)
        else:
            yield rest.decode(errors="replace")
            return


class _Stopwatch:
    def __init__(self, pid: int) -> None:
        self._stat = Path(f"/proc/{pid}/stat")
        self._ticks_at_start = self._ticks()
        self._clock_at_start = time.monotonic()

    def _ticks(self) -> int:
        user, system = self._stat.read_text().rpartition(")")[2].split()[11:13]
        return int(user) + int(system)

    def cpu_seconds(self) -> float:
        return (self._ticks() - self._ticks_at_start) / os.sysconf("SC_CLK_TCK")

    def exceeds(self, limit: float) -> bool:
        passed = time.monotonic() - self._clock_at_start
        return self.cpu_seconds() > limit or passed > CLOCK_FACTOR * limit
