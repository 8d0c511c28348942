"""The rules for steps that differ, on programs that are given by their amount in each step."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rocproxy.gate.comparing.limits import Leeway, Rules
from rocproxy.gate.counting.counts import RankCounts, TraceCounts
from rocproxy.gate.counting.observed import Observed, Seen
from rocproxy.gate.learning import section_of
from rocproxy.gate.platform import Platform

COUNT, SIZE = "kernels.k", "items.k"


def observed(amounts):
    steps = {}
    for step, amount in enumerate(amounts[1:], 1):
        steps.setdefault(amount, []).append(step)
    seen = [Seen(amount, len(at), at[0], at[-1]) for amount, at in steps.items() if amount]
    return Observed.of((amounts[0], amounts[0]), seen, len(amounts) - 1, max(amounts))


def breach(runs, amounts, key=COUNT):
    def counts(run):
        own = RankCounts({"": len(run) - 1, "between.": 0}, {key: observed(run)})
        return TraceCounts({}, len(run), {0: own}, set(), set(), False, False, None)

    section = section_of(Platform("1", "gpu", "eager", ()), [*map(counts, runs)], None)
    rules = Rules({"": max(map(len, runs)) - 1}, are_same_steps=True, set_up=())
    return rules.breach(key, section.shared[key], observed(amounts), Leeway())


def program(steps, period, phase=0, warm_up=1, usual=1):
    return [9 if n < warm_up else usual + 2 * (n % period == phase % period) for n in range(steps)]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(*(st.integers(*ends) for ends in [(1, 30), (0, 29), (1, 6), (0, 1), (0, 100), (1, 400)]))
def test_a_periodic_program_holds_with_any_number_of_steps(
    period, phase, warm_up, usual, extra, steps
):
    recorded = program(2 * (period + warm_up) + extra, period, phase, warm_up, usual)

    assert breach([recorded], program(steps, period, phase, warm_up, usual)) is None


@pytest.mark.parametrize("steps", [20, 100, 101, 1000])
@pytest.mark.parametrize("period", [2, 4])
def test_periodic_work_that_comes_more_often_fails(steps, period):
    assert breach([program(100, 20)], program(steps, period))[:2] == (1, 3)


def test_with_the_same_steps_one_more_or_one_smaller_departure_fails():
    recorded = program(100, 20)

    assert breach([recorded], [*recorded[:-1], 3]) == (1, 3, "in 5 of 99 steps, not 4 of 99")
    assert breach([recorded], [*recorded[:20], 2, *recorded[21:]]) == (107, 106, "over 99 steps")


def test_a_size_that_grows_with_each_step_may_go_on_but_not_faster():
    recorded = [1000 + 100 * step for step in range(20)]

    assert breach([recorded], [1000 + 100 * step for step in range(500)], SIZE) is None
    assert breach([recorded], [2 * size for size in recorded], SIZE)


def test_a_size_that_differs_between_runs_gets_room_but_less_than_twice():
    runs = [[size] * 5 for size in (1000, 1200, 1100)]

    assert [breach(runs, [size] * 5, SIZE) is None for size in (700, 1500, 2400)] == [1, 1, 0]


@pytest.mark.parametrize("steps", [30, 61, 1000])
def test_work_with_two_periods_holds_with_other_steps_but_may_not_come_more_often(steps):
    def both(count, period):
        return [1 + (n % 5 == 4) + 3 * (n % period == period - 1) for n in range(count)]

    assert breach([both(60, 20)], both(steps, 20)) is None
    assert breach([both(60, 20)], both(steps, 2))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.lists(st.lists(st.sampled_from([1, 1, 1, 2, 7]), min_size=1, max_size=12), min_size=1),
    st.sampled_from([COUNT, SIZE]),
)
def test_a_baseline_holds_for_each_run_that_it_was_made_from(runs, key):
    assert [breach(runs, run, key) for run in runs] == [None] * len(runs)
