"""The CI gate: baselines of what a program sends, and verdicts on its traces.

>>> update("app.toml", [trace], range="step")
>>> check("app.toml", later_trace).status
"""

from importlib import import_module
from typing import TYPE_CHECKING

from rocproxy.gate.verdict import Change, Moved, Place, Update, Verdict

__all__ = ["Change", "Moved", "Place", "Update", "Verdict", "check", "update"]

if TYPE_CHECKING:
    from rocproxy.gate.judge import check, update
else:
    # Imported on first use, because pytest loads this package for suites that never need pandas.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.judge"), name)
