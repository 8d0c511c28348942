"""Time and memory of `summary`, `check` and `export` on a trace, and on one ten times as large.

The peer is plain pandas, which reads the same parts one by one and only counts packets by kernel,
kind, queue and range. It checks no file and looks for no findings. Each is a whole command. Memory
is the peak of all its processes together, with shared pages counted once.

    python benchmarks/scale.py [--packets N] [--ranks N] [--timing] [--calls] [--only NAME ...]
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

ROCPROXY = Path(sys.executable).with_name("rocproxy")
TESTS = Path(__file__).parents[1] / "tests"

# In a process of its own, or each command would inherit this one's peak memory.
MAKE = """
import json, pathlib, sys
from support.large import write_job
write_job(pathlib.Path(sys.argv[1]), **json.loads(sys.argv[2]))
"""
PEER = """
import collections, json, pathlib, sys
import pandas as pd
totals = {name: collections.Counter() for name in ("kernel", "kind", "queue", "range")}
for path in sorted(pathlib.Path(sys.argv[1], "packets").glob("*.parquet")):
    part = pd.read_parquet(path, columns=[*totals])
    for name, total in totals.items():
        total.update(part[name].value_counts().to_dict())
print(json.dumps(totals["kernel"]))
"""


class Cost(NamedTuple):
    seconds: float
    cpu: float
    mebibytes: float


def measure(command: list[str | Path], output: Path) -> Cost:
    start, peak = time.perf_counter(), 0
    with output.open("w") as file:
        process = psutil.Popen(command, stdout=file)
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        with suppress(psutil.Error):
            family = [process, *process.children()]
            peak = max(peak, sum(one.memory_full_info().pss for one in family))
        time.sleep(0.1)
    _, status, usage = ended
    if status:
        sys.exit(f"{command[1]} ended with wait status {status}: {output.read_text()[:2000]}")
    peak = max(peak, usage.ru_maxrss << 10)
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak / (1 << 20))


def commands(folder: Path) -> dict[str, list[str | Path]]:
    job, out = folder / "job", folder / "out"
    return {
        "pandas": [sys.executable, "-c", PEER, job],
        "summary": [ROCPROXY, "summary", job, "--json"],
        "check": [ROCPROXY, "check", folder / "run.toml", "--trace", job],
        "check-range": [ROCPROXY, "check", folder / "step.toml", "--trace", job, "--range", "step"],
        **{
            f"export-{name}": [ROCPROXY, "export", job, "--to", name, "-o", out / name]
            for name in ("perfetto", "csv")
        },
    }


def run(packets: int, options: argparse.Namespace, folder: Path) -> dict[str, Cost]:
    rows = min(options.part_rows, packets // options.ranks) // 200 * 200
    shape = {"ranks": options.ranks, "parts_each": packets // options.ranks // rows, "rows": rows}
    kind = {name: getattr(options, name) for name in ("timing", "calls", "numbered_steps")}
    make = [sys.executable, "-c", MAKE, folder, json.dumps(shape | kind)]
    subprocess.run(make, check=True, env=os.environ | {"PYTHONPATH": str(TESTS)})
    packets, costs = options.ranks * shape["parts_each"] * rows, {}
    for name, command in commands(folder).items():
        if name not in ("pandas", *(options.only or [name])):
            continue
        if name == "check-range" and options.numbered_steps:
            continue  # no name repeats
        if name.startswith("check"):
            measure([ROCPROXY, "baseline", *command[2:]], folder / "baseline.txt")
        (folder / "out").mkdir()
        cost = costs[name] = measure(command, folder / f"{name}.txt")
        shutil.rmtree(folder / "out")
        print(
            f"{name:16}{packets:13,}{cost.seconds:9.1f}{cost.cpu:9.1f}{cost.mebibytes:7.0f}"
            f"{cost.seconds / costs['pandas'].seconds:10.2f}",
            flush=True,
        )
    if "summary" in costs:
        ours, peer = (json.loads((folder / f"{n}.txt").read_text()) for n in ("summary", "pandas"))
        kernels = {row["kernel"]: row["dispatches"] for row in ours["kernels"]}
        if (ours["complete"], ours["packets"], kernels) != (True, packets, peer):
            sys.exit("The summary is incomplete, or disagrees with pandas.")
    return costs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--packets", type=int, default=100_000_000, help="in the larger trace")
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--part-rows", type=int, default=100_000)
    parser.add_argument("--timing", action="store_true", help="give the packets GPU times")
    parser.add_argument("--calls", action="store_true", help="give each packet a HIP call")
    parser.add_argument("--numbered-steps", action="store_true", help="a new range name each step")
    parser.add_argument("--only", nargs="+", choices=[*commands(Path())])
    options = parser.parse_args()
    if min(options.packets // 10 // options.ranks, options.part_rows) < 200:
        parser.error("a part needs 200 packets, in the smaller trace too")
    print(f"{'':16}{'packets':>13}{'wall s':>9}{'CPU s':>9}{'MiB':>7}{'/ pandas':>10}")
    runs = []
    for packets in (options.packets // 10, options.packets):
        with tempfile.TemporaryDirectory() as folder:
            runs.append(run(packets, options, Path(folder)))
    print("\nTen times the packets cost:")
    for (name, small), large in zip(runs[0].items(), runs[1].values(), strict=True):
        wall, cpu = large.seconds / small.seconds, large.cpu / small.cpu
        print(f"{name:16}{wall:5.1f} x the time, {cpu:4.1f} x the CPU time")


if __name__ == "__main__":
    main()
