"""What was sent through each of RCCL's communicators."""

from collections import Counter, defaultdict

import pandas as pd

from rocproxy.analysis.calls.frames import typed
from rocproxy.analysis.collectives import count_collectives
from rocproxy.analysis.statistics import largest_first
from rocproxy.trace import Trace

_KEYS = {"communicator": "object", "comm_size": "Int32", "operation": "object"}
_COLUMNS = _KEYS | {"calls": "int64", "bytes": "int64"}


def collective_use(trace: Trace) -> pd.DataFrame:
    """Return the calls and bytes of all ranks, by communicator and operation, most bytes first."""
    totals: defaultdict[tuple[object, ...], Counter[str]] = defaultdict(Counter)
    for use, (calls, size) in count_collectives(trace).items():
        totals[use.communicator, use.comm_size, use.operation].update(calls=calls, bytes=size)
    rows = (dict(zip(_KEYS, key, strict=True)) | totals[key] for key in sorted(totals, key=str))
    return largest_first(typed(rows, _COLUMNS), "bytes")
