"""Many threads on one small ring."""

import numpy as np
import pytest

pytestmark = pytest.mark.every_runtime


def test_eight_producers_send_a_million_packets_through_64_slots(run_traced):
    run = run_traced("producers", 8, 1_000_000, 64, timeout=600)  # slow on a busy machine

    run.assert_whole()
    packets = run.trace.packets
    assert np.array_equal(packets["index"], np.arange(1_000_001))
    sent = packets[packets["kind"] == "dispatch"]
    assert np.array_equal(sent["tid"], sent["kernarg"] // 16)
    assert sent["tid"].nunique() == 8
    for _, own in sent.groupby("tid"):
        assert np.array_equal(own["grid_x"], np.arange(1, 125_001))
        assert own["time"].is_monotonic_increasing
    assert packets["depth"].max() < 64
    assert set(np.diff(packets["doorbell"])) <= {0, 1}
