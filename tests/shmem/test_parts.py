"""rocSHMEM's summary does not depend on how its rows are cut into parts."""

import pickle

import numpy as np
import pytest
from shmem.pes import assert_same_summary, random_job

from rocproxy.analysis.aggregate import aggregate
from rocproxy.analysis.shmem import summarize_shmem
from rocproxy.analysis.shmem.backlog import Backlog
from rocproxy.analysis.shmem_counts import UsageCounter, count_usage


@pytest.mark.parametrize("seed", range(3))
def test_many_parts_give_what_one_gives(tmp_path, seed):
    whole = random_job(tmp_path / "whole", seed, parts_each=1)
    cut = random_job(tmp_path / "cut", seed, parts_each=10)
    assert (len(whole.parts("shmem")), len(cut.parts("shmem"))) == (2, 20)
    assert_same_summary(summarize_shmem(cut), summarize_shmem(whole))
    assert count_usage(cut).quieted_puts == count_usage(whole).quieted_puts != {}


def test_the_backlog_is_what_waits_at_each_pickup(tmp_path):
    trace = random_job(tmp_path / "job", 7, parts_each=10)
    expected = []
    for (pe, queue), own in trace.shmem.groupby(["pe", "queue"]):
        times, starts = own["time"].to_numpy(), own["start"].to_numpy(float, na_value=np.inf)
        depths = [(starts[: at + 1] >= time).sum() for at, time in enumerate(times)]
        never = np.isinf(starts).sum()
        expected.append([pe, queue, len(own), round(np.mean(depths)), max(depths), never])
    assert summarize_shmem(trace).rings.to_numpy().tolist() == expected


def test_states_do_not_grow_with_the_rows(tmp_path):
    sizes = []
    for commands in (300, 6000):
        trace = random_job(tmp_path / str(commands), 0, parts_each=3, commands=commands)
        counters = [UsageCounter(), Backlog(trace)]
        sizes.append(len(pickle.dumps([counters, aggregate(trace, "shmem", counters)])))
    assert sizes[1] < 1.2 * sizes[0]
