"""What rocprofv3's JSON and its rocpd database say in the same words."""

import pandas as pd

KERNEL_RESOURCES = {
    "kernarg_size": "kernarg_segment_size",
    "lds": "group_segment_size",
    "scratch": "private_segment_size",
    "sgprs": "sgpr_count",
    "vgprs": "arch_vgpr_count",
    "agprs": "accum_vgpr_count",
}
"""The name in a kernel symbol's record, for each column of `kernels`."""

_OF_NO_THREAD = ("roctxRangeStartA", "roctxRangeStop", "roctxProcessRangeA")


def markers_among(records: pd.DataFrame) -> pd.DataFrame:
    """Return the ranges and marks among records with `category`, `api` and a message as `name`."""
    is_marker = records["category"].astype("string").str.startswith("MARKER_CORE", na=False)
    markers = records[is_marker & ~records["api"].isin(["roctxGetThreadId"])]
    functions = markers["api"].astype(object)
    # Some writers give the message in place of the function. An empty message is left out.
    unnamed = functions.mask(functions.astype("string").str.match("roctx|MARKER_", na=False), "")
    return markers.assign(
        name=markers["name"].astype(object).fillna(unnamed),
        tid=markers["tid"].mask(functions.isin(_OF_NO_THREAD), 0),
    )
