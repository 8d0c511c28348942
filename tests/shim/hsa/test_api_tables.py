"""API tables of releases that are not installed, and the kinds of queue that only they have."""

import pytest

pytestmark = pytest.mark.runtimes("5.2")
NEWEST = (3, 2, 760)


@pytest.fixture
def with_tables(run_traced, rival_tool):
    return lambda *arguments: run_traced("api_tables", rival_tool, *arguments)


def consumed(run):
    return [len(queue.packets) for queue in run.log if not queue.internal]


@pytest.mark.parametrize(
    ("layout", "slots"),
    [
        pytest.param((1, 1, 400), "2 7 10 13 15 31 33 35 36 37 38 47", id="5.2"),
        pytest.param((1, 1, 424), "2 7 10 13 15 31 33 35 36 37 38 50", id="5.5"),
        pytest.param((1, 1, 456), "2 7 10 13 15 16 33 35 37 38 39 40 52", id="5.6"),
        pytest.param((2, 2, 552), "2 7 10 13 15 16 33 35 37 38 39 40 52", id="6.0"),
        pytest.param((3, 2, 576), "2 7 10 13 15 16 33 35 37 38 39 40 52 68", id="6.2"),
        pytest.param(
            NEWEST, "2 7 10 13 15 16 33 35 37 38 39 40 52 68 76 77 78 86 87 88", id="development"
        ),
        pytest.param(
            (3, 2, 2048), "2 7 10 13 15 16 33 35 37 38 39 40 52 68 76 77 78 86 87 88", id="grown"
        ),
    ],
)
def test_the_right_slots_are_patched_and_none_past_the_end(with_tables, layout, slots):
    run = with_tables(*layout)

    assert run.stdout == f"patched {slots}\n"
    run.assert_whole()


@pytest.mark.parametrize("layout", [(4, 2, 760), (3, 3, 760)])
def test_an_unknown_major_version_is_left_alone_and_reported(with_tables, layout):
    run = with_tables(*layout)

    assert run.stdout == "patched\n"
    assert consumed(run) == [200]
    assert run.trace.queues.empty
    (problem,) = run.trace.problems
    assert "API tables of a version that rocproxy does not know" in problem.message


def test_a_second_copy_of_the_runtime_is_reported(with_tables):
    run = with_tables(*NEWEST, "second_runtime")

    assert len(run.trace.packets) == 200
    (problem,) = run.trace.problems
    assert "second copy of the HSA runtime" in problem.message


def test_the_good_queues_of_a_failed_batch_are_traced(with_tables):
    run = with_tables(*NEWEST, "batch")

    assert run.stdout.splitlines()[1:] == [
        "status 0x1001",
        "callback kept 1",
        "others 1",
        "error from own queue 1",
    ]
    run.assert_whole()
    assert run.trace.queues[["recorded", "priority"]].to_numpy().tolist() == [
        [200, "high"],
        [4, "normal"],
    ]


@pytest.mark.parametrize(
    ("scenario", "reason"),
    [
        ("counted", "it is a counted queue"),
        ("remote", "its descriptor is in device memory"),
        ("version2", "rocproxy cannot read its descriptors"),
    ],
)
def test_a_queue_that_cannot_be_proxied_works_and_is_reported(with_tables, scenario, reason):
    run = with_tables(*NEWEST, scenario)

    assert consumed(run) == [200]
    assert run.trace.packets.empty
    (problem,) = run.trace.problems
    assert reason in problem.message
