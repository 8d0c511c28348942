"""What tracing adds to a token of llama.cpp's llama-bench, with and without the collector's share.

    python benchmarks/llama.py [--rounds N] -- llama-bench -m MODEL.gguf

llama-bench cannot be asked for one sample at a time, so all contenders run at once, and all but one
are stopped. A repetition that a stop has interrupted is left out.

The program, the runtime's event thread and the simulated GPU keep more than two cores busy. So a
collector that runs beside them takes its time from them. One that has turns of its own stands for a
collector on a core that the program does not need.
"""

import argparse
import json
import random
import select
import statistics
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

import psutil
from contenders import LOADING_S, TRACED, UNTRACED, Contender, Run, intercept_queue, running
from support.runtimes import SYSTEM

TOKENS = 8
REPETITIONS = 800  # llama-bench prints their times at the end, and that must fit into a pipe
OPTIONS = ["-p", 0, "-n", TOKENS, "-r", REPETITIONS, "-ngl", 99, "-t", 1, "-o", "jsonl"]
TURN_S = 0.1
PLAIN, SHARING = "untraced", "rocproxy, with the collector on the same cores"


def contenders() -> dict[str, Contender]:
    return {
        PLAIN: UNTRACED,
        "untraced again (the noise)": UNTRACED,
        "intercept queue": intercept_queue(),
        "rocproxy": TRACED,
        "rocproxy --timing": Contender(flags=["--timing"]),
        SHARING: TRACED,
    }


def stop(processes: Iterable[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.suspend()


def resume(processes: Iterable[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.resume()


@contextmanager
def turn_of(processes: Sequence[psutil.Process]) -> Iterator[None]:
    resume(processes)
    yield
    stop(processes)


def has_result(run: Run) -> bool:
    """Say whether llama-bench has printed its result, or has ended without one."""
    return bool(select.select([run.process.stdout], [], [], 0)[0])


def one_round(command: Sequence[str]) -> dict[str, float]:
    """Return each contender's mean microseconds a token."""
    with ExitStack() as stack:
        runs, programs, helpers = {}, {}, {}
        for name, contender in contenders().items():
            whole = [*command, *OPTIONS]
            run = runs[name] = stack.enter_context(running(whole, contender, SYSTEM))
            run.reserve_core()
            programs[name] = [run.program()]
            stop(programs[name])
            helpers[name] = [one for one in run.processes() if one not in programs[name]]
        time.sleep(LOADING_S)
        stop(one for some in helpers.values() for one in some)
        programs[SHARING] += helpers.pop(SHARING)
        collectors = [one for some in helpers.values() for one in some]
        while waiting := [name for name, run in runs.items() if not has_result(run)]:
            for name in random.sample(waiting, len(waiting)):
                with turn_of(programs[name]):
                    time.sleep(TURN_S)
            with turn_of(collectors):
                time.sleep(2 * TURN_S)
        resume([*collectors, *(one for some in programs.values() for one in some)])
        return {name: mean_of(run) for name, run in runs.items()}


def mean_of(run: Run) -> float:
    result = json.loads(run.finish())
    if run.contender.flags is not None:
        run.trace()
    whole = [took for took in result["samples_ns"] if took < TURN_S * 1e9]
    return statistics.mean(whole) / TOKENS / 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=5, help="how often each is started")
    parser.add_argument("command", nargs="+", help="llama-bench and its model, by absolute paths")
    options = parser.parse_args()
    rounds = [one_round(options.command) for _ in range(options.rounds)]
    print(f"Untraced, a token takes {statistics.median(one[PLAIN] for one in rounds):.0f} µs.\n")
    print("| | µs added | Of untraced | Least | Most |", "|---" * 5 + "|", sep="\n")
    for name in [*rounds[0]][1:]:
        added = statistics.median(one[name] - one[PLAIN] for one in rounds)
        shares = [one[name] / one[PLAIN] - 1 for one in rounds]
        cells = (f"{pick(shares):+.1%}" for pick in (statistics.median, min, max))
        print(f"| {name} | {added:+.0f} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
