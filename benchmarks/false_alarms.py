"""Whether the gate catches each seeded regression, and how often it fails a harmless change.

The cases are in tests/support/proof_cases.py. Each regression is checked once on each runtime and
mode, and the harmless changes are repeated. The exit status is 1 if any verdict is wrong.
"""

import argparse
import math
import os
import re
import subprocess
import sys
import tempfile
import textwrap
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from contenders import installed_runtimes
from support.proof import MODES, Bench, Case, Outcome, ranges_by_baseline
from support.proof_cases import CASES

TOTALS = {
    "changed": "Regressions caught",
    "holds": "Harmless checks passed",
    "cannot_judge": "Runs rightly not judged",
}


def outcomes_of(
    cases: Sequence[Case], benches: Sequence[Bench], repeats: int, pool: Executor
) -> Iterator[tuple[Case, list[list[Outcome]]]]:
    """Yield each case, with its outcomes on each bench. Each baseline is recorded once."""
    baselines = {
        (bench, runs): pool.submit(bench.record, runs, ranges)
        for runs, ranges in ranges_by_baseline(cases).items()
        for bench in benches
    }

    def start(case: Case, bench: Bench) -> list:
        baseline = baselines[bench, case.baseline].result()[case.range]
        times = repeats if case.status == "holds" else 1
        return [pool.submit(check, bench, CASES.index(case), baseline) for _ in range(times)]

    started = [[start(case, bench) for bench in benches] for case in cases]
    for case, by_bench in zip(cases, started, strict=True):
        yield case, [[job.result() for job in jobs] for jobs in by_bench]


def check(bench: Bench, number: int, baseline: str) -> Outcome:
    """A case goes to a worker by its number, because its edit cannot be pickled."""
    return bench.check(CASES[number], baseline)


@contextmanager
def spinning(processes: int) -> Iterator[None]:
    """Keep that many processes busy."""
    with ExitStack() as stack:
        for _ in range(processes):
            spinner = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while 1: pass"]))
            stack.callback(spinner.kill)
        yield


def label(bench: Bench) -> str:
    return f"{bench.runtime.name} {bench.mode}"


def cell(outcomes: Sequence[Outcome]) -> str:
    if wrong := sum(not outcome.has_status for outcome in outcomes):
        return f"WRONG {wrong}/{len(outcomes)}"
    return "ok" if all(outcome.is_right for outcome in outcomes) else "WORDS"


def print_row(name: str, status: str, cells: Sequence[str]) -> None:
    print(f"{name:44} {status:13}", *(f"{text:17}" for text in cells), flush=True)


def report(
    results: Iterator[tuple[Case, list[list[Outcome]]]], benches: Sequence[Bench], show_all: bool
) -> bool:
    """Print the table, the wrong verdicts and the totals. Return whether all are right."""
    checks, right, worded = Counter(), Counter(), Counter()
    verdicts = []
    print_row("Case", "Right verdict", [label(bench) for bench in benches])
    for case, by_bench in results:
        print_row(case.name, case.status, [cell(outcomes) for outcomes in by_bench])
        for bench, outcomes in zip(benches, by_bench, strict=True):
            checks[case.status] += len(outcomes)
            right[case.status] += sum(outcome.has_status for outcome in outcomes)
            worded[case.status] += sum(outcome.is_right for outcome in outcomes)
            for outcome in dict.fromkeys(outcomes):
                if show_all or not outcome.is_right:
                    title = "; ".join([f"{case.name}, on {label(bench)}", *outcome.wrong_words])
                    verdicts.append(f"\n{title}\n{textwrap.indent(outcome.text, '    ')}")
    print(*verdicts, "", sep="\n")
    for status, title in TOTALS.items():
        print(f"{title}: {right[status]:,} of {checks[status]:,}")
    print(f"Regressions caught and named: {worded['changed']:,} of {checks['changed']:,}")
    return worded == checks


def main() -> None:
    cores = len(os.sched_getaffinity(0))
    runtimes = {runtime.name: runtime for runtime in installed_runtimes()}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runtime", action="append", choices=runtimes, help="may be repeated")
    parser.add_argument("--mode", choices=MODES, help="this mode of the simulator only")
    parser.add_argument("--only", default="", metavar="PATTERN", help="a regex for cases' names")
    parser.add_argument("--checks", type=int, default=1, help="at least so many harmless in all")
    parser.add_argument("--load", type=int, default=0, help="processes that only spin")
    parser.add_argument("--jobs", type=int, default=cores, help="programs that run at once")
    parser.add_argument("--verdicts", action="store_true", help="print the right verdicts too")
    options = parser.parse_args()
    cases = [case for case in CASES if re.search(options.only, case.name)]
    if not cases:
        parser.error(f"No case's name matches {options.only!r}.")
    for case in cases:  # Compile before the load begins.
        for run in (*case.baseline, case.checked):
            run.command()

    began = time.monotonic()
    with (
        tempfile.TemporaryDirectory() as folder,
        spinning(options.load),
        ProcessPoolExecutor(options.jobs) as pool,
    ):
        benches = [
            Bench(runtimes[name], mode, Path(folder))
            for name in options.runtime or runtimes
            for mode in MODES
            if options.mode in (None, mode)
        ]
        harmless = len(benches) * sum(case.status == "holds" for case in cases)
        repeats = max(1, math.ceil(options.checks / max(harmless, 1)))
        try:
            is_right = report(outcomes_of(cases, benches, repeats, pool), benches, options.verdicts)
        finally:
            pool.shutdown(cancel_futures=True)
    seconds, load = time.monotonic() - began, os.getloadavg()[0]
    print(f"{seconds:.0f} s, at a load average of {load:.1f} on {cores} cores")
    sys.exit(0 if is_right else 1)


if __name__ == "__main__":
    main()
