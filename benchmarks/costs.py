"""Measures what each contender costs a program: time, instructions, memory and storage."""

import random
import re
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from contenders import LOADING_S, SIMULATOR_THREAD, Contender, Run, RunFailed, Runtime, running
from support.simlog import read_log

Command = Sequence[object]
Contenders = Mapping[str, Contender]

WITH_PEAK_MEMORY = ("/usr/bin/time", "--format=%M", "--output=peak")
# Without fair scheduling, a thread that spins keeps the one that it waits for from running.
CALLGRIND = (
    "valgrind",
    "--tool=callgrind",
    "--fair-sched=yes",
    "--instr-atstart=no",
    "--collect-atstart=no",
)
COUNTED_SAMPLES = 4


@dataclass
class Costs:
    """One contender's figures on one workload. Each list holds repeats of one measurement."""

    figures: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    failure: str | None = None

    def add(self, **figures: float) -> None:
        for name, value in figures.items():
            self.figures[name].append(value)

    @contextmanager
    def noting_failure(self) -> Iterator[None]:
        """A peer that crashes or hangs is a result, and the others go on."""
        try:
            yield
        except RunFailed as failure:
            self.failure = str(failure)


def sample_in_turn(
    command: Command, contenders: Contenders, runtime: Runtime, samples: int, threads: int
) -> dict[str, Costs]:
    """Run a program that answers with samples under all contenders at once."""
    costs = {name: Costs() for name in contenders}
    with ExitStack() as stack:
        runs = {
            name: stack.enter_context(running([*WITH_PEAK_MEMORY, *command], one, runtime, True))
            for name, one in contenders.items()
        }
        for name, run in runs.items():
            with costs[name].noting_failure():
                run.sample()
                if threads == 1:
                    run.reserve_core()
        time.sleep(LOADING_S)
        for _ in range(samples):
            # A fixed order would always put the same contender in the wake of a heavy one.
            for name in random.sample([*runs], len(runs)):
                if not costs[name].failure:
                    with costs[name].noting_failure():
                        costs[name].add(time=runs[name].sample())
        for name, run in runs.items():
            if not costs[name].failure:
                with costs[name].noting_failure():
                    run.finish()
                    costs[name].add(**_what_is_left(run))
    return costs


def count_instructions(command: Command, contender: Contender, runtime: Runtime) -> Costs:
    """Count the instructions of one sample, on the threads that send its packets."""
    costs = Costs()
    whole = [*CALLGRIND, "--callgrind-out-file=counts", *command]
    with costs.noting_failure(), running(whole, contender, runtime) as run:
        for _ in range(1 + COUNTED_SAMPLES):
            run.sample()
        run.finish()
        (total,) = re.findall(r"^totals: (\d+)", (run.folder / "counts").read_text(), re.MULTILINE)
        costs.add(instructions=int(total) / COUNTED_SAMPLES)
    return costs


def time_both_ends(command: Command, contender: Contender, runtime: Runtime) -> Costs:
    """Time a short run: up to the program's first sample, and from there until all has ended."""
    costs = Costs()
    began = time.perf_counter()
    with costs.noting_failure(), running(command, contender, runtime) as run:
        run.sample()
        answered = time.perf_counter()
        run.finish()
        costs.add(before=answered - began, after=time.perf_counter() - answered)
    return costs


def watch_idle(
    command: Command, contenders: Contenders, runtime: Runtime, seconds: float
) -> dict[str, Costs]:
    """Take the share of a core that is used while the program waits for its stdin."""
    costs = {name: Costs() for name in contenders}
    with ExitStack() as stack:
        runs = {}
        for name, contender in contenders.items():
            run = stack.enter_context(running(command, contender, runtime))
            with costs[name].noting_failure():
                run.sample()
                runs[name] = run
        time.sleep(seconds)  # until all that was sent is stored
        began = time.perf_counter()
        before = {name: _cpu_seconds(run, command) for name, run in runs.items()}
        time.sleep(seconds)
        took = time.perf_counter() - began
        for name, run in runs.items():
            used = _cpu_seconds(run, command)
            costs[name].add(**{key: (used[key] - before[name][key]) / took for key in used})
        for name, run in runs.items():
            with costs[name].noting_failure():
                run.finish()
    return costs


def _cpu_seconds(run: Run, command: Command) -> dict[str, float]:
    """Of the program's threads without the simulated GPU's, and of the processes beside it."""
    used = {"inside": 0.0, "beside": 0.0}
    for process in run.processes():
        where = "inside" if process.cmdline()[:1] == [str(command[0])] else "beside"
        for thread in Path(f"/proc/{process.pid}/task").iterdir():
            if (thread / "comm").read_text().strip() != SIMULATOR_THREAD:
                used[where] += int((thread / "schedstat").read_text().split()[0]) / 1e9
    return used


def _what_is_left(run: Run) -> dict[str, float]:
    """The figures of a finished run. The simulator's log says what was sent."""
    figures: dict[str, float] = {
        "memory": int((run.folder / "peak").read_text()) * 1024,
        "sent": sum(len(queue.index) for queue in read_log(run.log) if not queue.internal),
        "stored": sum(path.stat().st_size for path in run.output.rglob("*") if path.is_file()),
    }
    if run.contender.flags is not None:
        figures["captured"] = len(run.trace().packets)
    elif count := run.contender.count:
        said = subprocess.run(count, shell=True, cwd=run.output, capture_output=True, text=True)
        if not said.stdout.strip().isdecimal():
            raise RunFailed(f"could not be counted: {said.stderr.strip()}")
        figures["captured"] = int(said.stdout)
    return figures
