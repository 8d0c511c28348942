"""How fast `rocproxy export` is in each format, and how much memory it takes.

Each export is a whole command, timed in CPU seconds. Beside it, on one part of the same packets:
Perfetto's own Python builder, pandas' to_csv, and json.dumps of flat records.

    python benchmarks/export.py [--packets N]... [--to FORMAT]... [--untimed] [--no-calls]
                                [--folder DIR]

A HIP call sends each packet, and the peers write its row too. The output is written to DIR, and
takes up to 700 bytes a packet.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from perfetto.trace_builder.proto_builder import StreamingTraceProtoBuilder

import rocproxy
from rocproxy.formats import EXPORTERS

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.large import write_job

ROCPROXY = Path(sys.executable).with_name("rocproxy")
PART_ROWS = 50_000
SHAPE = [f"{size}_{axis}" for size in ("workgroup", "grid") for axis in "xyz"]


def export(trace: Path, to: str, folder: Path) -> tuple[float, int, int]:
    """Return the CPU seconds, peak memory and output bytes of one export."""
    with tempfile.TemporaryDirectory(dir=folder) as output:
        # A child's peak starts from its parent's size, so a small process stands between.
        measure = (
            "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
            "print(*resource.getrusage(resource.RUSAGE_CHILDREN)[:3], file=sys.stderr)"
        )
        command = [ROCPROXY, "export", trace, "--to", to, "-o", f"{output}/out", "--json"]
        done = subprocess.run(
            [sys.executable, "-c", measure, *command], capture_output=True, check=True
        )
    user, system, peak_kib = map(float, done.stderr.split())
    return user + system, int(peak_kib) << 10, json.loads(done.stdout)["bytes"]


def peer(to: str, packets: pd.DataFrame, calls: pd.DataFrame) -> float:
    """Return the CPU seconds that the usual way takes for a packet and its call."""
    shown = packets[["queue", "tid", "index", "kernel", "time", "lds", "scratch", *SHAPE]]
    shown_calls = calls[["api", "pid", "tid", "call", "start", "end"]]
    with Path(os.devnull).open("wb") as sink:
        began = time.process_time()
        if to == "perfetto":
            builder = StreamingTraceProtoBuilder(sink)
            for moment in packets["time"].tolist() + calls["start"].tolist():
                for kind in (1, 2):  # the start and end of a slice with no arguments
                    packet = builder.create_packet()
                    packet.timestamp, packet.trusted_packet_sequence_id = moment, 1
                    event = packet.track_event
                    event.type, event.track_uuid, event.name_iid = kind, 1, 1
                    builder.write_packet(packet)
        elif to == "rocprofv3-json":
            for rows in (shown, shown_calls):
                sink.write(json.dumps(rows.to_dict("records")).encode())
        else:
            for rows in (packets, calls) if to == "csv" else (shown, shown_calls):
                rows.to_csv(sink, index=False)
        return (time.process_time() - began) / len(packets)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--packets", type=int, action="append")
    parser.add_argument("--to", choices=EXPORTERS, action="append")
    parser.add_argument("--untimed", action="store_true")
    parser.add_argument("--no-calls", action="store_true")
    parser.add_argument("--folder", type=Path)
    options = parser.parse_args()
    print("format              packets   CPU s  us/packet  peer us  ratio  peak MiB  B/packet")
    for wanted in options.packets or [1_000_000, 10_000_000]:
        with tempfile.TemporaryDirectory(dir=options.folder) as name:
            folder, parts = Path(name), max(wanted // PART_ROWS, 1)
            features = {"timing": not options.untimed, "calls": not options.no_calls}
            path = write_job(folder, ranks=1, parts_each=parts, rows=PART_ROWS, **features)
            trace, count = rocproxy.load(path), parts * PART_ROWS
            packets = next(trace.scan("packets"))
            calls = trace.calls if options.no_calls else next(trace.scan("calls"))
            for to in options.to or EXPORTERS:
                seconds, peak, size = export(path, to, folder)
                ours, theirs = 1e6 * seconds / count, 1e6 * peer(to, packets, calls)
                print(
                    f"{to:14}  {count:11,}  {seconds:6.1f}  {ours:9.2f}  {theirs:7.2f}  "
                    f"{ours / theirs:5.2f}  {peak >> 20:8}  {size // count:8}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
