"""Lines up the clocks of a trace's hosts."""

import pandas as pd


def clock_offsets(processes: pd.DataFrame) -> "pd.Series[int]":
    """Return what to add to each process's times to put all on one axis, indexed by `process`.

    It is 0 on a single host. Otherwise it leads to Unix time, and is the same for all processes of
    a host: they share a clock, and offsets measured at different moments would differ slightly.
    """
    hosts = processes.set_index("process").groupby("host", observed=True)
    offsets = hosts["wall_offset"].transform("first").fillna(0).astype("int64")
    return offsets if hosts.ngroups > 1 else pd.Series(0, offsets.index, name=offsets.name)
