"""How long `rocproxy diff` takes, beside GNU diff on the same sequences as lines of text.

Both are whole commands, timed in CPU seconds. rocproxy also starts Python, reads the traces, counts
and folds. With --ranks it looks for the one odd rank among N instead.

    python benchmarks/diff.py [--packets N] [--limit SECONDS] [--ranks N]
"""

import argparse
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from capture.spools import Recording, dispatch, packets

KERNELS = 300
ROCPROXY = Path(sys.executable).with_name("rocproxy")


def cases(size: int) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    rng = np.random.default_rng(1)
    loop, noise = np.resize(rng.integers(1, KERNELS, 1777), size), rng.integers(1, KERNELS, size)
    yield "one change", loop, np.insert(loop, size // 2, 0)
    yield "each step of 3", np.resize([1, 2, 3], size), np.resize([1, 0, 3], size)
    yield "each step of 1,777", loop, np.insert(loop, np.arange(9, size, 1777), 0)
    yield "1% at random", noise, np.where(rng.random(size) < 0.01, 0, noise)
    yield "wholly different", noise, rng.integers(1, KERNELS, size)
    yield "two kernels, random", noise % 2, rng.integers(0, 2, size)


def record(folder: Path, ranks: list[np.ndarray]) -> Path:
    folder.mkdir()
    recording = Recording(folder)
    table = packets(*(dispatch(0x1000 + 64 * kernel) for kernel in range(KERNELS)))
    for rank, kernels in enumerate(ranks):
        process = recording.process(100 + rank, variables=[f"RANK={rank}"])
        for kernel in np.unique(kernels).tolist():
            process.kernel(0x1000 + 64 * kernel, f"kernel{kernel}")
        process.queue(1)
        process.submit(table[kernels])
        process.exit()
    path: Path = recording.finish().path
    return path


def timed(*command: str | Path, limit: float | None = None) -> tuple[float, str | None]:
    """Return the CPU seconds of a command that finds a difference, and its output if it ended."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    output = None
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=limit)
        if done.returncode != 1 or done.stderr:
            sys.exit(f"{command[0]} exited with {done.returncode}: {done.stderr}")
        output = done.stdout
    except subprocess.TimeoutExpired:
        pass
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, output


def compare(name: str, a: np.ndarray, b: np.ndarray, limit: float, folder: Path) -> None:
    for side, kernels in (("a", a), ("b", b)):
        (folder / f"{side}.txt").write_text("".join(f"kernel{k}\n" for k in kernels.tolist()))
    ours, shown = timed(ROCPROXY, "diff", record(folder / "a", [a]), record(folder / "b", [b]))
    peer, text = timed("diff", folder / "a.txt", folder / "b.txt", limit=limit)
    note = "cut short" * ("Cut short" in str(shown)) + " (diff was stopped)" * (text is None)
    print(f"{name:20}  {ours:10.2f}  {peer:6.2f}  {ours / peer:6.2f}  {note}", flush=True)


def find_rank(ranks: int, size: int, folder: Path) -> None:
    usual = np.resize([1, 2, 3], size // ranks)
    job = record(folder / "job", [usual] * (ranks - 1) + [np.insert(usual, 1, 0)])
    seconds, shown = timed(ROCPROXY, "diff", "--ranks", job)
    print(f"{seconds:.2f} s:", next(line for line in str(shown).splitlines() if "against" in line))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--packets", type=int, default=1_000_000)
    parser.add_argument("--limit", type=float, default=60, help="when to stop GNU diff")
    parser.add_argument("--ranks", type=int)
    options = parser.parse_args()
    if options.ranks:
        with tempfile.TemporaryDirectory() as folder:
            return find_rank(options.ranks, options.packets, Path(folder))
    print(f"{'case':20}  rocproxy s  diff s   ratio")
    for case in cases(options.packets):
        with tempfile.TemporaryDirectory() as folder:
            compare(*case, options.limit, Path(folder))


if __name__ == "__main__":
    main()
