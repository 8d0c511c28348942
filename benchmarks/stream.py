"""How far behind the program `rocproxy.stream` is, beside a pipe that the same program writes."""

import os
import statistics
import tempfile
import threading
import time
from pathlib import Path

from contenders import HERE, build, installed_runtimes

import rocproxy


def now() -> int:
    return time.clock_gettime_ns(time.CLOCK_BOOTTIME)


def read_pipe(descriptor: int, delays: list[int]) -> None:
    with os.fdopen(descriptor) as lines:
        delays.extend(now() - int(line) for line in lines)


def measure(packets_a_second: int, folder: Path) -> dict[str, list[int]]:
    """Return the delays in ns: of each batch's oldest packet, and of each line."""
    delays: dict[str, list[int]] = {"stream": [], "pipe": []}
    reading, writing = os.pipe()
    peer = threading.Thread(target=read_pipe, args=[reading, delays["pipe"]])
    peer.start()
    command = [build(HERE / "programs" / "steady.cpp"), str(packets_a_second // 100)]
    env = installed_runtimes()[0].environment()
    batches = rocproxy.stream(command, output=folder, sim=True, env=env, stdout=writing)
    os.close(writing)
    delays["stream"] += (now() - int(batch["time"].min()) for batch in batches)
    peer.join()
    return delays


def main() -> None:
    print("packets/s  reader  median ms  worst ms")
    for rate in (100, 10_000, 300_000):
        with tempfile.TemporaryDirectory() as folder:
            for name, delays in measure(rate, Path(folder)).items():
                median, worst = statistics.median(delays) / 1e6, max(delays) / 1e6
                print(f"{rate:9,}  {name:6}  {median:9.1f}  {worst:8.1f}")


if __name__ == "__main__":
    main()
