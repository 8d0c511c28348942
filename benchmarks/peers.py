"""What rocproxy costs a program, beside other ways to see its packets. Prints Markdown tables.

It runs on ROCm 5.2, and on the newest if scripts/test-newest has installed that.
"""

import argparse
import shlex
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from contenders import HERE, TRACED, UNTRACED, Contender, Runtime, build, intercept_queue
from costs import (
    Command,
    Contenders,
    Costs,
    count_instructions,
    sample_in_turn,
    time_both_ends,
    watch_idle,
)
from support.runtimes import NEWEST, SYSTEM

PLAIN, NOISE, PEER = "untraced", "untraced again (the noise)", "intercept queue"
HIP_LOG = Contender(
    variables={"AMD_LOG_LEVEL": "5"},
    count="grep -c 'rocvirtual.*Header *=' stderr",
    stores_stderr=True,
)
IDLE_S = 3
Results = Mapping[str, Costs]


@dataclass(frozen=True)
class Workload:
    title: str
    source: str
    arguments: Sequence[int]
    samples: int
    """In each round."""
    counted_packets: int | None = None
    """The packets in a sample, if callgrind is to count its instructions."""
    threads: int = 1

    @property
    def command(self) -> Command:
        return [build(HERE / "programs" / self.source), *self.arguments]


WORKLOADS = {
    "raw": Workload("Raw submits, 1 thread", "submit.cpp", [1], 101, 2048),
    "threads": Workload("Raw submits, 8 threads", "submit.cpp", [8], 15, threads=8),
    "launch": Workload("HIP launches", "launch.hip", [1], 201, 256),
    "streams": Workload("HIP launches on 4 streams", "launch.hip", [1, 4], 65),
    "graph": Workload("A graph of 2,000 kernels", "graph.hip", [], 41),
}
PARTS = (*WORKLOADS, "instructions", "ends", "idle")


def contenders_on(runtime_name: str, options: argparse.Namespace) -> Contenders:
    contenders = {
        PLAIN: UNTRACED,
        NOISE: UNTRACED,
        PEER: intercept_queue(),
        "AMD_LOG_LEVEL=5": HIP_LOG,
        "rocproxy": TRACED,
        "rocproxy --no-calls": Contender(flags=["--no-calls"]),
        "rocproxy --timing": Contender(flags=["--timing"]),
    }
    for name, variables, count in options.also:
        words = shlex.split(variables.replace("{runtime}", runtime_name))
        contenders[name] = Contender(variables=dict(w.split("=", 1) for w in words), count=count)
    return contenders


def pooled(rounds: Iterable[Results]) -> dict[str, Costs]:
    """Join the rounds. Each has new processes, since one can be a few percent slower for life."""
    joined: dict[str, Costs] = {}
    for results in rounds:
        for name, costs in results.items():
            total = joined.setdefault(name, Costs())
            total.failure = total.failure or costs.failure
            for figure, values in costs.figures.items():
                total.figures[figure] += values
    return joined


def each(
    measure: Callable[[Command, Contender, Runtime], Costs],
    command: Command,
    contenders: Contenders,
    runtime: Runtime,
    at_once: int = 1,
) -> Results:
    with ThreadPoolExecutor(at_once) as pool:
        taken = pool.map(lambda one: measure(command, one, runtime), contenders.values())
        return dict(zip(contenders, taken, strict=True))


def median(costs: Costs, figure: str) -> float:
    return statistics.median(costs.figures[figure])


def added(results: Results, name: str, figure: str) -> float:
    return median(results[name], figure) - median(results[PLAIN], figure)


def print_table(
    title: str, results: Results, columns: Mapping[str, Callable[[Results, str], str]]
) -> None:
    """Print a row for each contender. Only another's tool may fail without ending the run."""
    for name, costs in results.items():
        if costs.failure and name.split()[0] in (PLAIN, "rocproxy"):
            sys.exit(f"{title}: {name} {costs.failure}")
    rows = [["", *columns], ["---"] * (1 + len(columns))]
    for name, costs in results.items():
        cells = ("failed" if costs.failure else cell(results, name) for cell in columns.values())
        rows.append([name, *cells])
    notes = [f"\n{name} {costs.failure}" for name, costs in results.items() if costs.failure]
    print(f"### {title}\n", *(f"| {' | '.join(row)} |" for row in rows), *notes, "", sep="\n")


def amount(figure: str, unit: float, digits: int = 0) -> Callable[[Results, str], str]:
    """A column with the untraced program's own figure, and what each other contender adds."""

    def cell(results: Results, name: str) -> str:
        if name == PLAIN:
            return f"{median(results[name], figure) / unit:,.{digits}f}"
        return f"{added(results, name, figure) / unit:+,.{digits}f}"

    return cell


