"""Says which ranks, steps and stretch of time a report is of."""

from rocproxy.analysis.windows import describe_window, loaded_ranks
from rocproxy.text import numbered, printable
from rocproxy.trace import Trace


def describe_subset(trace: Trace) -> list[str]:
    """Return a phrase for each way in which the trace was narrowed, such as "rank 3"."""
    phrases = []
    if any(problem.cause == "other_ranks" for problem in trace.problems) and (
        own := loaded_ranks(trace)
    ):
        phrases.append(numbered("rank", own))
    if trace.selection is not None:
        phrases.append(printable(str(trace.selection)))
    if stretch := describe_window(trace):
        phrases.append(stretch)
    return phrases
