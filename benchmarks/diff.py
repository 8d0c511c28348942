"""The time and memory of `rocproxy diff`, beside GNU diff on the same sequences as lines of text.

Both are whole commands. Time is CPU seconds, and memory is the peak resident size of the largest
process. rocproxy also starts Python, reads the traces, counts and folds. GNU diff has no
counterpart for the cases with threads, times or ranks.

    python benchmarks/diff.py [--packets N ...] [--case NAME] [--limit SECONDS] [--ranks N]
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from capture.spools import Recording, dispatch, packets

KERNELS = 300
STEP = 1777
BATCH = 1 << 14
ROCPROXY = Path(sys.executable).with_name("rocproxy")

# A child's peak includes the size of its parent at the fork, so a small process starts it.
MEASURE = """
import resource, subprocess, sys
limit, report, *command = sys.argv[1:]
try:
    status = subprocess.run(command, timeout=float(limit) or None).returncode
except subprocess.TimeoutExpired:
    status = "stopped"
used = resource.getrusage(resource.RUSAGE_CHILDREN)
with open(report, "w") as file:
    print(status, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, file=file)
"""


@dataclass(frozen=True)
class Case:
    """The kernel of each packet on both sides, and how the packets are sent."""

    a: np.ndarray
    b: np.ndarray
    threads: int = 1  # They take turns, packet by packet.
    timed: bool = False
    own_grids: bool = False  # Each packet gets a grid size that no other has.
    ranks: int = 1  # With more, one trace has a last rank that sends `b`, and the others send `a`.


def cases(size: int, ranks: int) -> dict[str, Callable[[], Case]]:
    rng = np.random.default_rng(1)
    loop, noise = np.resize(rng.integers(1, KERNELS, STEP), size), rng.integers(1, KERNELS, size)
    other_noise, share = rng.integers(1, KERNELS, size), loop[: size // ranks]
    return {
        "equal": lambda: Case(loop, loop),
        "one change": lambda: Case(loop, np.insert(loop, size // 2, 0)),
        "one at the end": lambda: Case(loop, np.append(loop, 0)),
        "each step of 3": lambda: Case(np.resize([1, 2, 3], size), np.resize([1, 0, 3], size)),
        "each step of 1,777": lambda: Case(loop, np.insert(loop, np.arange(9, size, STEP), 0)),
        "1% at random": lambda: Case(noise, np.where(rng.random(size) < 0.01, 0, noise)),
        "wholly different": lambda: Case(noise, other_noise),
        "two kernels, random": lambda: Case(noise % 2, other_noise % 2),
        "no two packets alike": lambda: Case(loop, loop + 1, own_grids=True),
        "1,000 threads": lambda: Case(loop, np.where(loop == loop[0], 0, loop), threads=1000),
        "timed": lambda: Case(loop, np.append(loop, 0), timed=True),
        "one odd rank": lambda: Case(share, np.insert(share, 1, 0), ranks=ranks),
    }


def record(folder: Path, ranks: list[np.ndarray], case: Case) -> Path:
    folder.mkdir()
    recording = Recording(folder, features={"timing": case.timed})
    table = packets(*(dispatch(0x1000 + 64 * kernel) for kernel in range(KERNELS + 1)))
    for rank, kernels in enumerate(ranks):
        process = recording.process(100 + rank, variables=[f"RANK={rank}"], max_chunks=1 << 16)
        for kernel in np.unique(kernels).tolist():
            process.kernel(0x1000 + 64 * kernel, f"kernel{kernel}")
        process.queue(1)
        for indices in np.split(np.arange(len(kernels)), range(BATCH, len(kernels), BATCH)):
            raw = table[kernels[indices]]
            if case.own_grids:
                raw.view(np.uint32)[:, 3] = indices + 1
            process.submit(raw, tid=1 + indices % case.threads)
            if case.timed:
                for some in np.array_split(indices, 32):
                    process.times(1, some, 6 * 10**9 + some, 6 * 10**9 + some + 1)
        process.exit()
    path: Path = recording.finish().path
    return path


def measure(folder: Path, status: int, *command: str | Path, limit: float = 0) -> tuple[str, str]:
    """Run a command that should exit with `status`. Return its two figures, and a remark."""
    report = folder / "report"
    measuring = [sys.executable, "-c", MEASURE, str(limit), report, *command]
    done = subprocess.run(measuring, capture_output=True, text=True, check=True)
    ending, seconds, peak = report.read_text().split()
    if ending not in (str(status), "stopped") or done.stderr:
        sys.exit(f"{command[0]} exited with {ending}: {done.stderr}")
    figures = f"{float(seconds):8.2f}{float(peak):7.0f}"
    if ending == "stopped":
        return figures, "GNU diff was stopped."
    return figures, "The alignment was cut short." if "Cut short" in done.stdout else ""


def compare(case: Case, limit: float, folder: Path) -> str:
    status = 0 if np.array_equal(case.a, case.b) else 1
    if case.ranks > 1:
        job = record(folder / "job", [case.a] * (case.ranks - 1) + [case.b], case)
        return "  ".join(measure(folder, status, ROCPROXY, "diff", "--ranks", job))
    traces = record(folder / "a", [case.a], case), record(folder / "b", [case.b], case)
    ours, remark = measure(folder, status, ROCPROXY, "diff", *traces)
    if not limit or case.threads > 1 or case.timed or case.own_grids:
        return f"{ours}  {remark}"
    texts = folder / "a.txt", folder / "b.txt"
    for path, kernels in zip(texts, (case.a, case.b), strict=True):
        path.write_text("".join(f"kernel{kernel}\n" for kernel in kernels.tolist()))
    peer, peer_remark = measure(folder, status, "diff", *texts, limit=limit)
    return f"{ours}{peer}  {remark} {peer_remark}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--packets", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--case", action="append", choices=list(cases(10, 1)), metavar="NAME")
    parser.add_argument("--limit", type=float, default=60, help="when to stop GNU diff; 0 skips it")
    parser.add_argument("--ranks", type=int, default=64, help="in the case of one odd rank")
    options = parser.parse_args()
    for size in options.packets:
        print(f"{f'{size:,} a side':22}{'rocproxy s, MiB':>15}{'diff s, MiB':>15}")
        for name, case in cases(size, options.ranks).items():
            if not options.case or name in options.case:
                with tempfile.TemporaryDirectory() as folder:
                    print(f"{name:22}{compare(case(), options.limit, Path(folder))}", flush=True)


if __name__ == "__main__":
    main()
