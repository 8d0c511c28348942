"""Numbers the occurrences of each range, including those that the trace leaves out."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocproxy.trace.compute import arrays
from rocproxy.trace.steps.found import UNKNOWN

# A program may give each step a name of its own, and every checkpoint holds the counts.
_MOST_TEXTS = 1024


def next_numbers(counts: dict[str, int], codes: NDArray[Any], texts: Sequence[str]) -> NDArray[Any]:
    """Return the number of each occurrence of `texts[code]`, and add them to `counts`.

    A text that `counts` has no room for gets UNKNOWN.
    """
    if not len(codes):
        return np.empty(0, np.int64)
    picks, used = arrays.factorize(codes)
    sizes = np.bincount(picks)
    firsts = np.full(len(used), UNKNOWN)
    for at, code in enumerate(used.tolist()):
        text = texts[code]
        if text in counts or len(counts) < _MOST_TEXTS:
            firsts[at] = first = counts.get(text, 0)
            counts[text] = first + int(sizes[at])
    numbers = np.empty(len(codes), np.int64)
    numbers[np.argsort(picks, kind="stable")] = np.arange(len(codes))
    numbers += (firsts - sizes.cumsum() + sizes).take(picks)
    if UNKNOWN in firsts:
        numbers[firsts.take(picks) == UNKNOWN] = UNKNOWN
    return numbers
