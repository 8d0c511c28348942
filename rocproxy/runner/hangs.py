"""What counts as a hang, and what is done about one.

This module loads before the traced program starts, so all else is imported at a hang.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from rocproxy.errors import RocproxyError

if TYPE_CHECKING:
    from rocproxy.analysis.status.model import Status


class Hang(NamedTuple):
    """A launch whose queues have not moved for `seconds`."""

    seconds: float
    status: "Status"
    kills: bool

    @property
    def headline(self) -> str:
        """What happened, and what follows."""
        outcome = "Ending the program." if self.kills else "The program is left running."
        return f"GPU work is waiting, and nothing has moved for {self.seconds:.1f} s. {outcome}"


def log_hang(hang: Hang) -> None:
    """Report a hang as a warning of the logger `rocproxy`, which by default goes to stderr."""
    import logging

    from rocproxy.analysis.status.text import Report

    lines = [hang.headline, *(line.text for line in Report().lines(hang.status))]
    logging.getLogger("rocproxy").warning("%s", "\n".join(lines))


@dataclass(frozen=True)
class HangPolicy:
    """When a launch counts as hung, and what is done then."""

    after: float | None = None
    kill: bool = False
    report: Callable[[Hang], None] = log_hang

    def __post_init__(self) -> None:
        if self.after is None and self.kill:
            raise RocproxyError(
                "Killing on a hang needs to know how long to wait. Add --hang-after SECONDS "
                "(hang_after= in Python)."
            )
        if self.after is not None and not 0 < self.after < math.inf:
            raise RocproxyError(f"A hang cannot take {self.after:g} seconds. Give a time above 0.")
