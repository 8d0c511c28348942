"""pyarrow's reader gets back exactly what our encoder was given."""

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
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
    file = pq.ParquetFile(encoded, page_checksum_verification=True)
    read = file.read()
    assert read.schema.equals(table.schema, check_metadata=True)
    assert read["x"].to_pylist() == column.to_pylist()
    assert_statistics(file, column)


def assert_statistics(file, column):
    stored = file.metadata.row_group(0).column(0).statistics
    present = [value for value in column.to_pylist() if value is not None]
    assert stored.null_count == len(column) - len(present)
    if present and pa.types.is_integer(column.type):
        assert (stored.min, stored.max) == (min(present), max(present))
    else:
        assert not stored.has_min_max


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
        "addresses": pa.array([1, 2**63 + 5] * 25, pa.uint64()),
        "small": pa.array([-7, None] * 25, pa.int32()),
        "flags": pa.array(random.random(50) < 0.5),
        "text": pa.array(["a", None] * 25, TEXT),
        "nothing": pa.nulls(50, TEXT),
    }
    before = pa.table(columns, metadata={"key": "value"})
    after = before.set_column(1, "late", pa.array([None, *range(49)]))
    file, rising = bytes(parquet.encode(before, ["steps"])), ["steps", "late"]
    revised = parquet.with_columns(file, after.select(["late"]), rising)
    assert revised == parquet.encode(after, rising)


@pytest.mark.parametrize("type_", [pa.int32(), pa.int64(), pa.uint64()], ids=str)
@settings(derandomize=True, deadline=None, max_examples=40)
@given(data=st.data())
def test_a_replaced_column_gets_new_statistics_and_the_others_keep_theirs(type_, data):
    values = st.lists(st.none() | VALUES[type_], min_size=5, max_size=5)
    old, new, kept = (pa.array(data.draw(values), type_) for _ in range(3))
    file = bytes(parquet.encode(pa.table({"x": old, "kept": kept})))
    revised = parquet.with_columns(file, pa.table({"x": new}))
    assert_statistics(pq.ParquetFile(pa.BufferReader(revised)), new)
    assert revised == parquet.encode(pa.table({"x": new, "kept": kept}))


@pytest.mark.parametrize(
    ("condition", "opened", "rows"),
    [
        (ds.field("time") >= 25, [1, 2], 2),
        (ds.field("time") < -5, [0], 1),
        (ds.field("time") == 15, [], 0),
        (ds.field("address") > pa.scalar(2**63, pa.uint64()), [1, 2], 3),
        (ds.field("address") < pa.scalar(3, pa.uint64()), [0, 1], 3),
        (ds.field("end") > 40, [2], 2),
        (ds.field("end").is_null(), [0, 1], 3),
    ],
    ids=str,
)
def test_a_dataset_opens_only_the_parts_that_can_match(tmp_path, condition, opened, rows):
    schema = pa.schema({"time": pa.int64(), "address": pa.uint64(), "end": pa.int64()})
    parts = [
        ([-10, 10], [1, 2], [None, None]),
        ([30, 20], [2, 2**63 + 1], [None, 35]),
        ([24, 24 + 2**40], [2**64 - 1, 2**63 + 1], [50, 60]),
    ]
    for number, columns in enumerate(parts):
        file = parquet.encode(pa.table(list(columns), schema), ["time", "end"])
        (tmp_path / f"{number}.parquet").write_bytes(file)
    dataset = ds.dataset(tmp_path)
    kept = [
        number
        for number, fragment in enumerate(dataset.get_fragments())
        if fragment.split_by_row_group(condition)
    ]
    assert kept == opened
    assert dataset.count_rows(filter=condition) == rows
