"""Settings, failing calls and refused packets have the same effect and status as untraced."""

import errno

import numpy as np
import pytest
from shim.scenes import logged, packets_of, queue_of, said

pytestmark = pytest.mark.every_runtime

INVALID_ARGUMENT, INVALID_PACKET_FORMAT = 0x1001, 0x1009
NORMAL_PRIORITY = 7


@pytest.fixture(scope="module")
def run(run_traced):
    run = run_traced("controls")
    run.assert_whole()
    return run


@pytest.fixture(scope="module")
def untraced(run_sim):
    return run_sim("controls")


def answers(run):
    return [line for line in run.stdout.splitlines() if not line.startswith("queue:")]


def test_every_call_answers_as_untraced(run, untraced, runtime):
    assert answers(run) == answers(untraced)
    assert said(run, "profiled") == [[1]]
    assert said(run, "info") == ([[1, INVALID_ARGUMENT]] if runtime.version >= (6, 2) else [])


def test_the_gpu_gets_the_priority_and_the_cu_mask(run, untraced, runtime):
    on_gpu = logged(run, "settings")
    without_proxy = next(queue for queue in untraced.log if not queue.internal)

    assert (on_gpu.priority, on_gpu.cu_mask) == (without_proxy.priority, 0b0101_0011)
    assert on_gpu.priority > NORMAL_PRIORITY  # by how much depends on the runtime
    assert said(run, "mask_read_back") == said(untraced, "mask_read_back")
    if runtime.version < (7, 2):  # 7.2 reports every unit, whatever it gave the driver
        assert said(run, "mask_read_back") == [[0, 0b0101_0011]]
    assert queue_of(run, "settings").priority == "high"


def test_a_create_that_fails_leaves_no_queue(run):
    assert [(status != 0, untouched) for status, untouched in said(run, "refused")] == [(1, 1)] * 7
    assert len(run.trace.queues) == 3


@pytest.mark.parametrize(
    ("scene", "kind", "first_word"),
    [("unknown_type", "unknown", 42), ("unknown_format", "vendor", 77 << 16)],
)
def test_an_unknown_packet_is_forwarded_and_the_callback_gets_the_programs_queue(
    run, scene, kind, first_word
):
    words = logged(run, scene).packets[-1].view(np.uint64)

    assert words.tolist() == [first_word, 11, 12, 13, 14, 15, 16, 0]
    assert packets_of(run, scene)["kind"].tolist() == ["barrier_and", kind]
    assert said(run, scene) == [[INVALID_PACKET_FORMAT, True]]
    assert "HSA_STATUS_ERROR_INVALID_PACKET_FORMAT" in queue_of(run, scene).error


@pytest.mark.runtimes("5.2")
def test_the_summary_names_unknown_formats(run, run_cli):
    summary = run_cli("summary", run.trace.path, check=True).stdout

    assert "vendor format 77" in summary
    assert "packet type 42" in summary


def test_errno_and_the_descriptor_table_are_as_untraced(run_sim, run_traced):
    traced = run_traced("manners")

    traced.assert_whole()
    assert traced.stdout == run_sim("manners").stdout
    assert said(traced, "errno:submit") == [[errno.EDOM]]
    assert said(traced, "descriptor")[:3] == [[0, 0], [1, 0], [2, 0]]
