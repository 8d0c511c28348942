"""Patterns in a trace that cost time, and what to try. docs/findings.md describes each."""

import pandas as pd

from rocproxy.analysis.findings.finding import table
from rocproxy.trace import Trace


def findings(trace: Trace) -> pd.DataFrame:
    """Return what to fix in the traced program, the most important first."""
    from rocproxy.analysis.shmem import summarize_shmem

    return table(summarize_shmem(trace).findings if trace.count("shmem") else [])
