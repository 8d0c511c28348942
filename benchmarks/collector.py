"""How fast the collector decodes and stores packets, and in how many bytes.

The collector drains a spool of records like those of a training loop. Its peer is pyarrow, which
only writes the same rows, already decoded, to one file: with zstd, delta encoding for the columns
that rise, dictionaries for the others, long pages, and statistics for the integers. The last row
shows what that tuning gains. Runs are interleaved; the figures are medians of CPU time, with Arrow
held to one thread. With --timing each packet also has a GPU time, and the last of each burst come
late, so that every part has to be revised.

    python benchmarks/collector.py [--packets N] [--runs N] [--timing]
"""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from rocproxy.capture.decode.packets import PACKET_RECORD
from rocproxy.capture.recorder import FLUSH_BYTES
from rocproxy.capture.spool.layout import EventKind

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from capture.spools import BOOT, Recording, dispatch, packets

KERNELS = 300
QUEUES = 4
STEP = 1777  # packets in one pass of the program's loop
IN_FLIGHT = 100  # packets of a queue whose times are still to come
TARGET_RATE, TARGET_BYTES = 3e6, 12
PEER = "pyarrow, tuned"
RISING = ["index", "time", "doorbell", "depth", "kernarg", "start", "end"]


def address(kernel):
    return 0x7F3A_0000_0000 + 0x1A40 * kernel


def workload(count):
    """Return packets, and their records' other fields.

    The loop repeats, but not exactly: one grid in twenty depends on the data, a tenth of the
    packets are barriers at random places, and the gaps between launches are random, around 3 us.
    """
    random = np.random.default_rng(0)
    kernels = np.resize(random.zipf(1.2, STEP) % KERNELS, count)
    raw = np.tile(packets(dispatch(header=0x0B02)), (count, 1))
    halves, ints, words = raw.view(np.uint16), raw.view(np.uint32), raw.view(np.uint64)
    halves[:, 2] = random.choice([64, 128, 256, 1024], KERNELS)[kernels]
    ints[:, 3] = np.resize(random.integers(1, 4096, STEP), count) * halves[:, 2]
    varying = random.random(count) < 0.05
    ints[varying, 3] = random.integers(1, 4096, varying.sum()) * halves[varying, 2]
    ints[:, 7] = random.choice([0, 0, 4096, 32768], KERNELS)[kernels]
    words[:, 4] = address(kernels)
    kernarg_sizes = random.integers(1, 6, KERNELS) * 64
    words[:, 5] = 0x7F3B_0000_0000 + kernarg_sizes[kernels].cumsum() % (1 << 20)
    barriers = np.flatnonzero(random.random(count) < 0.1)
    words[barriers] = 0
    halves[barriers, 0] = 0x1503
    words[barriers, 7] = 0x7F3C_0000_0000 + np.arange(len(barriers)) % 64 * 128
    words[barriers[::4], 1] = 0x7F3C_0000_0000 + random.integers(0, 64, len(barriers[::4])) * 128
    return raw, {
        "ticks": (2 * random.lognormal(8, 0.5, count)).cumsum().astype(np.uint64),
        "depth": np.abs(random.integers(-1, 2, count).cumsum()),
    }


def send_times(process, queue, ticks, waiting):
    """Record the times of a queue's newest packets, but for the last few, which go to `waiting`."""
    indices = np.arange(process.next_index[queue] - len(ticks), process.next_index[queue])
    starts = BOOT + ticks.astype(np.int64) // 2 + 10_000
    ends = starts + np.diff(starts, append=starts[-1]) * 3 // 4
    times = np.concatenate([waiting.get(queue, np.empty((3, 0), int)), [indices, starts, ends]], 1)
    waiting[queue] = times[:, -IN_FLIGHT:]
    for piece in np.array_split(times[:, :-IN_FLIGHT], 4, axis=1):
        process.times(queue, *piece)


def collect(folder, raw, fields, backlog, timing):
    """Return the collector's CPU seconds and the trace. Without `backlog` it keeps up."""
    recording = Recording(folder, features={"timing": timing})
    process = recording.process()
    for kernel in range(KERNELS):
        name = f"elementwise_kernel_{kernel}_{'with_template_arguments_' * 6}"
        process.kernel(address(kernel), f"_Z{len(name)}{name}PfS_i")
    for queue in range(1, QUEUES + 1):
        process.queue(queue)
    seconds, burst = 0.0, FLUSH_BYTES // PACKET_RECORD.itemsize // QUEUES + 1
    waiting = {}
    for turn, start in enumerate(range(0, len(raw), burst)):
        rows, queue = slice(start, start + burst), 1 + turn % QUEUES
        process.submit(raw[rows], queue, **{name: one[rows] for name, one in fields.items()})
        if timing:
            send_times(process, queue, fields["ticks"][rows], waiting)
        ticks = int(fields["ticks"][rows][-1])
        process.event(EventKind.ANCHOR, ticks=ticks, boot_ns=BOOT + ticks // 2)
        if not backlog:
            seconds += cpu_seconds(recording.collector.poll)
    process.exit()
    seconds += cpu_seconds(lambda: recording.collector.finish(0))
    return seconds, recording.path


def cpu_seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def tuned(schema):
    """Return the options with which pyarrow writes these rows best."""
    return {
        "compression": "zstd",
        "column_encoding": dict.fromkeys(RISING, "DELTA_BINARY_PACKED"),
        "use_dictionary": [name for name in schema.names if name not in RISING],
        "write_statistics": [field.name for field in schema if pa.types.is_integer(field.type)],
        # In long pages, zstd finds that the program's loop repeats.
        "max_rows_per_page": 1 << 20,
        "data_page_size": 8 << 20,
    }


def write_with_pyarrow(table, options):
    """Return pyarrow's CPU seconds and stored bytes."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "peer.parquet"
        return cpu_seconds(lambda: pq.write_table(table, path, **options)), path.stat().st_size


def measure(raw, fields, timing):
    """Run each once, and return its CPU seconds and stored bytes."""
    results = {}
    for name, backlog in (("collector, keeping up", False), ("collector, backlog", True)):
        with tempfile.TemporaryDirectory() as folder:
            seconds, trace = collect(Path(folder), raw, fields, backlog, timing)
            results[name] = seconds, sum(path.stat().st_size for path in trace.rglob("*.*"))
            table = pq.read_table(trace / "packets")
    assert table.num_rows == len(raw)
    table = table.combine_chunks()
    results[PEER] = write_with_pyarrow(table, tuned(table.schema))
    results["pyarrow, defaults"] = write_with_pyarrow(table, {})
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--packets", type=int, default=2_000_000)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--timing", action="store_true")
    options = parser.parse_args()
    pa.set_cpu_count(1)
    raw, fields = workload(options.packets)
    runs = [measure(raw, fields, options.timing) for _ in range(options.runs)]
    seconds = {name: statistics.median(run[name][0] for run in runs) for name in runs[0]}
    peer, peer_size = seconds[PEER], runs[0][PEER][1]
    print(f"{'':24}{'M packets/s':>12}{'time / peer':>13}{'bytes/packet':>14}{'bytes / peer':>14}")
    for name, (_, size) in runs[0].items():
        rate = options.packets / seconds[name] / 1e6
        sizes = f"{size / options.packets:14.2f}{size / peer_size:14.2f}"
        print(f"{name:24}{rate:12.2f}{seconds[name] / peer:13.2f}{sizes}")
    if not options.timing:
        print(
            f"Targets: {TARGET_RATE / 1e6:.0f} M packets/s or more, {TARGET_BYTES} bytes or fewer."
        )


if __name__ == "__main__":
    main()
