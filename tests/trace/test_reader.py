import os

import numpy as np
import pandas as pd
import pytest
from capture.spools import BOOT, Recording, dispatch, numbered, packets

from rocproxy.capture import recorder
from rocproxy.errors import TraceError
from rocproxy.text import short_kernel
from rocproxy.trace import load
from rocproxy.trace.derived import DERIVED, add_derived
from rocproxy.trace.tables import TABLES


@pytest.fixture
def trace(tmp_path):
    recording = Recording(tmp_path, simulator={"arch": "gfx90a", "gpus": 1})
    process = recording.process()
    process.kernel(0x1000, "_Z3fooi")
    process.queue(1)
    process.queue(2)
    process.submit(numbered(3), queue=1, ticks=[20, 60, 40])
    process.submit(packets(dispatch(header=3), dispatch(kernarg=2**63 + 1)), 2, ticks=[10, 50])
    process.exit()
    return recording.finish()


def test_packets_come_by_time_with_each_queue_in_index_order(trace):
    order = [[2, 0], [1, 0], [2, 1], [1, 1], [1, 2]]
    assert trace.packets[["queue", "index"]].to_numpy().tolist() == order
    assert trace.packet_bytes().view(np.uint64)[1:, 5].tolist() == [0, 2**63 + 1, 1, 2]


def test_pandas_alone_reads_the_same_values_and_types(trace):
    plain = pd.read_parquet(trace.path / "packets").drop(columns="rest")
    ours = trace.packets.sort_values(["queue", "index"], ignore_index=True)
    ours = ours.drop(columns=[*DERIVED["packets"]])
    pd.testing.assert_frame_equal(plain, ours, check_categorical=False)
    assert plain["kernarg"].dtype == "UInt64"


@pytest.mark.parametrize("table", TABLES)
def test_an_empty_run_has_the_same_columns_and_types(trace, tmp_path_factory, table):
    empty = Recording(tmp_path_factory.mktemp("empty")).finish()
    expected = getattr(trace, table).dtypes.astype(str).to_dict()
    assert not [name for name, dtype in expected.items() if "float" in dtype.lower()]
    plain = pd.read_parquet(empty.path / table).drop(columns=[*TABLES[table].hidden])
    ours = getattr(empty, table)
    add_derived(plain, table)
    if table == "shmem":
        plain = plain.join(empty.kernel_ties.columns(plain))
    for frame in (ours, plain):
        assert (len(frame), frame.dtypes.astype(str).to_dict()) == (0, expected)
    assert (empty.complete, empty.packet_bytes().shape) == (True, (0, 64))


def test_scan_gives_the_columns_asked_for_and_names_a_wrong_one(trace):
    assert [part.to_dict("list") for part in trace.scan("packets", ["index", "queue"])] == [
        {"index": [0, 1, 2, 0, 1], "queue": [1, 1, 1, 2, 2]}
    ]
    with pytest.raises(TraceError, match="packets has no column 'warp'"):
        trace.scan("packets", ["warp"])
    with pytest.raises(TraceError, match="no table 'streams'"):
        trace.scan("streams")


def test_derived_columns_come_like_stored_ones(tmp_path):
    recording = Recording(tmp_path, features={"timing": True})
    process = recording.process()
    process.kernel(0x1000, "_Z3fooIiEvT_")
    process.queue()
    process.submit(packets(dispatch(), dispatch(0x2000)), ticks=[20, 40])
    process.times(1, [0], BOOT + 100, BOOT + 350)
    process.exit()
    trace, names = recording.finish(), ["short_kernel", "duration"]
    for rows in (
        trace.packets[names],
        trace.read("packets", names),
        next(trace.scan("packets", names)),
        load(trace.path, columns=names).packets,
    ):
        assert rows.astype(object).fillna(0).to_numpy().tolist() == [["foo", 250], [0, 0]]
    assert (trace.kernels["short_name"].tolist(), trace.duration) == (["foo"], 340)


@pytest.mark.parametrize(
    ("name", "short"),
    [
        (
            "void at::native::apply<4, F<float>, g(int)::{lambda()#1}>(int, F<float>)",
            "at::native::apply",
        ),
        ("(anonymous namespace)::scale(float*) [clone .kd]", "scale"),
        ("void Tile<8>::run<half>(half*)", "Tile::run"),
        ("Cijk_Ailk_MT64x64", "Cijk_Ailk_MT64x64"),
        ("<b>", "<b>"),
    ],
)
def test_a_short_name_has_no_templates_or_parameters(name, short):
    assert short_kernel(name) == short


def test_the_repr_says_what_the_trace_is(trace):
    assert repr(trace) == (
        f"<Trace '{trace.path}' of \"app 'an argument'\": packets=5, queues=2, processes=1, "
        "returncode=0, simulated, complete>"
    )


def test_loading_writes_nothing(trace):
    def files():
        return {path: path.stat().st_mtime_ns for path in trace.path.rglob("*")}

    before, again = files(), load(trace.path)
    assert (again.complete, len(again.packets), len(again.kernels)) == (True, 5, 1)
    assert files() == before


def test_a_part_that_changes_after_it_was_counted_is_an_error(trace):
    assert trace.count("packets") == 5
    part = min((trace.path / "packets").iterdir())
    part.write_bytes(part.read_bytes()[1:])
    with pytest.raises(TraceError, match=f"Cannot read {part}"):
        trace.packet_bytes()


def test_views_of_a_live_trace_agree_while_it_grows(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "FLUSH_SECONDS", 0)
    recording = Recording(tmp_path)
    process = recording.process()
    process.queue()
    process.submit(numbered(2))
    recording.collector.poll()
    live = load(recording.path)
    assert len(live.packets) == 2
    process.submit(numbered(3))
    process.exit()
    assert len(recording.finish().packets) == 5
    assert np.array_equal(live.packet_bytes(), numbered(2))


def test_a_path_and_a_symbol_need_not_be_utf8(tmp_path):
    folder = tmp_path / os.fsdecode(b"caf\xe9 [1]")
    folder.mkdir()
    recording = Recording(folder)
    process = recording.process()
    process.kernel(0x1000, os.fsdecode(b"caf\xe9"))
    process.exit()
    assert recording.finish().kernels["symbol"].tolist() == ["caf\\xe9"]
