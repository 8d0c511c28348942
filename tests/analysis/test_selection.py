"""Selecting packets reads only as much of a trace as it must."""

import pandas as pd
import pytest
from capture.spools import Recording, numbered

from rocproxy.analysis.selection import Filter, select


@pytest.fixture(scope="module")
def three_ranks(tmp_path_factory):
    recording = Recording(tmp_path_factory.mktemp("ranks"))
    for rank in range(3):
        process = recording.process(100 + rank, variables=[f"RANK={rank}"])
        process.queue(1)
        process.queue(2)
        process.submit(numbered(3), queue=1, ticks=[20, 60, 40])
        process.submit(numbered(1), queue=2, ticks=30)
        process.exit()
    return recording.finish()


def test_a_limit_stops_the_reading(three_ranks):
    read = []
    batches = select(three_ranks, Filter(), limit=5, on_progress=read.append)
    assert [len(batch) for batch in batches] == [4, 1]
    assert read == [4, 8]


def test_queues_are_merged_by_time_and_each_keeps_its_order(three_ranks):
    found = pd.concat(select(three_ranks, Filter(ranks=[1])))
    pairs = found[["queue", "index"]].to_numpy().tolist()
    assert pairs == [[1001, 0], [1002, 0], [1001, 1], [1001, 2]]


def test_a_program_without_a_launcher_is_rank_0_as_it_is_for_load(tmp_path):
    recording = Recording(tmp_path)
    process = recording.process()
    process.queue()
    process.submit(numbered(3))
    process.exit()
    trace = recording.finish()
    assert [sum(map(len, select(trace, Filter(ranks=[rank])))) for rank in (0, 1)] == [3, 0]
