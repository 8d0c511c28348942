"""The whole shim under the sanitizers, through the real runtime; and broken copies of it."""

from pathlib import Path

import pytest
from support.sanitizers import ADDRESS, THREAD

pytestmark = pytest.mark.every_runtime

SUPPRESSIONS = Path(__file__).with_name("tsan.supp")
OPTIONS = {
    "TSAN_OPTIONS": f"halt_on_error=1 suppressions='{SUPPRESSIONS}'",
    # Leaks of the runtime and the simulator would count too. The harness is checked for leaks.
    "ASAN_OPTIONS": "detect_leaks=0",
}
SHARED_QUEUE, OWN_QUEUE, IN_FLIGHT = 4 * 1000 + 1, 100 + 1, 10

each_sanitizer = pytest.mark.parametrize("sanitizer", [THREAD, ADDRESS], ids=lambda s: s.name)


@pytest.fixture
def stress(run_traced, build):
    def stress(sanitizer, shim, abandon=False, **features):
        program = build("stress", *sanitizer.flags)
        return run_traced(
            *sanitizer.launcher(shim), program, int(abandon), env=OPTIONS, check=False, **features
        )

    return stress


def packets_by_queue(run):
    return sorted(run.trace.packets["queue"].value_counts())


@each_sanitizer
def test_producers_and_queue_lifetimes_are_clean(stress, sanitizer):
    run = stress(sanitizer, sanitizer.shim())

    assert (run.returncode, run.complaints) == (0, [])
    run.assert_whole()
    assert packets_by_queue(run) == [OWN_QUEUE] * 32 + [SHARED_QUEUE] * 2


@each_sanitizer
def test_destroy_with_work_in_flight_then_a_second_init_is_clean_and_traced(stress, sanitizer):
    run = stress(sanitizer, sanitizer.shim(), abandon=True)

    assert (run.returncode, run.complaints) == (0, [])
    assert packets_by_queue(run) == [OWN_QUEUE + IN_FLIGHT] * 32 + [SHARED_QUEUE] * 2


@each_sanitizer
@pytest.mark.runtimes("5.2")
@pytest.mark.mode("plain")
def test_injection_is_clean(stress, sanitizer, build):
    run = stress(sanitizer, sanitizer.shim(), plugins=[build("wrap_plugin", "-shared", "-fPIC")])

    assert (run.returncode, run.complaints) == (0, [])
    run.assert_whole()
    assert (run.trace.changes["offset"] == -1).sum() == 32 * 100 + 2 * 4000


@pytest.mark.runtimes("5.2")
@pytest.mark.mode("plain")
def test_a_use_after_free_in_the_shim_is_caught(stress, tmp_path):
    edit = ("table_ = table.release();", "table_ = table.get();")

    run = stress(ADDRESS, ADDRESS.broken_shim(tmp_path, "queue/reservations.cpp", edit))

    assert run.returncode != 0
    assert "AddressSanitizer: heap-use-after-free" in run.stderr


@pytest.mark.runtimes("5.2")
@pytest.mark.mode("plain")
def test_a_race_in_the_shim_is_caught(stress, tmp_path):
    edit = ("bool poll_all() {\n  const Lock lock(mutex);", "bool poll_all() {")

    run = stress(THREAD, THREAD.broken_shim(tmp_path, "queue/registry.cpp", edit))

    assert run.returncode != 0
    assert "ThreadSanitizer: data race" in run.stderr
    assert "poll_all" in run.stderr
