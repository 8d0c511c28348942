"""How fast --sim-compute runs HIP kernels, beside the same work compiled for the host.

    python benchmarks/compute.py [--rounds N] [--only KERNEL]

The program checks each kernel's results against the host's. Exits with 1 if the goal is missed.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import rocproxy

SOURCE = Path(__file__).with_name("programs") / "compute.hip"
COMPILER = ("hipcc", "-O3", "-std=c++17", "-march=native", "--offload-arch=gfx90a")
GOAL = 25e6  # wave instructions a second, on one core


@dataclass(frozen=True)
class Sample:
    """One launch of a kernel. Times are the least of all rounds, in seconds."""

    instructions: int
    cpu: float
    elapsed: float
    host: float


def measure(command: list[str], cores: set[int], plain: bool = False) -> dict[str, Sample]:
    """Run the program on these cores, and return each kernel's sample."""
    os.sched_setaffinity(0, cores)
    with tempfile.TemporaryDirectory() as folder:
        printed = Path(folder, "stdout")
        with printed.open("wb") as stdout:
            trace = rocproxy.run(
                command,
                output=Path(folder, "trace"),
                sim=rocproxy.Simulator(compute=True, eager=True),
                env={**os.environ, "ROCPROXY_SIM_PLAIN_CPU": "1" if plain else ""},
                stdout=stdout,
            )
        if trace.returncode != 0:
            sys.exit(f"The program ended with status {trace.returncode}.")
        counted = trace.packets[["queue", "index", "kernel"]].merge(
            trace.counters[["queue", "index", "instructions"]]
        )
        samples = {}
        for name, *times in map(str.split, printed.read_text().splitlines()):
            launches = counted[counted["kernel"].str.match(rf"{name}\b")]
            (instructions,) = launches["instructions"].unique()
            samples[name] = Sample(int(instructions), *map(float, times))
        return samples


def main() -> int:
    """Print a table of rates and ratios."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=9, help="launches of each kernel")
    parser.add_argument("--only", metavar="KERNEL", help="run this kernel alone")
    options = parser.parse_args()

    cores = os.sched_getaffinity(0)
    with tempfile.TemporaryDirectory() as folder:
        program = f"{folder}/compute"
        variables = {**os.environ, "HIP_PLATFORM": "amd", "LD_LIBRARY_PATH": ""}
        subprocess.run([*COMPILER, SOURCE, "-o", program], env=variables, check=True)
        command = [program, str(options.rounds), *filter(None, [options.only])]
        one = measure(command, {max(cores)})
        plain = measure(command, {max(cores)}, plain=True)
        every = measure(command, cores)

    # The mix has equally many instructions of each kernel, so its rate is the harmonic mean.
    rates = {
        name: (
            sample.instructions / sample.cpu,
            sample.instructions / every[name].elapsed,
            sample.instructions / plain[name].cpu,
        )
        for name, sample in one.items()
    }
    ratios = {name: sample.cpu / sample.host for name, sample in one.items()}
    rates["the mix"] = tuple(map(statistics.harmonic_mean, zip(*rates.values(), strict=True)))
    ratios["the mix"] = statistics.geometric_mean(ratios.values())

    print("Millions of wave instructions a second, and one core's time as a multiple of the host's")
    print(f"| Kernel | One core | {len(cores)} cores | One core, without AVX2 | x host |")
    print("|---|---|---|---|---|")
    for name, row in rates.items():
        cells = [name, *(f"{rate / 1e6:.0f}" for rate in row), f"{ratios[name]:.1f}"]
        print(f"| {' | '.join(cells)} |")
    return 0 if rates["the mix"][0] >= GOAL else 1


if __name__ == "__main__":
    sys.exit(main())
