"""Exports count copies as the summary does, whether HIP used a copy engine or its own kernels."""

import pytest
from support.perfetto import query

import rocproxy
from rocproxy.analysis.summary import summarize
from rocproxy.formats.perfetto import answers

pytestmark = [pytest.mark.mode("plain"), pytest.mark.runtimes("5.2", "6.3")]

COUNTER = """select value from counter join counter_track t on t.id = track_id
    where name = 'Copies, bytes so far' order by ts"""


@pytest.fixture(scope="module")
def trace(run_traced):
    return run_traced("hip_transfers").trace


@pytest.mark.parametrize("most_points", [1 << 20, 8])
def test_perfettos_counter_rises_to_the_summarys_total(trace, tmp_path, monkeypatch, most_points):
    monkeypatch.setattr(answers, "_MOST_POINTS", most_points)
    done = rocproxy.export(trace, "perfetto", tmp_path / "out")
    values = [value for (value,) in query(done.path, values=COUNTER)["values"]]
    copies, size = summarize(trace).copies[["copies", "bytes"]].sum()
    assert (values, values[-1]) == (sorted(values), size)
    assert (len(values) == copies) == (most_points > copies)


def test_rocprofv3s_format_counts_the_kernels_sizes_that_it_cannot_hold(trace, tmp_path):
    left_out = rocproxy.export(trace, "rocprofv3-csv", tmp_path).left_out
    assert left_out["transfer_sizes"] == trace.packets["transfer"].count() > 0
