"""What a trace adds up to: the headline that closes a run, and the full summary."""

from typing import TYPE_CHECKING

from rocproxy.lazy import on_first_use

__all__ = ["Summary", "summarize"]

# Imported on first use: the headline must not wait for pandas.
_HOMES = {"Summary": "totals", "summarize": "totals"}

if TYPE_CHECKING:
    from rocproxy.analysis.summary.totals import Summary, summarize
else:
    __getattr__ = on_first_use(globals(), _HOMES)
