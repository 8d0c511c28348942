"""Verdicts on programs with steps, calls, streams and ranks, from traces with chosen contents."""

import tomllib

import pytest
from support.gate_traces import record, steps

from rocproxy import gate
from rocproxy.errors import BaselineError


@pytest.fixture
def sent(tmp_path_factory):
    return lambda *ranks: record(tmp_path_factory.mktemp("gate"), *ranks)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "app.toml"


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new, 1))


def causes(verdict):
    return [(change.key, change.rank) for change in verdict.changes if not change.follows]


def test_a_rank_with_other_streams_than_most_holds_and_is_gated(file, sent):
    usual, own = steps("a@1 b@2 c@2", 3), steps("a@1 b@1 c@2", 3)
    job = sent(usual, usual, own, steps("a b c", 3))
    gate.update(file, [job], range="step")

    assert gate.check(file, job).status == "holds"
    assert {rank for _, rank in causes(gate.check(file, sent(*[usual] * 4)))} == {2, 3}


def test_a_change_on_one_rank_hides_none_on_another(file, sent):
    gate.update(file, [sent("a", "a")])

    assert causes(gate.check(file, sent("a a", "a*1024"))) == [("kernels.a", 0), ("items.a", 1)]


def test_another_launch_does_not_hide_that_the_barrier_bit_is_lost(file, sent):
    gate.update(file, [sent("a")])

    assert causes(gate.check(file, sent("a a?"))) == [("kernels.a", None), ("unordered.a", None)]


def test_streams_from_a_pool_hold_with_any_number_of_steps(file, sent):
    def pooled(count, pool=7):
        return sent(steps(lambda n: f"a@{1 + 2 * n % pool} b@{1 + (2 * n + 1) % pool}", count))

    gate.update(file, [pooled(5)], range="step")

    assert [gate.check(file, pooled(count)).status for count in (2, 30)] == ["holds", "holds"]
    assert causes(gate.check(file, sent(steps("a@0 b@1", 30)))) == [("streams.kernels.a", None)]


def test_chosen_steps_are_judged_as_strictly_as_all(file, sent):
    gate.update(
        file, [sent(steps(lambda n: "a b" if n == 4 else "a", 9))], range="step", steps="2:"
    )

    verdict = gate.check(file, sent(steps(lambda n: "a b" if n in (4, 7) else "a", 9)))

    assert causes(verdict) == [("kernels.b", None)]


@pytest.mark.parametrize("is_recorded_again", [False, True])
def test_ignored_calls_excuse_only_their_own_packets(file, sent, is_recorded_again):
    before = sent(steps("sync sync " + "a! " * 40, 5))
    gate.update(file, [before], range="step")
    edit(file, "ignore = []", 'ignore = ["calls.hipDeviceSynchronize"]')
    if is_recorded_again:
        gate.update(file, [before])

    for syncs in (0, 9):
        assert gate.check(file, sent(steps("sync " * syncs + "a! " * 40, 5))).status == "holds"
    assert gate.check(file, sent(steps("sync sync " + "a " * 40, 5))).status == "changed"


def test_an_update_accepts_a_new_region_of_a_fresh_checkout(file, sent):
    def regions(checkout, *lines):
        names = {line: f"__omp_offloading_801_{checkout}_main_l{line}" for line, _ in lines}
        return sent(" ".join(f"{names[line]}*{items}" for line, items in lines))

    gate.update(file, [regions("a1", (10, 256), (20, 512))])
    edit(file, "a1_main_l20 = 1", "a1_main_l20 = [1, 2]")
    before = file.read_text()
    gate.update(file, [regions("b2", (11, 256), (21, 512))])
    assert file.read_text() == before

    lines = (10, 768), (15, 256), (25, 512)
    gate.update(file, [regions("b2", *lines)])

    assert [gate.check(file, regions(one, *lines)).status for one in ("b2", "c3")] == ["holds"] * 2
    assert "b2_main_l25 = [1, 2]" in file.read_text()


def test_a_removal_is_not_blamed_on_what_remains(file, sent):
    gate.update(file, [sent("a b c b")])
    edit(file, "c = { b = 1 }\n", "")

    (removal, *_) = gate.check(file, sent("a b c")).changes

    assert (removal.key, removal.places) == ("kernels.b", ())


def test_a_pattern_matches_a_name_that_has_brackets_before_its_parameters(file, sent):
    hidden = "_ZN12_GLOBAL__N_16hiddenEPf"
    gate.update(file, [sent("a")])
    edit(file, "ignore = []", 'ignore = ["kernels.(anonymous namespace)::hidden"]')

    assert gate.check(file, sent(f"a {hidden}")).status == "holds"


def test_a_small_tolerance_does_not_excuse_a_lost_checkpoint(file, sent):
    def saving(launches):
        return sent(steps(lambda n: "a " + "b " * launches * (n % 4 == 3), 9))

    gate.update(file, [saving(5)], range="step")
    edit(file, "[tolerance]", '[tolerance]\n"kernels.b" = 1')

    assert [gate.check(file, saving(n)).status for n in (4, 0)] == ["holds", "changed"]


def test_an_update_keeps_settings_that_are_written_with_dots(file, sent):
    file.write_text('format = 2\ntolerance."kernels.a" = 1\ntolerance."kernels.b" = 2\n')

    gate.update(file, [sent("a b")])

    assert tomllib.loads(file.read_text())["tolerance"] == {"kernels.a": 1, "kernels.b": 2}


def test_an_update_keeps_a_range_for_the_first_step(file, sent):
    trace = sent(steps(lambda n: "a" if n else "a a a", 3))
    gate.update(file, [trace], range="step")
    edit(file, "a = { usual = 1, first = 3 }", "a = { usual = 1, first = [2, 9] }")

    gate.update(file, [trace])

    assert "a = { usual = 1, first = [2, 9] }" in file.read_text()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\na = 1", f"\na = {{ usual = 1, most = 2, departs = {'9' * 400} }}"),
        ("\na = 1", f"\na = {'9' * 5000}"),
        ('"(start)" = { a = 1 }', '"(start)" = { a = inf }'),
    ],
    ids=["huge", "endless", "infinite"],
)
def test_a_number_that_no_count_can_be_is_a_mistake(file, sent, old, new):
    gate.update(file, [sent(steps("a", 3))], range="step")
    edit(file, old, new)

    with pytest.raises(BaselineError, match=r"app\.toml"):
        gate.check(file, sent(steps("a", 4)))
