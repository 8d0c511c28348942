"""What counts as a hang, and what is done about one.

This module loads before the traced program starts, so all else is imported at a hang.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from rocproxy.errors import RocproxyError

if TYPE_CHECKING:
    from rocproxy.analysis.status.model import Place, Status

# How long `baseline`, `check` and the pytest fixtures wait before they say where a program stands.
_PATIENCE_SECONDS = 10.0


class Idle(NamedTuple):
    """A launch that has no GPU work waiting, and has sent nothing for `seconds`."""

    seconds: float
    status: "Status"

    @property
    def headline(self) -> str:
        """What happened, and what follows."""
        from rocproxy.analysis.status.headlines import idle_headline

        return f"{idle_headline(self.status, self.seconds)} The program is left running."


class Hang(NamedTuple):
    """A launch in which the work at the `stuck` places has made no progress for `seconds`."""

    seconds: float
    status: "Status"
    kills: bool
    stuck: "tuple[Place, ...]" = ()

    @property
    def headline(self) -> str:
        """What happened, and what follows."""
        from rocproxy.analysis.status.headlines import hang_headline

        outcome = "Ending the program." if self.kills else "The program is left running."
        return f"{hang_headline(self.status, self.stuck, self.seconds)} {outcome}"


def report_text(event: Hang | Idle) -> str:
    """Return the headline and the whole status."""
    from rocproxy.analysis.status.text import Report

    return "\n".join([event.headline, *(line.text for line in Report().lines(event.status))])


def log_hang(event: Hang | Idle) -> None:
    """Report as a warning of the logger `rocproxy`, which by default goes to stderr."""
    import logging

    logging.getLogger("rocproxy").warning("%s", report_text(event))


def patience(timeout: float | None) -> float:
    """Return the `hang_after` for a run that the user asked no watch for, within its timeout."""
    return min(_PATIENCE_SECONDS, timeout / 3) if timeout and timeout > 0 else _PATIENCE_SECONDS


@dataclass(frozen=True)
class HangPolicy:
    """When a launch counts as hung, and what is done then."""

    after: float | None = None
    kill: bool = False
    report: Callable[[Hang], None] = log_hang
    report_idle: Callable[[Idle], None] = log_hang

    def __post_init__(self) -> None:
        if self.after is None and self.kill:
            raise RocproxyError(
                "Killing on a hang needs to know how long to wait. Add --hang-after SECONDS "
                "(hang_after= in Python)."
            )
        if self.after is not None and not 0 < self.after < math.inf:
            raise RocproxyError(f"A hang cannot take {self.after:g} seconds. Give a time above 0.")
