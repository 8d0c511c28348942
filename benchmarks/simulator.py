"""How quick the simulated GPU is when it shares one core with a spinning HIP program.

    python benchmarks/simulator.py

Set LD_LIBRARY_PATH to measure another ROCm. Exits with 1 if a target is missed.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from rocproxy.native import library
from rocproxy.runner.simulator import Simulator

SOURCE = Path(__file__).with_name("programs") / "round_trip.hip"
COMPILER = ("hipcc", "-O2", "-std=c++17", "-pthread")
ROUND_TRIP_TARGET_US = 300
IDLE_TARGET = 0.02


def measure() -> dict:
    """Build the program and run it, with all its threads on one core."""
    simulator = Simulator()
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "round_trip"
        subprocess.run(
            [*COMPILER, f"--offload-arch={simulator.arch}", SOURCE, "-o", program],
            env={**os.environ, "HIP_PLATFORM": "amd", "LD_LIBRARY_PATH": ""},
            check=True,
        )
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        variables = {**os.environ, **simulator.environment(), "LD_PRELOAD": str(library("sim"))}
        return json.loads(subprocess.check_output([program], env=variables))


def main() -> int:
    """Print each figure beside its peer."""
    figures = measure()
    peer = figures["thread"][0]
    print(f"{'One core':42} {'median':>9} {'90%':>9} {'x peer':>7}")
    for key, label in (
        ("thread", "peer: to another thread and back"),
        ("busy", "launch and synchronize"),
        ("paused", "launch and synchronize after 10 ms idle"),
    ):
        median, tail = figures[key]
        print(f"{label:42} {median:6.1f} us {tail:6.1f} us {median / peer:7.1f}")
    idle, polling = figures["idle"], figures["polling"]
    print(f"{'peer: a thread that wakes every ms':42} {polling:9.2%} of a core")
    print(f"{'idle GPU':42} {idle:9.2%} of a core {idle / polling:7.1f}")
    slowest = max(figures["busy"][0], figures["paused"][0])
    return 0 if slowest < ROUND_TRIP_TARGET_US and idle < IDLE_TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
