"""The CI gate: baselines of what a program sends, and verdicts on its traces.

>>> update("app.toml", [trace], range="step")
>>> check("app.toml", later_trace).status
"""

from typing import TYPE_CHECKING

from rocproxy.gate.verdict import Change, Moved, Place, Update, Verdict
from rocproxy.lazy import on_first_use

__all__ = ["Change", "Moved", "Place", "Update", "Verdict", "check", "update"]

if TYPE_CHECKING:
    from rocproxy.gate.judge import check, update
else:
    # Imported on first use, because pytest loads this package for suites that never need pandas.
    __getattr__ = on_first_use(globals(), {"check": "judge", "update": "judge"})
