"""`rocproxy packets`."""

import json

import pytest
from capture.spools import Recording, numbered
from rocproxy.cli.commands.packets import KINDS
from support.launch import ROCPROXY, run_process

from rocproxy.trace.tables import packets


@pytest.fixture(scope="module")
def long_trace(tmp_path_factory):
    recording = Recording(tmp_path_factory.mktemp("long"))
    process = recording.process()
    process.queue()
    process.submit(numbered(5000))
    process.exit()
    return recording.finish().path


def test_each_kind_is_decoded_on_one_line(run_cli, sample):
    lines = run_cli("packets", sample, check=True).stdout.splitlines()
    assert [" ".join(lines[row].split()) for row in (0, 2, 5, 6, 8)] == [
        "Queue Index Time/ms Sync Kind Details",
        "1 1 1.000 B SS dispatch saxpy(float*) grid=1024x2 wg=256x2 lds=512 scratch=16",
        "1 4 1.000 B AA barrier_and waits=0xa0,0xb0 signals=0xc0",
        "2 0 2.000 B -- barrier_value waits=0xd0 until (value & 0xffffffffffffffff) < 1",
        "2 2 2.000 - -- vendor vendor format 99",
    ]
    assert r"[/b]\x1b[2Jxxx" in lines[7]
    assert len(lines[7]) == 160


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--kind", "vendor", "--kind", "barrier_and"], [(1, 4), (2, 2)]),
        (["--kernel", "saxpy(float*)", "-n", "2"], [(1, 1), (1, 2)]),
        (["--kernel", "_Z5", "--kernel", "[/b]"], [(1, 1), (1, 2), (1, 3), (2, 1)]),
        (["--origin", "user", "--queue", "2"], [(2, 1)]),
        (["--rank", "1"], []),
    ],
)
def test_filters_choose_exactly_their_packets(run_cli, sample, options, expected):
    rows = json.loads(run_cli("packets", sample, "--json", *options, check=True).stdout)
    assert [(row["queue"], row["index"]) for row in rows] == expected


def test_json_holds_exact_bytes_and_64_bit_numbers(run_cli, sample, sample_packets):
    rows = json.loads(run_cli("packets", sample, "--json", "--raw", check=True).stdout)
    assert [bytes.fromhex(row["raw"]) for row in rows] == [*sample_packets[0], *sample_packets[1]]
    assert rows[5]["wait_mask"] == 2**64 - 1


def test_raw_bytes_are_listed_in_memory_order(run_cli, sample, sample_packets):
    lines = run_cli("packets", sample, "--raw", "--kind", "vendor", check=True).stdout.splitlines()
    assert bytes.fromhex("".join(lines[2:])) == sample_packets[1][2]


def test_a_list_says_when_it_stops_early_and_json_does_not_stop(run_cli, long_trace):
    done = run_cli("packets", long_trace, check=True)
    assert len(done.stdout.splitlines()) == 51
    assert done.stderr.endswith("More follow: -n 0 lists them all. The trace has 5,000 packets.\n")
    assert len(json.loads(run_cli("packets", long_trace, "--json").stdout)) == 5000


def test_no_match_is_said(run_cli, long_trace):
    done = run_cli("packets", long_trace, "--kind", "pm4", check=True)
    assert (done.stdout, done.stderr) == ("", "No match among the trace's 5,000 packets.\n")


def test_a_closed_pipe_ends_the_listing_quietly(long_trace):
    done = run_process(["sh", "-c", '"$0" packets -n 0 "$1" | head -n 2', ROCPROXY, long_trace])
    assert (len(done.stdout.splitlines()), done.stderr) == (2, "")


def test_every_kind_can_be_asked_for():
    assert tuple(KINDS.split()) == packets.KINDS
