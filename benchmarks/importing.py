"""How long an import takes, beside the least that a script would do with the same file.

For rocprofv3's CSV that is `pandas.read_csv`, and for HIP's log one regular expression a line.
Neither checks anything or writes a trace. Times are CPU seconds.

    python benchmarks/importing.py [--packets N]
"""

import argparse
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import cycle, islice
from pathlib import Path

import pandas as pd

from rocproxy.formats.import_.importing import import_trace

SAMPLE = Path(__file__).parents[1] / "tests" / "formats" / "data" / "llamacpp_kernel_trace.csv"
OTHER_LINES = 8  # for each packet, about as in a real log


def csv_lines(packets: int) -> Iterator[str]:
    header, *rows = SAMPLE.read_text().splitlines(keepends=True)
    yield header
    for number, cells in enumerate(islice(cycle(row.split(",", 6) for row in rows), packets), 1):
        yield ",".join([*cells[:5], str(number), cells[6]])


def log_lines(packets: int) -> Iterator[str]:
    for n in range(packets):
        prefix = f":5:rocvirtual.cpp           :1165: {10**10 + 9 * n} us: [pid:7 tid: 0x7f97102] "
        yield f"{prefix}Arg0: void* buf = ptr:0x7fb539f00000\n" * OTHER_LINES
        yield f"{prefix}ShaderName : kernel{n % 40}(float*)\n"
        yield (
            f"{prefix}SWq=0x7f95e4600000, HWq=0x7f95e4601000, id=1, Dispatch Header = 0xb02 "
            "(type=2, barrier=1, acquire=1, release=1), setup=3, grid=[4096, 1, 1], "
            "workgroup=[512, 1, 1], private_seg_size=0, group_seg_size=0, "
            f"kernel_obj={4096 + 64 * (n % 40):#x}, kernarg_address={64 * n:#x}, "
            f"completion_signal=0x0, correlation_id=0, rptr={n}, wptr={n}\n"
        )


def match_lines(path: Path) -> object:
    pattern = re.compile(r"HWq=(\w+).*Header = (\w+).*grid=\[(.*?)\].*kernel_obj=(\w+)")
    with path.open() as file:
        return [found.groups() for line in file if (found := pattern.search(line))]


def seconds(work: Callable[..., object], *arguments: Path) -> float:
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--packets", type=int, default=1_000_000)
    largest = parser.parse_args().packets
    print("source     packets      MB  import s  peer s   ratio")
    for name, lines, peer in (("csv", csv_lines, pd.read_csv), ("log", log_lines, match_lines)):
        for packets in (largest // 10, largest):
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, name)
                with path.open("w") as file:
                    file.writelines(lines(packets))
                ours, theirs = seconds(import_trace, path, Path(folder, "t")), seconds(peer, path)
                size = path.stat().st_size / 1e6
                print(
                    f"{name:6}{packets:12,}{size:8.0f}{ours:10.2f}{theirs:8.2f}{ours / theirs:8.2f}"
                )


if __name__ == "__main__":
    main()
