"""--keep-last, --delay and --duration."""

import numpy as np
import pytest
from capture.spools import BOOT, Recording, numbered
from support.compare import causes

import rocproxy
from rocproxy.capture.collector import Collector
from rocproxy.capture.retention import Retention


def test_the_disk_is_bounded_while_the_program_runs_and_exactly_the_last_are_kept(tmp_path):
    recording = Recording(tmp_path, features={"keep_last": 50_000})
    process = recording.process()
    process.queue()
    stored = []
    for _ in range(8):
        process.submit(numbered(40_000))
        recording.collector.drain()
        stored.append(rocproxy.load(recording.path).count("packets"))
    process.exit()
    trace = recording.finish()
    assert stored == [40_000, *[80_000] * 7]
    assert trace.packets["index"].tolist() == list(range(270_000, 320_000))
    assert causes(trace) == {"dropped": 270_000}


def interleave(recording):
    """Two queues take turns, so the newest packets are not the last that are stored."""
    process = recording.process()
    for queue in (1, 2):
        process.queue(queue)
        process.submit(numbered(100), queue, ticks=4 * np.arange(100) + 2 * queue)
    process.exit()


def assert_last_five(trace):
    assert (trace.packets["time"] - BOOT).tolist() == [196, 197, 198, 199, 200]
    assert trace.queues[["recorded", "dropped"]].to_numpy().tolist() == [[2, 98], [3, 97]]
    assert causes(trace) == {"dropped": 195}


def test_the_last_are_the_newest_of_all_queues(tmp_path):
    recording = Recording(tmp_path, features={"keep_last": 5})
    interleave(recording)
    assert_last_five(recording.finish())


@pytest.mark.parametrize("made", [False, True], ids=["before the cut", "after it"])
def test_a_collector_that_is_killed_around_a_cut_drops_nothing_twice(tmp_path, monkeypatch, made):
    recording = Recording(tmp_path, features={"keep_last": 5})
    interleave(recording)
    cut = Retention.cut

    def die(self):
        if self._dropped.cuts:
            if made:
                cut(self)
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Retention, "cut", die)
        recording.finish()
    recording.collector.close()
    recording.collector = Collector(recording.path, recording.launch)
    assert_last_five(recording.finish())


@pytest.mark.runtimes("5.2")
@pytest.mark.mode("plain")
def test_the_kept_packets_have_their_ranges_and_times(run_traced):
    trace = run_traced("ranges", "steps", 70_000, keep_last=3, timing=True).trace
    assert trace.packets["index"].tolist() == [69_998, 69_999, 70_000]
    assert trace.packets["range"].tolist() == ["train/step 69998", "train/step 69999", "train"]
    assert trace.packets["end"].notna().all()
    assert trace.ranges["name"].tolist() == ["train", "step 69998", "step 69999"]
    assert causes(trace) == {"dropped": 69_998, "unrecorded_ranges": 69_998}


@pytest.mark.runtimes("5.2")
@pytest.mark.mode("plain")
def test_only_the_window_is_recorded_and_the_rest_is_counted(run_traced):
    run = run_traced("ranges", "windowed", delay=1.5, duration=0.5)
    queue, packets, closes = run.trace.queues.iloc[0], run.trace.packets, int(run.stdout)
    (sent,) = (len(one.index) for one in run.log if not one.internal)
    assert causes(run.trace).keys() - {"before_delay"} == {"after_duration"}
    first = queue["before_delay"]
    assert packets["index"].tolist() == list(range(first, sent - queue["after_duration"]))
    slack = 50_000_000  # the thread can be descheduled between the verdict and the timestamp
    assert packets["time"].between(closes - 500_000_000 - slack, closes + slack).all()


@pytest.mark.parametrize(
    "option", ["--delay=-1", "--delay=nan", "--duration=0", "--duration=inf", "--keep-last=0"]
)
def test_an_impossible_bound_is_refused_before_the_program_runs(run_cli, tmp_path, option):
    done = run_cli("trace", option, "--", "touch", "ran")
    assert done.returncode == 125
    assert f"{option.partition('=')[0]} must be" in done.stderr
    assert list(tmp_path.iterdir()) == []
