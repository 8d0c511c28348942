"""Until when the host was sending an import's work.

An import's `time` is mostly the start of the sending call, which may then take milliseconds to
load a kernel's code. A recorded trace has the submission itself.
"""

from collections.abc import Sequence

import numpy as np

from rocproxy.analysis.statistics import Integers
from rocproxy.trace.files import parts
from rocproxy.trace.files.listing import Part


def sent_by(of_calls: Sequence[Part], process: int, calls: Integers, times: Integers) -> Integers:
    """Return `times`, with the end of its call in place of each that is just that call's start.

    `of_calls` are the parts of an import's table `calls`, which is in the order of `call`.
    """
    latest, schema = times.copy(), parts.select("calls", ["call", "start", "end"])
    for part in of_calls:
        if part.process != process or not part.rows:
            continue
        rows = part.columns(schema)
        numbers, starts, ends = (rows.numbers(name) for name in ("call", "start", "end"))
        at = numbers.searchsorted(calls).clip(max=len(numbers) - 1)
        is_start = (numbers[at] == calls) & (starts[at] == times)
        np.maximum(latest, ends[at], out=latest, where=is_start)
    return latest
