"""How long an import takes, beside the least that a script would do with the same file.

For rocprofv3's CSV that is `pandas.read_csv`, for HIP's log one regular expression a line, and for
PyTorch's JSON `json.loads`, which takes several times the file's size in memory. None of them
checks anything or writes a trace. Times are CPU seconds, and memory is the peak of a new process.

    python benchmarks/importing.py [--packets N] [--source NAME]
"""

import argparse
import json
import multiprocessing
import re
import resource
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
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


def pytorch_lines(packets: int) -> Iterator[str]:
    """Each launch has its Python frames, operators and arrows, as with `with_stack=True`."""
    yield '{"schemaVersion": 1, "traceEvents": [{"ph": "M", "name": "process_name"}'
    for n in range(packets):
        sizes = {"correlation": n, "grid": [36, 1, 1], "block": [256, 1, 1]}
        events = [
            ("python_function", f"model.py({n % 40}): forward", {"Python id": 2 * n}),
            ("python_function", "torch/nn/functional.py(9): linear", {"Python id": 2 * n + 1}),
            ("cpu_op", "aten::linear", {"External id": 2 * n, "Ev Idx": 2 * n}),
            ("cpu_op", "aten::addmm", {"External id": 2 * n + 1, "Input Dims": [[1, 512], []]}),
            ("cuda_runtime", "hipLaunchKernel", sizes | {"shared memory": 0}),
            ("ac2g", "ac2g", {}),
            ("kernel", f"void kernel<{n % 40}>(float*)", sizes | {"device": 2, "stream": 0}),
        ]
        for depth, (category, name, args) in enumerate(events):
            event = {"ph": "X", "cat": category, "name": name, "pid": 700, "tid": 700}
            times = {"ts": 2 * 10**12 + 20 * n + depth + 0.125, "dur": 15.5 - 2 * depth}
            yield ",\n" + json.dumps(event | times | {"args": args})
    yield "]}"


def load_json(path: Path) -> object:
    return json.loads(path.read_bytes())


def match_lines(path: Path) -> object:
    pattern = re.compile(r"HWq=(\w+).*Header = (\w+).*grid=\[(.*?)\].*kernel_obj=(\w+)")
    with path.open() as file:
        return [found.groups() for line in file if (found := pattern.search(line))]


def measure(work: Callable[..., object], *arguments: Path) -> tuple[float, float]:
    """Return the CPU seconds that some work takes, and its process's peak memory in MiB."""
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure_alone(work: Callable[..., object], *arguments: Path) -> tuple[float, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, work, *arguments).result()


def run_import(path: Path, output: Path) -> None:
    import_trace(path, output)


SOURCES = {
    "csv": (csv_lines, pd.read_csv),
    "log": (log_lines, match_lines),
    "pytorch": (pytorch_lines, load_json),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--packets", type=int, default=1_000_000)
    parser.add_argument("--source", choices=SOURCES, action="append")
    options = parser.parse_args()
    print("source      packets      MB  import s     MiB  peer s     MiB   ratio")
    for name in options.source or SOURCES:
        lines, peer = SOURCES[name]
        for packets in (options.packets // 10, options.packets):
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, name)
                with path.open("w") as file:
                    file.writelines(lines(packets))
                ours, our_memory = measure_alone(run_import, path, Path(folder, "t"))
                theirs, their_memory = measure_alone(peer, path)
                print(
                    f"{name:7}{packets:12,}{path.stat().st_size / 1e6:8.0f}{ours:10.2f}"
                    f"{our_memory:8.0f}{theirs:8.2f}{their_memory:8.0f}{ours / theirs:8.2f}"
                )


if __name__ == "__main__":
    main()
