"""Aggregates are exact when parts overlap in time, and keep little when they do not."""

import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from support.large import PERIOD, STEP, write_job

import rocproxy
from rocproxy.analysis.aggregate import aggregate
from rocproxy.analysis.summary import summarize
from rocproxy.analysis.summary.timing import TimeSums
from rocproxy.gate.counting.counts import count_trace
from rocproxy.gate.counting.per_step import StepCounter
from rocproxy.gate.counting.row_keys import RowKeys
from rocproxy.gate.counting.rows import RowChooser
from rocproxy.gate.counting.steps import CountedSteps
from rocproxy.trace.compute import arrays
from rocproxy.trace.files import parts, store
from rocproxy.trace.shmem_kernels import KernelTies
from rocproxy.trace.tables.packets import PACKETS

PARTS, ROWS = 20, 2 * STEP


@pytest.fixture(scope="module")
def smeared(tmp_path_factory):
    """A job in which each packet is up to three parts late."""
    folder = tmp_path_factory.mktemp("smeared")
    path = write_job(folder, ranks=2, parts_each=PARTS, rows=ROWS, kernels=3, timing=True)
    random = np.random.default_rng(5)
    for rank, number in np.ndindex(2, PARTS):
        file = store.part_path(path, "packets", rank, number)
        part = parts.read_part(file, PACKETS)
        late = random.integers(0, random.choice([1, ROWS // 2, 3 * ROWS]) * PERIOD, ROWS)
        names = ["time", "start", "end"]
        moved = {one: arrays.numbers(part[one].to_numpy() + late, part[one].type) for one in names}
        moved = arrays.table_of(parts.select("packets", names), moved, ROWS)
        parts.write_part(file, arrays.with_columns(part, moved))
    return rocproxy.load(path)


def covered(rows):
    rows = rows.sort_values("start")
    before = rows["end"].cummax().shift(fill_value=0)
    return (rows["end"] - np.maximum(rows["start"], before)).clip(lower=0).sum()


def test_busy_time_is_that_of_the_whole_table(smeared):
    timing, work = summarize(smeared).timing, smeared.packets.query("kind == 'dispatch'")
    assert timing.queues["busy_ns"].tolist() == [covered(rows) for _, rows in work.groupby("queue")]
    assert timing.gpus["busy_ns"].tolist() == [covered(rows) for _, rows in work.groupby("rank")]


def test_counts_per_step_are_those_of_the_whole_table(smeared):
    counts, steps = count_trace(smeared, smeared.steps_of("step"), [], ()), PARTS * ROWS // STEP
    assert counts.occurrences == 2 * steps
    for rank, rows in smeared.packets.groupby("rank"):
        for column, group in (("kind", "kinds"), ("symbol", "kernels")):
            for name, alike in rows.groupby(column, observed=True):
                each = np.bincount(alike["time"] // (STEP * PERIOD), minlength=steps)[:steps]
                observed = counts.ranks[rank].of(f"{group}.{name}")
                assert observed.first == (each[0], each[0])
                assert {one.amount: one.steps for one in observed.later} == Counter(each[1:])
        assert counts.ranks[rank].of("bytes.host_to_device").extremes == (1 << 20, 1 << 20)


def test_an_untimed_kernel_may_have_run_until_the_next_part(tmp_path):
    path = write_job(tmp_path, ranks=1, parts_each=2, rows=ROWS, kernels=3, timing=True)
    file = store.part_path(path, "packets", 0, 0)
    part = parts.read_part(file, PACKETS)
    timed = (part["queue"].to_numpy() == 2) | (part["index"].to_numpy() != STEP - 2)
    names = ["start", "end"]
    known = {one: arrays.numbers(part[one].to_numpy(), part[one].type, timed) for one in names}
    known = arrays.table_of(parts.select("packets", names), known, ROWS)
    parts.write_part(file, arrays.with_columns(part, known))
    trace = rocproxy.load(path)
    work = trace.packets.query("kind == 'dispatch'").dropna(subset="start")
    commands = pd.DataFrame({"process": 0, "source": "device", "time": work["start"].astype(int)})
    tied = KernelTies(trace.parts("packets")).columns(commands).dropna()
    # It is sent before its predecessor starts, and its successor follows the other queue's step.
    alone = work[((work["queue"] == 1) & (work["index"] != STEP - 3)) | (work["index"] >= STEP)]
    assert tied.to_numpy().tolist() == alone[["kernel", "queue", "index"]].to_numpy().tolist()


def test_states_do_not_grow_with_the_rows(tmp_path):
    sizes = []
    for rows in (2 * STEP, 40 * STEP):
        (folder := tmp_path / str(rows)).mkdir()
        trace = rocproxy.load(write_job(folder, ranks=1, parts_each=10, rows=rows, timing=True))
        steps = CountedSteps(trace.steps_of("step"), has_gaps=True)
        counter = StepCounter(trace, RowChooser(RowKeys("packets", (), ()), steps, [], {}))
        states = aggregate(trace, "packets", [TimeSums(trace), counter])
        sizes.append(np.array([len(pickle.dumps(state)) for state in states]))
    assert (sizes[1] < 1.2 * sizes[0]).all()


def test_a_new_range_name_in_every_step_is_counted(tmp_path):
    path = write_job(tmp_path, ranks=2, parts_each=60, rows=ROWS, kernels=1, numbered_steps=True)
    assert summarize(rocproxy.load(path)).ranges.to_numpy().tolist() == [
        [f"step {step}", 2 * STEP, 2 * STEP - 2, 2] for step in range(120)
    ]
