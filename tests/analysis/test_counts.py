"""The one counter gives exact counts, and the headline, the summary and the gate agree with it."""

from collections import Counter
from pathlib import Path

import pytest
from support.large import STEP, write_job

import rocproxy
from rocproxy.analysis.counts import GROUPS, count_ranks, split
from rocproxy.analysis.diff.counts import SUBJECTS
from rocproxy.analysis.summary import summarize
from rocproxy.analysis.summary.headline import headline
from rocproxy.gate import keys
from rocproxy.gate.blind_spots import lacks_of
from rocproxy.gate.comparing.explain import GROUP_ORDER
from rocproxy.gate.counting.counts import count_trace
from rocproxy.gate.counting.row_keys import WITHOUT_SHAPES
from rocproxy.trace.names import demangle

HALO = Path(__file__).parents[2] / "traces" / "format-1" / "halo"
STEPS = 68


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """Two ranks of STEPS equal steps, in so many parts that several processes count them."""
    folder = tmp_path_factory.mktemp("job")
    return rocproxy.load(
        write_job(folder, ranks=2, parts_each=STEPS // 2, rows=2 * STEP, kernels=1)
    )


@pytest.fixture(params=["job", "halo"])
def trace(request):
    return rocproxy.load(HALO) if request.param == "halo" else request.getfixturevalue("job")


def in_all_ranks(trace, group):
    total = sum(count_ranks(trace).values(), Counter())
    return {split(key)[1]: count for key, count in total.items() if split(key)[0] == group}


def test_a_rank_of_the_halo_exchange_is_counted_exactly():
    assert count_ranks(rocproxy.load(HALO))[0] == {
        "kinds.dispatch": 12,
        "kinds.barrier_and": 12,
        "kernels._Z12relax_insidePKlPl": 10,
        "kernels.__amd_rocclr_fillBufferAligned": 2,
        "fences.dispatch acquire=agent release=agent": 12,
        "fences.barrier_and acquire=system release=system": 12,
        "shmem.device put_nbi": 20,
        "shmem_bytes.device put_nbi": 20 * 8192,
        "shmem.device barrier": 10,
        "shmem.device sync": 10,
        "shmem.host barrier": 5,
        "shmem.host team_reduce": 1,
        "shmem_bytes.host team_reduce": 8,
    }


def test_the_headline_and_the_summary_agree_with_the_counter(trace):
    kinds = in_all_ranks(trace, "kinds")
    assert kinds == Counter(trace.packets["kind"])
    kernels = {demangle(symbol): n for symbol, n in in_all_ranks(trace, "kernels").items()}
    summary = summarize(trace)
    for shown in (headline(trace), summary.headline()):
        assert shown.kinds == kinds
        assert {name: n for (name, _), n in shown.kernels.items()} == kernels
        assert shown.copies.count == sum(in_all_ranks(trace, "copies").values())
        assert shown.copies.bytes == sum(in_all_ranks(trace, "bytes").values())
    assert summary.ranks[["rank", "dispatches", "barriers"]].to_numpy().tolist() == [
        [rank, counts["kinds.dispatch"], counts["kinds.barrier_and"]]
        for rank, counts in sorted(count_ranks(trace).items())
    ]


def gate_counts(trace, steps):
    ranks = count_trace(trace, steps, [], {*lacks_of(trace), WITHOUT_SHAPES}).ranks
    return {rank: own.observed for rank, own in ranks.items()}


def test_the_gate_agrees_with_the_counter_on_a_whole_run(trace):
    counted = count_ranks(trace)
    for rank, observed in gate_counts(trace, None).items():
        shared = {key: one.usual for key, one in observed.items() if split(key)[0] in GROUPS}
        shared.pop("bytes.filled", None)
        assert shared == counted[rank]


def test_the_steps_of_the_gate_add_up_to_the_whole_run(job):
    per_step = gate_counts(job, job.steps_of("step"))
    assert per_step[1]["kinds.dispatch"].extremes == (STEP - 1, STEP - 1)
    assert count_ranks(job) == {
        rank: {key: count.first[0] + count.total for key, count in counts.items()}
        for rank, counts in per_step.items()
    }


@pytest.mark.parametrize(
    ("lack", "left_out"),
    [
        ("headers", {"fences"}),
        ("names", {"kernels"}),
        ("copies", {"copies", "bytes"}),
        ("copy_sizes", {"bytes"}),
        ("shmem", {"shmem", "shmem_bytes"}),
        ("doorbells", set()),
    ],
)
def test_a_lack_leaves_out_just_the_groups_that_it_makes_unknown(trace, lack, left_out):
    known = {key: n for key, n in count_ranks(trace)[0].items() if split(key)[0] not in left_out}
    assert count_ranks(trace, [lack])[0] == known


def test_other_lacks_merge_what_they_cannot_tell_apart(job):
    lacks = ["ranks", "copy_directions", "barriers", "headers", "names"]
    assert count_ranks(job, lacks) == {
        None: {
            "kinds.dispatch": 2 * STEPS * (STEP - 1),
            "copies.any direction": 2 * STEPS,
            "bytes.any direction": 2 * STEPS << 20,
        }
    }


def test_without_symbols_kernels_are_counted_by_name():
    counts = count_ranks(rocproxy.load(HALO), ["symbols"])[0]
    assert counts["kernels.relax_inside(long const*, long*)"] == 10


def test_diff_and_the_gate_show_every_group_that_is_counted():
    assert {split(subject.prefix)[0] for subject in SUBJECTS.values()} == set(GROUPS)
    assert set(GROUP_ORDER) == set(keys.GROUPS) > set(GROUPS)
