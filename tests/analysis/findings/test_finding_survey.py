"""The findings are the same however a trace is cut into parts, tasks and blocks."""

import pickle
import random
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from capture.spools import BOOT, Recording, dispatch, packets
from support.large import write_job

import rocproxy
from rocproxy.analysis.findings import survey as blocks
from rocproxy.analysis.findings.examine import conclude, examine, gather, survey
from rocproxy.analysis.findings.repeats import cycles
from rocproxy.trace.compute.columns import Columns
from rocproxy.trace.files import parts

SYNC = (0x1503).to_bytes(56, "little") + (0xC0).to_bytes(8, "little")
WAIT = (0x0103).to_bytes(8, "little") + (0xD0).to_bytes(56, "little")


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    """Three ranks, each with the same patterns on two queues."""
    recording = Recording(tmp_path_factory.mktemp("job"), features={"timing": True})
    fenced = [dispatch(0x1000 + 64 * kernel, 0x1502) for kernel in (0, 1, 1, 2, 0)]
    sent = {1: [*fenced, *[WAIT] * 7] * 40, 2: [dispatch(0x1000, 0x0B02), SYNC] * 70 + fenced * 30}
    for rank in range(3):
        process = recording.process(100 + rank, variables=[f"RANK={rank}"])
        for kernel in range(3):
            process.kernel(0x1000 + 64 * kernel, f"kernel{kernel}")
        for queue, rows in sent.items():
            process.queue(queue)
            process.submit(packets(*rows), queue)
            starts = BOOT + 10**6 + 1000 * np.arange(len(rows))
            process.times(queue, np.arange(len(rows)), starts, starts + 900)
        process.exit()
    return recording.finish()


def merged(rules, states, chance):
    if len(states) == 1:
        return pickle.loads(pickle.dumps(states[0]))
    cut = chance.randrange(1, len(states))
    return rules.merge(merged(rules, states[:cut], chance), merged(rules, states[cut:], chance))


def test_many_small_blocks_count_what_one_does(trace, monkeypatch):
    whole = examine(trace)
    assert dict(whole.findings[["finding", "size"]].to_numpy()) == {
        "system_fences": 3 * 350,
        "sync_after_each_launch": 3 * 70,
        "barrier_runs": 3 * 280,
        "graph_candidate": 3 * 350,
        "idle_time": 3 * (70 * 1100 + 149 * 100),  # of the second queue, which is busier,
    }
    assert whole.idle[whole.idle["cause"] == "dependency"]["idle_ns"].tolist() == [39 * 7100] * 3
    monkeypatch.setattr(blocks, "BLOCK", 100)
    monkeypatch.setattr(blocks, "CONTEXT", 45)
    cut = examine(trace)
    assert cut.findings["evidence"].tolist() == whole.findings["evidence"].tolist()
    pd.testing.assert_frame_equal(cut.idle, whole.idle)


@pytest.mark.parametrize("seed", range(6))
def test_parts_can_be_cut_anywhere_and_merged_in_any_grouping(trace, monkeypatch, seed):
    monkeypatch.setattr(blocks, "BLOCK", 100)
    monkeypatch.setattr(blocks, "CONTEXT", 45)
    chance, rules = random.Random(seed), survey(trace)
    rules = replace(rules, ends={}) if seed % 2 else rules  # as while the program runs
    states = []
    for stored in trace.parts("packets"):
        part = stored.read(parts.select("packets", rules.columns))
        part = part.sort_by("index") if seed % 3 else part
        cuts = [0, *sorted(chance.sample(range(len(part)), 8)), len(part)]
        states += [rules.of_part(Columns(part[first:end])) for first, end in pairwise(cuts)]
    found = conclude(gather(trace, rules, merged(rules, states, chance), {}))
    for name, table in vars(examine(trace)).items():
        pd.testing.assert_frame_equal(getattr(found, name), table)


def test_many_ranks_give_one_finding_and_one_step_across_real_blocks(tmp_path):
    job = rocproxy.load(write_job(tmp_path, ranks=5, parts_each=2, rows=40_000))
    examination = examine(job)
    (finding,) = examination.findings.itertuples()
    assert finding.where.startswith("ranks 0-4; for example rank 0, queue 1, packets 0-39998,")
    steps = examination.steps[["length", "repeats", "launches"]]
    assert steps.to_numpy().tolist() == [[99, 400, 10 * 400 * 99]]


@pytest.mark.parametrize(
    ("sequence", "found"),
    [
        ("xy" + "abbab" * 4 + "z", [(5, 4)]),  # no kernel marks its start
        ("load" + ("e" + "abc" * 20 + "n") * 3, [(62, 3)]),  # the outer loop
        (("e" + "abc" * 20 + "n") * 2, [(3, 40)]),  # unless it runs only twice
        ("ab" * 9 + "x" + "ab" * 7 + "y" + "ab" * 12, [(2, 28)]),
        ("abc" * 10 + "defg" * 30 + "hi" * 6, [(4, 30), (3, 10), (2, 6)]),
        ("abcdefgh" * 2 + "abcdefg", []),
    ],
)
def test_cycles_are_found_without_markers(sequence, found):
    numbers = np.array([*map(ord, sequence)], np.int32)
    assert [(one.length, one.covered // one.length) for one in cycles(numbers)] == found


def test_a_cycle_of_any_kernels_is_found_between_other_work():
    chance = np.random.default_rng(7)
    for _ in range(200):
        length, repeats = chance.integers(20, 400), chance.integers(5, 30)
        step, other = chance.integers(0, 4, length), chance.integers(4, 900, (2, length))
        numbers = np.concatenate([other[0], np.tile(step, repeats), other[1]]).astype(np.int32)
        (cycle,) = cycles(numbers)
        assert (cycle.length, cycle.covered) == (length, length * repeats)
