"""`rocproxy report`: what it writes, says and refuses."""

import json
import os

import pytest
from capture.spools import Recording, numbered
from click.testing import CliRunner
from rocproxy.cli.main import main


def report(*args):
    return CliRunner().invoke(main, ["report", *map(str, args)])


@pytest.fixture(scope="module")
def two_hosts(tmp_path_factory):
    """Each rank sends a packet in each of 1,000 ns. Rank 1 starts 500 ns later."""
    folder, recording = tmp_path_factory.mktemp("hosts"), None
    for rank in range(2):
        recording = Recording(folder, recording, host=f"node{rank}", rank=rank, world_size=2)
        process = recording.process(
            100 + rank, variables=[f"RANK={rank}"], wall=10**18 + 500 * rank
        )
        process.queue()
        process.submit(numbered(1000))
        process.exit()
        trace = recording.finish()
    return trace.path


def test_it_says_what_it_wrote_and_that_the_gpu_was_simulated(scene, tmp_path):
    done = report(scene.path, "-o", tmp_path / "a b.html", "--max-rows", 5)
    assert done.stdout.startswith(f"Wrote {tmp_path}/a b.html: 6 packets, ")
    assert done.stderr.startswith("Simulated GPU: ")
    assert "Aggregated: the timeline shows packets in bins" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["a b.html"]


def test_the_help_names_each_table_that_is_aggregated():
    text = " ".join(report("--help").stdout.split())
    assert "beyond N packets, calls, ranges, copies or rocSHMEM commands." in text


@pytest.mark.xdist_group("browser")
def test_a_window_is_on_the_axis_of_the_whole_trace(two_hosts, tmp_path, browser):
    page = tmp_path / "part.html"
    done = report(two_hosts, "-o", page, "--ranks", 1, "--window", "600ns:0.7us", "--json")
    said = json.loads(done.stdout)
    assert (said["packets"], said["complete"], said["aggregated"]) == (100, False, [])
    browser.open(page)
    assert browser.texts("h1 .subset") == ["Only rank 1, from 600 ns to 700 ns"]
    assert browser.driver.title == "app 'an argument', rank 1, from 600 ns to 700 ns - rocproxy"
    assert browser.inspect(0, 0)["index"] == "100"
    assert browser.texts(".inspector header > span") == ["submitted at 600 ns"]


@pytest.mark.xdist_group("browser")
def test_a_window_opens_on_its_packets_and_not_on_the_ranges_around_them(scene, tmp_path, browser):
    report(scene.path, "-o", tmp_path / "part.html", "--window", "55us:65us")
    browser.open(tmp_path / "part.html")
    # One packet, from 60 to 310 us, inside a range that began at 10.
    assert browser.view() == pytest.approx((47_500, 302_500))


@pytest.mark.parametrize(
    ("args", "status", "message"),
    [
        (["--window", "2:1"], 2, "'2:1' is not START:END"),
        (["--ranks", "1-"], 2, "'1-' is not a list of ranks"),
        (["--ranks", "0-2"], 1, "has no rank 2"),
        (["--window", "1us:"], 1, "these ranks ran on 2 hosts"),
        (["--ranks", "1", "--window", "27:28"], 1, "which goes from 500 ns to 1.499 us."),
        (["--ranks", "1", "--window", "999999999999:"], 1, "from 999999999999 s on is outside"),
        (["--ranks", "1", "--window", ":500ns"], 1, "The window up to 500 ns is outside the run"),
        (["-o", "missing/report.html"], 1, "missing/report.html: No such file or directory"),
        (["-o", "pipe"], 1, "pipe: it is not a plain file"),
    ],
)
def test_a_mistake_is_named_and_harms_nothing(
    two_hosts, tmp_path, monkeypatch, args, status, message
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "old.html").write_text("old")
    os.mkfifo("pipe")
    done = report(two_hosts, "-o", "old.html", *args)
    assert (done.exit_code, message in done.stderr) == (status, True)
    assert (tmp_path / "old.html").read_text() == "old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["old.html", "pipe"]
