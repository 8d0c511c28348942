"""The time of `rocproxy baseline` and `check` on many distinct kernels, and the file's length.

The traces are written directly. Each step launches every kernel once, and in the changed trace it
launches one of them twice. Times are those of whole commands.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from capture.spools import Recording, dispatch, packets
from support.launch import ROCPROXY

STEPS = 3
BASELINE_RUNS = 3


def write_trace(folder: Path, kernels: int, is_changed: bool) -> Path:
    folder.mkdir()
    recording = Recording(folder)
    process = recording.process()
    addresses = [0x1000 + 64 * kernel for kernel in range(kernels)]
    for kernel, address in enumerate(addresses):
        process.kernel(address, f"_Z5layerILi{kernel}EEvPf")
    if is_changed:
        addresses.append(addresses[kernels // 2])
    process.queue(size=16384)
    process.submit(np.tile(packets(*map(dispatch, addresses)), (STEPS, 1)))
    process.exit()
    return recording.finish().path


def measure(title: str, status: int, *arguments: object) -> None:
    """Run a command that must end with `status`, and print its times."""

    def cpu_seconds() -> float:
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        return used.ru_utime + used.ru_stime

    cpu, wall = cpu_seconds(), time.monotonic()
    result = subprocess.run([ROCPROXY, *map(str, arguments)], capture_output=True, text=True)
    cpu, wall = cpu_seconds() - cpu, time.monotonic() - wall
    output = result.stdout + result.stderr
    if result.returncode != status:
        sys.exit(f"{title} ended with {result.returncode}, not {status}:\n{output}")
    lines = len(output.splitlines())
    print(f"  {title:20} {wall:6.1f} s {cpu:6.1f} s of CPU {lines:7,} lines printed", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernels", type=int, nargs="+", default=[20_000], metavar="N")
    for kernels in parser.parse_args().kernels:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "app.toml")
            same = write_trace(Path(folder, "same"), kernels, is_changed=False)
            changed = write_trace(Path(folder, "changed"), kernels, is_changed=True)
            print(f"{kernels:,} kernels")
            measure("baseline", 0, "baseline", file, *["--trace", same] * BASELINE_RUNS)
            lines, size = len(file.read_text().splitlines()), file.stat().st_size
            measure("check that holds", 0, "check", file, "--trace", same)
            measure("check that fails", 1, "check", file, "--trace", changed)
            measure("baseline, to accept", 0, "baseline", file, "--trace", changed)
            print(f"  The file has {lines:,} lines and {size:,} bytes.")


if __name__ == "__main__":
    main()
