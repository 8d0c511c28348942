"""How often the gate fails an unchanged program under CPU load, and whether it sees additions."""

import argparse
import math
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import count, product
from pathlib import Path

from contenders import HERE, Runtime, build, installed_runtimes

import rocproxy
from rocproxy import gate

PATTERNS = ("events", "pinned_copies", "graphs", "threads", "null_stream", "callbacks")
ADDITIONS = ("launch", "copy", "sync")
BASELINE_RUNS = 3
COLUMNS = ("moved in baseline", "checks", "false alarms", "additions", "caught")


def try_pattern(program: Path, runtime: Runtime, pattern: str, checks: int) -> Counter[str]:
    """Record a baseline, then check the same program against it, and each addition once."""
    with tempfile.TemporaryDirectory() as folder:
        outputs = (Path(folder, str(number)) for number in count())
        file = Path(folder, "baseline.toml")

        def run(*addition: str) -> rocproxy.Trace:
            return rocproxy.run(
                [str(program), pattern, *addition],
                output=next(outputs),
                sim=rocproxy.Simulator(eager=True),
                env=runtime.environment(),
            )

        def gives(status: str, *addition: str) -> bool:
            verdict = gate.check(file, run(*addition))
            if verdict.status != status:
                print(runtime.name, pattern, *addition, verdict.text(), file=sys.stderr)
            return verdict.status == status

        # A count that moves here becomes a range, which would hide later false alarms.
        moved = gate.update(file, [run() for _ in range(BASELINE_RUNS)]).moved
        alarms = sum(not gives("holds") for _ in range(checks))
        caught = sum(gives("changed", addition) for addition in ADDITIONS)
    figures = len(moved), checks, alarms, len(ADDITIONS), caught
    return Counter(dict(zip(COLUMNS, figures, strict=True)))


@contextmanager
def spinning(processes: int) -> Iterator[None]:
    """Keep that many processes busy."""
    with ExitStack() as stack:
        for _ in range(processes):
            spinner = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while 1: pass"]))
            stack.callback(spinner.kill)
        yield


def print_row(label: str, figures: Counter[str]) -> None:
    cells = (f"{figures[column]:{len(column)}}" for column in COLUMNS)
    print(f"{label:19}", *cells, sep="  ", flush=True)


def main() -> None:
    cores = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checks", type=int, default=200, help="at least so many in all")
    parser.add_argument("--load", type=int, default=2 * cores, help="processes that only spin")
    parser.add_argument("--jobs", type=int, default=cores, help="programs that run at once")
    options = parser.parse_args()
    program = build(HERE.parent / "tests" / "programs" / "patterns.hip")
    cases = list(product(installed_runtimes(), PATTERNS))
    each = math.ceil(options.checks / len(cases))

    print(f"{'ROCm and pattern':19}", *COLUMNS, sep="  ", flush=True)
    total: Counter[str] = Counter()
    with spinning(options.load), ProcessPoolExecutor(options.jobs) as pool:
        jobs = [pool.submit(try_pattern, program, *case, each) for case in cases]
        for (runtime, pattern), job in zip(cases, jobs, strict=True):
            print_row(f"{runtime.name} {pattern}", job.result())
            total += job.result()
        print_row("all", total)
        print(f"Load average of the last minute: {os.getloadavg()[0]:.1f} on {cores} cores")


if __name__ == "__main__":
    main()
