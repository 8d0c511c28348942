"""pyarrow's reader gets back exactly what our encoder was given."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rocproxy.trace.files import parquet
from rocproxy.trace.tables.schema import TEXT

VALUES = {
    pa.bool_(): st.booleans(),
    pa.int32(): st.integers(-(2**31), 2**31 - 1),
    pa.int64(): st.integers(-(2**63), 2**63 - 1),
    pa.uint64(): st.integers(0, 2**64 - 1),
    pa.binary(): st.binary(),
    TEXT: st.text(),
}


def assert_round_trip(column, rising=False):
    field = pa.field("x", column.type, nullable=column.null_count > 0)
    table = pa.table([column], pa.schema([field], {"key": "value"}))
    encoded = pa.BufferReader(parquet.encode(table, ["x"] if rising else []))
    read = pq.ParquetFile(encoded, page_checksum_verification=True).read()
    assert read.schema.equals(table.schema, check_metadata=True)
    assert read["x"].to_pylist() == column.to_pylist()


@pytest.mark.parametrize("type_", VALUES, ids=str)
@settings(derandomize=True, deadline=None, max_examples=60)
@given(data=st.data())
def test_any_column_comes_back(type_, data):
    pool = data.draw(st.lists(st.none() | VALUES[type_], min_size=1, max_size=20))
    values = data.draw(st.lists(st.sampled_from(pool), min_size=1, max_size=70))
    column = pa.array(values, type_).slice(data.draw(st.integers(0, len(values) - 1)))
    assert_round_trip(column, type_ in (pa.int64(), pa.uint64()) and data.draw(st.booleans()))


@pytest.mark.parametrize("distinct", [2, 3, 5, 17, 256, 257, 65536, 65537])
@pytest.mark.parametrize("stride", [1, 10**6])
def test_a_dictionary_of_each_width_comes_back(distinct, stride):
    assert_round_trip(pa.array(np.arange(2 * distinct + 1) % distinct * stride - 5))


@pytest.mark.parametrize("length", [2, 4096, 4097, 4098, 9000])
@pytest.mark.parametrize("step", [1, 2**8, 2**16, 2**32, 2**63])
def test_steps_of_each_width_come_back_at_the_edges_of_blocks(length, step):
    steps = np.random.default_rng(0).integers(0, step, length, np.uint64)
    assert_round_trip(pa.array((steps + 1).cumsum()), rising=True)


def test_replacing_columns_gives_the_file_that_encoding_them_would():
    random = np.random.default_rng(0)
    columns = {
        "steps": pa.array(random.integers(0, 99, 50).cumsum()),
        "late": pa.nulls(50, pa.int64()),
        "flags": pa.array(random.random(50) < 0.5),
        "text": pa.array(["a", None] * 25, TEXT),
        "nothing": pa.nulls(50, TEXT),
    }
    before = pa.table(columns, metadata={"key": "value"})
    after = before.set_column(1, "late", pa.array([None, *range(49)]))
    file, rising = bytes(parquet.encode(before, ["steps"])), ["steps", "late"]
    revised = parquet.with_columns(file, after.select(["late"]), rising)
    assert revised == parquet.encode(after, rising)
