import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from rocproxy.capture.decode.clock import Clock


def test_ticks_follow_the_anchors_to_the_nanosecond_after_years_of_uptime():
    ticks, time = 3 * 10**17, 10**17 + 1
    clock = Clock()
    for tick, elapsed in ((0, 0), (1000, 500), (2000, 2500)):
        clock.add_anchor(ticks + tick, time + elapsed)
    converted = clock.each([ticks + tick for tick in (-5, 2, 1000, 1001)])
    assert converted == [time + elapsed for elapsed in (0, 1, 500, 502)]
    assert clock.extrapolate(ticks + 2000) is None
    assert clock.extrapolate(ticks + 2400) == time + 3000


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 10**9), st.integers(0, 10**9), st.integers(0, 10**10))))
def test_a_tick_keeps_its_time_and_time_never_falls(steps):
    clock, ticks, time, given_out = Clock(), 0, 0, {}
    clock.add_anchor(0, 0)
    for more_ticks, more_time, ahead in steps:
        ticks, time = ticks + more_ticks, time + more_time
        clock.add_anchor(ticks, time)
        if (pinned := clock.extrapolate(ticks + ahead)) is not None:
            clock.add_knot(ticks + ahead, pinned)
        for tick in (ticks, ticks + ahead // 2, ticks + ahead):
            given_out.setdefault(tick, clock.each([tick])[0])
    in_order = sorted(given_out)
    assert clock.each(in_order) == [given_out[tick] for tick in in_order]
    assert (np.diff(clock.each(in_order)) >= 0).all()
