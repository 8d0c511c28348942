"""Aggregation loses no event, and holds a bounded number of bins."""

import numpy as np
import pandas as pd

from rocproxy.report.bins import Bins
from rocproxy.report.events import EVENT


def test_bins_add_up_exactly_however_often_they_widen():
    random = np.random.default_rng(3)
    events = np.zeros(20_000, EVENT)
    for name, end in {"start": 10**9, "length": 5000, "track": 3, "depth": 900}.items():
        events[name] = random.integers(0, end, len(events))
    events["count"], events["busy"] = 1, events["length"]
    bins = Bins(100)
    for part in np.split(events, 50):
        bins.add(bins.merged(part))
    found = pd.DataFrame(bins.finish()).eval("end = start + length")
    assert (bins.width, len(found)) == (2**25, 90)
    rows = pd.DataFrame(events).eval("end = start + length")
    sums = {"start": "min", "end": "max", "count": "sum", "busy": "sum", "depth": "max"}
    expected = rows.groupby(["track", rows["start"] // 2**25]).agg(sums)
    assert found[[*sums]].to_numpy().tolist() == expected.to_numpy().tolist()
