"""`load` with columns, ranks or a window gives exactly those, and never passes for the whole."""

import shutil

import pandas as pd
import pytest
from capture.spools import Recording
from support.large import PERIOD, STEP, write_job

import rocproxy
from rocproxy import gate
from rocproxy.analysis.summary import summarize
from rocproxy.trace.files import seal, store

ROWS = 4 * STEP
WINDOW = (ROWS + 150) * PERIOD, (2 * ROWS + 50) * PERIOD


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return write_job(tmp_path_factory.mktemp("job"), ranks=3, parts_each=4, rows=ROWS, timing=True)


@pytest.fixture
def opened(monkeypatch):
    """The table and name of each part that is opened, once for each time."""
    names, real = [], seal.open_intact
    monkeypatch.setattr(
        seal,
        "open_intact",
        lambda path: names.append(f"{path.parent.name}/{path.stem}") or real(path),
    )
    return names


def causes(trace):
    return [(problem.cause, problem.count) for problem in trace.problems]


def test_loading_opens_no_part(job, opened):
    rocproxy.load(job, columns=["kind"], window=WINDOW)
    assert opened == []


def test_a_subset_is_those_rows_and_columns_of_the_whole(job):
    whole, columns = rocproxy.load(job).packets, ["kernel", "queue", "index"]
    inside = whole["rank"].isin([0, 2]) & whole["time"].between(*WINDOW, inclusive="left")
    some = rocproxy.load(job, columns=columns, ranks=[2, 0], window=WINDOW)
    pd.testing.assert_frame_equal(some.packets, whole.loc[inside, columns].reset_index(drop=True))
    assert len(some.gpu_packets) == len(some.packet_bytes()) == some.count("packets") == 600
    assert some.processes["rank"].tolist() == [0, 2]
    assert some.ranges["id"].tolist() == [5, 6, 7, 8] * 2  # any that overlaps
    assert some.copies["index"].tolist() == [6, 7, 8] * 2
    assert summarize(some).ranks["packets"].tolist() == [300, 300]


def test_a_window_has_its_start_and_not_its_end(job):
    times = rocproxy.load(job, ranks=[0]).packets["time"]
    some = rocproxy.load(job, ranks=[0], window=(times[5], times[7]))
    assert some.packets["time"].tolist() == times[5:7].tolist()


def test_parts_that_are_not_needed_are_skipped(job, opened):
    trace = rocproxy.load(job, ranks=[1], window=WINDOW)
    assert not trace.complete
    assert {name.split("/")[1][:6] for name in opened if "processes" not in name} == {
        "000001",
        "empty",
    }
    opened.clear()
    assert len(trace.packets) == 300
    assert {name for name in opened if "packets" in name} == {
        "packets/000001-000001",
        "packets/000001-000002",
    }


def test_a_subset_says_what_it_leaves_out_and_invents_no_loss(job):
    assert causes(rocproxy.load(job, ranks=[1])) == [("other_ranks", 2)]
    assert causes(rocproxy.load(job, window=(None, ROWS * PERIOD))) == [
        ("outside_window", 3 * 3 * (ROWS + 4 + 4))
    ]
    assert rocproxy.load(job, columns=["kind"], ranks=range(3), window=(0, None)).complete
    assert summarize(rocproxy.load(job, window=(0, 0))).packets == 0


def test_a_subset_still_finds_damage_to_its_ranks(job, tmp_path):
    path = shutil.copytree(job, tmp_path / "job")
    store.part_path(path, "packets", 1, 3).write_bytes(b"")
    assert causes(rocproxy.load(path, ranks=[1], window=(0, None))) == [
        ("damaged_parts", 1),
        ("missing_rows", ROWS),
        ("other_ranks", 2),
    ]
    assert causes(rocproxy.load(path, ranks=[0])) == [("other_ranks", 2)]


def test_the_gate_does_not_judge_a_subset(job, tmp_path):
    file = tmp_path / "app.toml"
    gate.update(file, [rocproxy.load(job)])
    assert gate.check(file, rocproxy.load(job, columns=["time"])).status == "holds"
    for subset in ({"ranks": [0]}, {"window": WINDOW}):
        assert gate.check(file, rocproxy.load(job, **subset)).status == "cannot_judge"


@pytest.mark.parametrize(
    ("subset", "reason"),
    [
        ({"columns": ["warp"]}, "packets has no column 'warp'"),
        ({"ranks": [0, 3]}, "has no rank 3. Its ranks run from 0 to 2"),
        ({"window": (2, 1)}, "is not a window"),
        ({"window": (0, float("nan"))}, "is not a window"),
        ({"window": 5}, "is not a window"),
    ],
)
def test_a_mistake_is_refused_at_once(job, subset, reason):
    with pytest.raises(rocproxy.TraceError, match=reason):
        rocproxy.load(job, **subset)


def test_a_wrong_rank_is_told_the_only_one(tmp_path):
    recording = Recording(tmp_path)
    recording.process().exit()
    with pytest.raises(rocproxy.TraceError, match=r"has no rank 1\. Its only rank is 0\.$"):
        rocproxy.load(recording.finish().path, ranks=[1])
