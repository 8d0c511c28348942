"""Says which ranges and steps there are, for when those that were asked for are not."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from rocproxy.trace.files import parts
from rocproxy.trace.files.listing import Part
from rocproxy.trace.records import Row
from rocproxy.trace.steps.found import Steps
from rocproxy.trace.steps.request import in_runs, list_ranges

_MOST_NAMES = 10_000


def ranges_that_ran(processes: Iterable[Row]) -> dict[str, int]:
    """Return the most steps of each range in any process that left some ranges out."""
    most: Counter[str] = Counter()
    for process in processes:
        counted = (text.partition(" ") for text in process["range_counts"] or ())
        most |= Counter({name: int(count) for count, _, name in counted})
    return most


def what_exists(found: Steps | None, ranges: Sequence[Part], ran: dict[str, int]) -> str:
    """Return sentences on the ranges of a trace. `found` has all steps of the wanted range."""
    most = _stored_ranges(ranges) | Counter(ran)
    if not most and not found:
        return "The program has no ranges. Mark each step with roctxRangePush or rocproxy.range."
    sentences = []
    if found:
        most[found.name] = max(most[found.name], *(len(p.ids) for p in found.processes.values()))
        if numbers := found.numbers():
            sentences.append(f'The trace has steps {in_runs(numbers)} of "{found.name}".')
        else:
            sentences.append("The steps' numbers are unknown, because some were left out.")
    sentences.append(
        f"The program's ranges are {list_ranges(most, None if found is None else found.name)}."
    )
    return " ".join(sentences)


def _stored_ranges(ranges: Sequence[Part]) -> Counter[str]:
    counts: Counter[tuple[int, str]] = Counter()
    for part in ranges:
        rows = part.columns(parts.select("ranges", ["process", "kind", "name"]))
        codes, names = rows.texts("name")
        sizes = np.bincount(codes[~rows.texts("kind").among("mark") & (codes >= 0)])
        for code in np.flatnonzero(sizes).tolist():
            if len(counts) < _MOST_NAMES or (rows.process, names[code]) in counts:
                counts[rows.process, names[code]] += int(sizes[code])
    most: Counter[str] = Counter()
    for (_, name), count in counts.items():
        most[name] = max(most[name], count)
    return most
