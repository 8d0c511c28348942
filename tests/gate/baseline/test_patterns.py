"""On the eager simulator, common ways to use HIP raise no false alarm and hide no addition.

benchmarks/false_alarms.py repeats this many times, on every runtime.
"""

import pytest

from rocproxy import gate

pytestmark = [pytest.mark.mode("plain"), pytest.mark.runtimes("6.3")]

# How many steps each pattern takes, over all its threads.
STEPS = {
    "events": 20,
    "pinned_copies": 20,
    "graphs": 20,
    "threads": 80,
    "null_stream": 20,
    "callbacks": 20,
}


@pytest.mark.parametrize(("pattern", "steps"), STEPS.items())
def test_a_pattern_holds_until_something_is_added(run_traced, tmp_path, pattern, steps):
    file = tmp_path / "baseline.toml"
    gate.update(file, [run_traced("patterns", pattern, eager=True).trace])

    def changes(status, *addition, **options):
        run = run_traced("patterns", pattern, *addition, eager=True, **options)
        verdict = gate.check(file, run.trace)
        assert (verdict.status, run.stderr) == (status, ""), verdict.text()
        return {change.key: change.difference for change in verdict.changes}

    # Slow kernels are what would make HIP send more barriers.
    assert changes("holds", kernel_us=1000) == {}
    assert changes("changed", "launch")["kernels._Z7producePf"] == steps
    assert changes("changed", "copy")["copies.host_to_device"] == steps
    assert changes("changed", "sync")["kinds.barrier_and"] == steps
