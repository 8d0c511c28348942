"""GPU times and copies in `rocproxy summary` and `rocproxy packets`."""

import json

import pytest
from capture.spools import Recording, numbered
from capture.timeline import record_timeline

from rocproxy.text import duration, size

OVERVIEW = (
    "Copies: 4: 3 of 1.00 MiB in all, and 1 of unknown size.\n"
    "Times: simulated, so they mean nothing. Unknown, and left out of the sums: 2 dispatches, "
    "1 barrier, 1 copy. Launch latency: 53.0 us on average, 10.0 us to 100 us.\n"
)
KERNELS_AND_COPIES = """
  Calls  Timed    Total  Share     Mean      Min      Max  Latency  Your kernels
      3      2   400 us  80.0%   200 us   100 us   300 us  50.0 us  gemm
      2      2  60.0 us  12.0%  30.0 us  20.0 us  40.0 us  32.5 us  relu
      1      0        -      -        -        -        -        -  hang

  Calls    Total  Share     Mean      Min      Max  Latency  HIP's own kernels
      1  40.0 us   8.0%  40.0 us  40.0 us  40.0 us   100 us  __amd_rocclr_copyBuffer

  Direction       Copies      Bytes     Time         Rate
  host_to_device       2  1,048,672  1.00 ms  1,000 MiB/s
  device_to_host       1      2,048  2.00 us    977 MiB/s
  unknown              1          -  40.0 us            -
"""
BUSY = """
  Queue     Busy    Idle  In use  Mean latency  Min latency  Max latency
      1   140 us  790 us   15.1%       51.7 us      10.0 us       100 us
      2   300 us    0 ns  100.0%       90.0 us      90.0 us      90.0 us
      3  40.0 us    0 ns  100.0%       20.0 us      20.0 us      20.0 us

  GPU     Busy    Idle  In use
    0   430 us  500 us   46.2%
    1  40.0 us    0 ns  100.0%
"""


@pytest.fixture(scope="module")
def timeline(tmp_path_factory):
    folder = tmp_path_factory.mktemp("timeline")
    return record_timeline(folder, simulator={"arch": "gfx90a", "gpus": 2}).path


def test_the_summary_shows_times_and_says_what_they_are_worth(run_cli, timeline):
    shown = run_cli("summary", timeline, check=True).stdout
    assert "Complete: every packet" in shown
    for expected in (OVERVIEW, KERNELS_AND_COPIES, BUSY):
        assert expected in shown


def test_kernels_that_are_left_out_are_added_up(run_cli, timeline):
    shown = run_cli("summary", timeline, "--top", "1", env={"COLUMNS": "60"}, check=True).stdout
    assert "      3      2  60.0 us  12.0%       -  ... 2 more\n" in shown


def test_json_has_whole_nanoseconds_and_null_for_the_unknown(run_cli, timeline):
    timing = json.loads(run_cli("summary", timeline, "--json", check=True).stdout)["timing"]
    assert timing["simulated"] is True
    assert [row["total_ns"] for row in timing["kernels"]] == [400_000, 60_000, 40_000, None]


def test_packets_are_listed_with_their_durations(run_cli, timeline):
    lines = run_cli("packets", timeline, "--kernel", "gemm", check=True).stdout.splitlines()
    assert [line[22:31] for line in lines] == [" Duration", "   100 us", "   300 us", "        -"]


@pytest.mark.parametrize(
    ("sent", "said"),
    [(0, "No packets:"), (2, "Times: Unknown, and left out of the sums: 2 dispatches.\n")],
)
def test_a_timed_trace_without_any_time_has_a_summary(run_cli, tmp_path, sent, said):
    recording = Recording(tmp_path, features={"timing": True})
    if sent:
        process = recording.process()
        process.queue()
        process.submit(numbered(sent))
        process.exit()
    assert said in run_cli("summary", recording.finish().path, check=True).stdout


def test_quantities_keep_three_digits_across_units():
    values = (0, 999, 9_996, 999_600, -1_500, 3_600 * 10**9)
    assert [*map(duration, values)] == [
        "0 ns",
        "999 ns",
        "10.0 us",
        "1.00 ms",
        "-1.50 us",
        "3,600 s",
    ]
    assert [size(96), size(1 << 20)] == ["96 B", "1.00 MiB"]


@pytest.mark.runtimes("5.2")
@pytest.mark.mode("plain")
def test_packets_are_counted_by_range(run_traced, run_cli):
    path = run_traced("ranges", "nested").trace.path
    ranges = json.loads(run_cli("summary", path, "--json", check=True).stdout)["ranges"]
    names = ["main", "main/step", "third", "first", "worker", "left open"]
    assert [row.pop("range") for row in ranges] == names
    assert [row["packets"] for row in ranges] == [1] * 6
    shown = run_cli("summary", path, "--top", "2", check=True).stdout
    assert (
        "  Packets  Dispatches  Barriers  Range\n"
        "        1           1         0  main\n"
        "        1           1         0  main/step\n"
        "  ... 4 more ranges\n"
    ) in shown