def share_of_untraced(results: Results, name: str) -> str:
    share = added(results, name, "time") / median(results[PLAIN], "time")
    return "" if name == PLAIN else f"{share:+.1%}"


def share_of_peer(results: Results, name: str) -> str:
    if name == PLAIN or results[PEER].failure:
        return ""
    if added(results, PEER, "time") < 0.1 * median(results[PLAIN], "time"):
        return ""  # too near the noise to divide by
    return f"{added(results, name, 'time') / added(results, PEER, 'time'):.2f}"


def captured(results: Results, name: str) -> str:
    figures = results[name].figures
    return f"{sum(figures['captured']):,} of {sum(figures['sent']):,}"


def stored(results: Results, name: str) -> str:
    figures = results[name].figures
    packets = sum(figures["captured"])
    return f"{sum(figures['stored']) / packets:,.1f}" if packets else ""


def print_workload(title: str, results: Results) -> None:
    columns = {
        "CPU ns a packet": amount("time", 1),
        "Of untraced": share_of_untraced,
        "Of what the intercept queue adds": share_of_peer,
        "Packets captured": captured,
        "Program's peak MiB": amount("memory", 2**20, 1),
        "Bytes stored a packet": stored,
    }
    print_table(title, results, columns)


def compare(runtime: Runtime, options: argparse.Namespace) -> None:
    print(f"## ROCm {runtime.name}\n")
    contenders = contenders_on(runtime.name, options)
    rounds = range(options.rounds)
    chosen = [workload for name, workload in WORKLOADS.items() if name in options.only]
    for workload in chosen:
        samples = options.samples or workload.samples
        arguments = workload.command, contenders, runtime, samples, workload.threads
        print_workload(workload.title, pooled(sample_in_turn(*arguments) for _ in rounds))
    for workload in chosen if "instructions" in options.only else ():
        if packets := workload.counted_packets:
            # Callgrind runs one thread at a time, so another's tool that spins may never end.
            left_out = {NOISE, *(name for name, *_ in options.also)}
            counted = {name: one for name, one in contenders.items() if name not in left_out}
            results = each(count_instructions, workload.command, counted, runtime, at_once=2)
            columns = {"Instructions a packet": amount("instructions", packets)}
            print_table(f"{workload.title}, under callgrind", results, columns)
    if "ends" in options.only:
        one_round = partial(each, time_both_ends, WORKLOADS["launch"].command, contenders, runtime)
        columns = {
            "ms until the first result": amount("before", 1e-3),
            "ms from then to the end": amount("after", 1e-3),
        }
        print_table("A run of 256 HIP launches", pooled(one_round() for _ in rounds), columns)
    if "idle" in options.only:
        results = watch_idle(WORKLOADS["streams"].command, contenders, runtime, IDLE_S)
        columns = {
            "% of a core, in the program": amount("inside", 0.01, 2),
            "% of a core, beside it": amount("beside", 0.01, 2),
        }
        print_table("An idle program with 4 streams", results, columns)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--runtime", choices=["5.2", "newest"], help="one of the two")
    add("--only", nargs="+", choices=PARTS, default=PARTS, help="some of the tables")
    add("--rounds", type=int, default=3, help="how often each program is started")
    add("--samples", type=int, help="in each round; by default, as suits the workload")
    add(
        "--also",
        nargs=3,
        action="append",
        default=[],
        metavar=("NAME", "VARIABLES", "COUNT"),
        help="one more contender. VARIABLES is like 'HSA_TOOLS_LIB=/lib/{runtime}/tool.so "
        "LOG={output}/log', where {runtime} is a version such as 5.2. COUNT is a "
        "shell command that runs in {output} and prints how many packets were captured",
    )
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    sys.stdout.reconfigure(line_buffering=True)
    if NEWEST:  # under compare_on_newest
        compare(NEWEST[0], options)
        return
    if options.runtime != "newest":
        compare(SYSTEM, options)
    if options.runtime != "5.2":
        compare_on_newest()


def compare_on_newest() -> None:
    """Run this command again where the newest ROCm can load."""
    with_newest = HERE.parent / "scripts" / "with-newest"
    probe = subprocess.run([with_newest, "true"], capture_output=True, text=True)
    if probe.returncode:
        print(f"## The newest ROCm\n\nNot run. {probe.stderr}")
    elif status := subprocess.call([with_newest, sys.executable, *sys.argv]):
        sys.exit(status)


if __name__ == "__main__":
    main()
