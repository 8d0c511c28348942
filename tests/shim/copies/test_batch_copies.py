"""hsa_amd_memory_async_batch_copy, at the API table: no installed runtime has it."""

import pytest
from shim.scenes import said

from rocproxy.analysis.status import status

pytestmark = pytest.mark.runtimes("5.2")
HOST = -1


@pytest.fixture(scope="module")
def play(run_traced, rival_tool):
    def run(scene, table_bytes=760, **options):
        return run_traced("batch_copies", rival_tool, table_bytes, scene, gpus=2, **options)

    return run


@pytest.fixture(scope="module")
def every_kind(play):
    return play("every_kind", timing=True)


def test_each_copy_of_each_kind_has_a_row_with_its_bytes_and_ends(every_kind):
    copies = every_kind.trace.copies
    ends = copies[["bytes", "source_gpu", "destination_gpu"]].fillna(HOST).to_numpy().tolist()
    expected = {
        "linear": [[1, HOST, 0]],
        "linear, listed": [[2, 0, HOST], [3, 0, 1]],
        "broadcast": [[4, 0, HOST], [4, 0, 1]],
        "swap": [[6, HOST, 0], [5, 0, HOST]],
        "swap, listed": [[7, 0, HOST], [7, HOST, 0], [8, 0, 1], [8, 1, 0]],
        "indirect": [[9, 1, 0], [10, HOST, 1], [11, 0, 1]],
        "indirect, listed": [[12, 0, HOST], [13, 0, 1]],
        "rectangles": [[120, 0, HOST], [720, 0, 1]],
    }
    assert ends == [row for rows in expected.values() for row in rows]
    assert copies["direction"][:3].tolist() == [
        "host_to_device",
        "device_to_host",
        "device_to_device",
    ]
    [[host, first, second]] = said(every_kind, "memory")
    addresses = copies[["source", "destination"]][:3].to_numpy().tolist()
    assert addresses == [[host, first], [first, host], [first + 64, second]]
    assert copies["completion_signal"].nunique() == 10
    assert every_kind.trace.complete


def test_only_a_copy_that_is_a_whole_operation_has_times(every_kind):
    timed = every_kind.trace.copies.dropna(subset=["start", "end"], how="all")
    assert timed["bytes"].tolist() == [1, 9, 10, 11]
    assert (timed["start"] <= timed["end"]).all()


def test_operations_that_share_a_signal_have_no_times(play):
    copies = play("shared_signal", timing=True).trace.copies
    assert copies["end"].notna().tolist() == [False, True, False]


def test_an_unknown_kind_and_all_from_an_unknown_version_on_are_counted(play):
    trace = play("unknown").trace
    assert trace.copies["bytes"].tolist() == [1, 3]
    (problem,) = trace.problems
    assert problem.count == 3
    assert "of a kind that rocproxy does not know" in problem.message
    assert "of a version that rocproxy does not know" in problem.message


def test_the_first_runtimes_with_the_call_are_not_read_as_their_layout_varies(play):
    trace = play("every_kind", table_bytes=648).trace
    assert trace.copies.empty
    assert [problem.count for problem in trace.problems] == [10]


def test_a_refused_batch_keeps_its_status_and_has_no_rows(play):
    run = play("refused", timing=True)
    assert said(run, "status") == [[0x1001, 0x1001]]
    assert run.trace.copies.empty
    assert run.trace.complete


def test_status_names_the_unfinished_copies_and_what_they_wait_for(play):
    run = play("stuck")
    [[done, never]] = said(run, "signals")
    (process,) = status(run.trace.path).processes
    assert [
        (copy.kind, copy.completion_signal, [wait.signal for wait in copy.waits])
        for copy in process.copies
    ] == [
        ("host_to_device copy of 64 bytes", done, [never]),
        ("device_to_host copy of 64 bytes", done, [never]),
    ]
