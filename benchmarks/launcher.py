"""What `rocproxy trace` costs before a program, after it, while it idles, and in a flood.

Bytecode is cached first, as `pip install` does. Start and end are medians of interleaved runs.

    python benchmarks/launcher.py [start] [end] [idle] [flood] [--runs N] [--packets N]
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from contenders import HERE, ROCPROXY, build, installed_runtimes

import rocproxy

NOW = ["date", "+%s%N"]
IDLE_SECONDS = 8
SETTLING_SECONDS = 3


class Bench:
    """Runs commands on the oldest runtime, with a scratch folder for their traces."""

    def __init__(self, folder, options):
        self.trace, self.options = folder / "trace", options
        self._env = installed_runtimes()[0].environment()
        self._env["PYTHONPYCACHEPREFIX"] = str(folder / "bytecode")
        self._env.pop("PYTHONDONTWRITEBYTECODE", None)

    def traced(self, *flags):
        return [ROCPROXY, "trace", "--sim", "--force", "-o", self.trace, *flags, "--"]

    def open(self, command):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        return subprocess.Popen([*map(str, command)], env=self._env, text=True, **pipes)

    def around(self, command):
        """Return the ms before and after the time that a command prints last."""
        began = time.time_ns()
        with self.open(command) as process:
            printed = int(process.stdout.read().split()[-1])
        assert process.returncode == 0, command
        return (printed - began) / 1e6, (time.time_ns() - printed) / 1e6

    def show_medians(self, title, commands, side):
        """Print the time before (`side` 0) or after (1). The first command is the peer."""
        runs = [
            {name: self.around(command)[side] for name, command in commands.items()}
            for _ in range(1 + self.options.runs)
        ][1:]
        medians = {name: statistics.median(run[name] for run in runs) for name in commands}
        peer = next(iter(medians.values()))
        print(f"\n{title:52}{'ms':>8}{'least':>8}{'/ peer':>8}")
        for name, median in medians.items():
            least = min(run[name] for run in runs)
            print(f"  {name:50}{median:8.0f}{least:8.0f}{median / peer:8.2f}")


def python(statements):
    return [sys.executable, "-c", statements]


def start(bench):
    become = f"os.execvp('date', {NOW})"
    needed = "dataclasses, json, pathlib, shlex, signal, subprocess, tempfile"
    commands = {
        "Python with click": python(f"import click, os; {become}"),
        "and the standard modules that a launch needs": python(
            f"import click, os, {needed}; {become}"
        ),
        "rocproxy trace": [*bench.traced(), *NOW],
    }
    bench.show_medians("Before the program starts", commands, side=0)


def end(bench):
    # The shell is the program: it prints the time as the last thing that it does.
    program = [build(HERE / "programs" / "flood.cpp"), 1000]
    small, lingering = (
        ["sh", "-c", f'"$@" && sleep {seconds} && exec {" ".join(NOW)}', "sh", *program]
        for seconds in (0, 1)
    )
    loading = "import os, time; print(time.time_ns(), flush=True); import pandas; os._exit(0)"
    commands = {
        "importing pandas": python(loading),
        "a program that ends at once": [*bench.traced(), *NOW],
        "1,000 packets, sent at once": [*bench.traced(), *small],
        "the same, --quiet": [*bench.traced("--quiet"), *small],
        "the same, --timing": [*bench.traced("--timing"), *small],
        "--timing, a second before the end": [*bench.traced("--timing"), *lingering],
    }
    bench.show_medians("After it ends (target: 500)", commands, side=1)


def cpu_ns(process):
    """Return the CPU time of a process's threads. Unlike psutil's, it is not rounded to 10 ms."""
    threads = Path(f"/proc/{process.pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads)


def idle(bench):
    """The program has used a queue, and waits for its stdin."""
    program = build(HERE / "programs" / "submit.cpp")
    print(f"\n{'While it idles, % of a core (target: 1)':44}{'program':>8}{'others':>8}{'all':>8}")
    for name, launcher in (("untraced", [ROCPROXY, "sim"]), ("rocproxy trace", bench.traced())):
        with bench.open([*launcher, program, 1]) as running:
            print(file=running.stdin, flush=True)
            running.stdout.readline()
            time.sleep(SETTLING_SECONDS)
            root = psutil.Process(running.pid)
            used = {one: -cpu_ns(one) for one in (root, *root.children(recursive=True))}
            time.sleep(IDLE_SECONDS)
            used = {one: (ns + cpu_ns(one)) / 1e7 / IDLE_SECONDS for one, ns in used.items()}
            own = sum(share for one, share in used.items() if program.samefile(one.exe()))
            running.communicate()
        total = sum(used.values())
        print(f"  {name:42}{own:8.2f}{total - own:8.2f}{total:8.2f}")


def peak_mib(running):
    """Wait for a process, and return its own peak of resident memory, without its children's."""
    peak = 0
    while running.poll() is None:
        with suppress(IndexError):  # It has just ended.
            status = Path(f"/proc/{running.pid}/status").read_text()
            peak = int(status.split("VmHWM:")[1].split()[0])
        time.sleep(0.02)
    return peak / 1024


def flood(bench):
    packets = bench.options.packets
    program = [build(HERE / "programs" / "flood.cpp"), packets]
    print(f"\n{f'{packets:,} packets at full rate':36}{'M packets/s':>12}{'seconds in all':>16}")
    for name, launcher in (("untraced", [ROCPROXY, "sim"]), ("rocproxy trace", bench.traced())):
        began = time.monotonic()
        with bench.open([*launcher, *program]) as running:
            peak = peak_mib(running)
            rate = packets / float(running.stdout.read()) / 1e6
        print(f"  {name:34}{rate:12.2f}{time.monotonic() - began:16.1f}")
    trace = rocproxy.load(bench.trace)
    stored = sum(path.stat().st_size for path in bench.trace.rglob("*.*"))
    print(
        f"  Recorded {trace.count('packets'):,}, complete: {trace.complete}. Collector: "
        f"{peak:.0f} MiB (target: 1,024). {stored / packets:.2f} bytes a packet (target: 12)."
    )


def main():
    parts = {part.__name__: part for part in (start, end, idle, flood)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=parts, help=", ".join(parts))
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--packets", type=int, default=20_000_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in options.parts:
            parts[name](Bench(Path(folder), options))


if __name__ == "__main__":
    main()
