"""A window decodes only the parts that its edges cut, and finds the same rows as ever."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.large import PERIOD, STEP, write_job
from support.programs import ROOT

import rocproxy
from rocproxy.trace.files import parquet, seal, store
from rocproxy.trace.files.listing import list_parts
from rocproxy.trace.files.window import Window

ROWS = 4 * STEP
WINDOW = Window((ROWS + 150) * PERIOD, (3 * ROWS + 50) * PERIOD)
MOMENTS = st.none() | st.integers(0, 6)


@pytest.fixture
def job(tmp_path):
    return write_job(tmp_path, ranks=1, parts_each=5, rows=ROWS, timing=True)


@pytest.fixture
def decoded(monkeypatch):
    """The columns of each read of a part."""
    reads, read = [], pq.ParquetFile.read

    def noting(file, columns, **options):
        reads.append(columns)
        return read(file, columns, **options)

    monkeypatch.setattr(pq.ParquetFile, "read", noting)
    return reads


def test_only_the_parts_at_the_edges_are_decoded(job, decoded):
    found = list_parts(job, "packets", window=WINDOW)
    assert [part.rows for part in found if part.stored] == [0, ROWS - 150, ROWS, 50, 0]
    assert decoded == [["time"], ["time"]]


@pytest.mark.parametrize("number", [0, 2], ids=["outside", "inside"])
def test_damage_is_noticed_in_a_part_that_is_not_decoded(job, number):
    path = store.part_path(job, "packets", 0, number)
    content = bytearray(path.read_bytes())
    content[100] ^= 1
    path.write_bytes(content)
    found = list_parts(job, "packets", window=WINDOW)
    assert [part.path for part in found if part.stored is None] == [path]


def test_a_window_works_on_stored_parts_without_statistics():
    path = ROOT / "traces/format-1/llama"
    first = pq.read_metadata(store.part_paths(path, "packets")[0])
    assert first.row_group(0).column(0).statistics is None
    times = rocproxy.load(path).packets["time"]
    start, end = times.sort_values().iloc[[100, 300]].tolist()
    inside = rocproxy.load(path, window=(start, end)).packets["time"]
    assert inside.tolist() == [time for time in times if start <= time < end]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    spans=st.lists(st.tuples(MOMENTS, MOMENTS), min_size=1, max_size=3),
    start=MOMENTS,
    end=MOMENTS,
)
def test_statistics_count_the_ranges_that_decoding_would(tmp_path_factory, spans, start, end):
    trace = tmp_path_factory.getbasetemp() / "spans"
    (trace / "ranges").mkdir(parents=True, exist_ok=True)
    starts, ends = (pa.array(column, pa.int64()) for column in zip(*spans, strict=True))
    rows, window = pa.table({"start": starts, "end": ends}), Window(start, end)
    store.part_path(trace, "ranges", 0).write_bytes(seal.sealed(parquet.encode(rows)))
    [part] = list_parts(trace, "ranges", window=window)
    assert part.rows == window.holds("ranges", rows).sum()
