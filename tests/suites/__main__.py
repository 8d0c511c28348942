"""Runs samples of other projects' GPU tests on the emulator, and prints a table of outcomes.

The exit status is 1 if a case fails for no known cause, or if no case of a suite passes. Otherwise
it is 3 if a case timed out, because that case has no verdict.
"""

import argparse
import os
import signal
import sys
import tomllib
from collections import Counter
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import partial
from multiprocessing import Pool
from pathlib import Path

from suites.catalogue import OUTPUT, SUITES
from suites.running import Outcome, Program, Result, run_cases
from suites.sampling import Sample

KNOWN_FAILURES = Path(__file__).with_name("known_failures.toml")
FAILED, UNDECIDED = 1, 3  # A mistake in the arguments gives 2.


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/test-suites", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)} (default: all)")
    add("--sample", type=int, metavar="N", help="cases from each suite (default: its own number)")
    add("--seed", type=int, default=1, help="chooses the sample (default: 1)")
    add("--limit", type=float, default=60, metavar="S", help="CPU seconds a case (default: 60)")
    add("--jobs", type=int, default=os.cpu_count(), metavar="N", help="programs at once")
    add("--match", default="", metavar="TEXT", help="only cases with this in their names")
    add("--packages", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no suite is called {min(unknown)}; there are {', '.join(SUITES)}")
    if any(n is not None and n <= 0 for n in (options.sample, options.limit, options.jobs)):
        parser.error("--sample, --limit and --jobs must be positive")
    options.suites = options.suites or list(SUITES)
    return options


def full_name(program: Program, case: str) -> str:
    return f"{program.path.name} {case}"


def run_sample(
    listed: list[tuple[Program, list[str]]], sample: Sample, options: argparse.Namespace
) -> Iterator[tuple[str, Result]]:
    groups = {
        name: program.group(case)
        for program, cases in listed
        for case in cases
        if options.match in (name := full_name(program, case))
    }
    chosen = sample.choose(groups)
    batches = []
    for program, cases in listed:
        ours = [case for case in cases if full_name(program, case) in chosen]
        size = program.cases_per_process
        batches += [(program, ours[at : at + size]) for at in range(0, len(ours), size)]
    with Pool(options.jobs) as pool:
        for results in pool.imap(partial(run_batch, limit=options.limit), batches):
            yield from results


def run_batch(batch: tuple[Program, list[str]], limit: float) -> list[tuple[str, Result]]:
    program, cases = batch
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that the program is ended too
    return [(full_name(program, each.case), each) for each in run_cases(program, cases, limit)]


def known_cause(suite: str, name: str) -> str | None:
    for entry in tomllib.loads(KNOWN_FAILURES.read_text()).get(suite, []):
        if any(fnmatchcase(name, pattern) for pattern in entry["cases"]):
            return entry["cause"]
    return None


def run_suite(suite: str, options: argparse.Namespace) -> Counter[str]:
    """Print each case that fails or times out, and return the suite's row of the table."""
    sample = Sample(options.sample or SUITES[suite].sample, options.seed)
    listed = [(program, program.cases()) for program in SUITES[suite].programs(sample)]
    row = Counter(cases=sum(program.total(cases) for program, cases in listed))
    with (OUTPUT / f"{suite}.log").open("w", buffering=1) as log:
        for name, result in run_sample(listed, sample, options):
            outcome = result.outcome.value
            row.update(["run", outcome])
            log.write(f"=== {outcome} in {result.seconds:.1f} s: {name}\n")
            if result.outcome is not Outcome.PASSED:
                log.write(f"{result.output}\n")
            if result.outcome is Outcome.FAILED:
                cause = known_cause(suite, name)
                row["unexplained"] += cause is None
                print(f"{suite}: {name} failed. {cause or f'See {log.name}.'}", flush=True)
            elif result.outcome is Outcome.TIMED_OUT:
                print(f"{suite}: {name} timed out.", flush=True)
    return row


def print_table(rows: dict[str, Counter[str]]) -> None:
    columns = ["cases", "run", *(outcome.value for outcome in Outcome), "unexplained"]
    print(f"\n{'suite':<10}", *(f"{column:>11}" for column in columns))
    for suite, row in rows.items():
        print(f"{suite:<10}", *(f"{row[column]:>11}" for column in columns))


def conclude(rows: dict[str, Counter[str]]) -> tuple[int, str]:
    """Return the exit status, and a sentence that gives the reason for it."""
    total = sum(rows.values(), Counter())
    if count := total["unexplained"]:
        return FAILED, f"Failed: no cause is known for {count:,} of the cases that failed."
    # A suite in which nothing passes has shown nothing, even if nothing in it failed.
    if empty := [suite for suite, row in rows.items() if not row["passed"]]:
        return FAILED, f"Failed: no case passed in {', '.join(empty)}."
    if count := total[Outcome.TIMED_OUT.value]:
        return UNDECIDED, f"Undecided: {count:,} of the cases timed out. Raise --limit."
    return 0, "Passed: no case timed out, and none failed without a known cause."


def main() -> int:
    options = parse_options()
    if options.packages:
        print(*(package for suite in options.suites for package in SUITES[suite].packages))
        return 0
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the pool is ended too
    OUTPUT.mkdir(parents=True, exist_ok=True)
    rows = {suite: run_suite(suite, options) for suite in options.suites}
    print_table(rows)
    status, verdict = conclude(rows)
    print(f"\n{verdict}")
    return status


if __name__ == "__main__":
    sys.exit(main())
