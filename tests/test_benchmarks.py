"""The comparison with peers still runs. Its times are not judged here."""

import sys

from support.launch import run_process
from support.programs import ROOT


def test_the_peers_benchmark_counts_each_tracers_packets_against_those_sent():
    options = ["--runtime", "5.2", "--only", "raw", "--rounds", 1, "--samples", 1]
    options += ["--also", "other", "UNUSED=1", "echo 7"]

    lines = run_process([sys.executable, ROOT / "benchmarks/peers.py", *options]).stdout.split("\n")

    header, _, *rows = (line[2:-2].split(" | ") for line in lines if line.startswith("|"))
    assert {row[0]: row[header.index("Packets captured")] for row in rows} == {
        "untraced": "0 of 4,100",
        "untraced again (the noise)": "0 of 4,100",
        "intercept queue": "0 of 4,100",
        "AMD_LOG_LEVEL=5": "0 of 4,100",
        "rocproxy": "4,100 of 4,100",
        "rocproxy --no-calls": "4,100 of 4,100",
        "rocproxy --timing": "4,100 of 4,100",
        "other": "7 of 4,100",
    }
