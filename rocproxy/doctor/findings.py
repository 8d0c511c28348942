"""What a check has to say."""

from dataclasses import dataclass
from enum import StrEnum


class Status(StrEnum):
    """How much a finding matters. Only a problem makes the examination fail."""

    OK = "ok"
    NOTE = "note"
    WARNING = "warning"
    PROBLEM = "problem"


@dataclass(frozen=True)
class Finding:
    """One fact about the machine and, if it is a bad one, the way out."""

    check: str
    status: Status
    message: str
    fix: str | None = None
    output: tuple[str, ...] = ()
    """The last lines that a failed process printed."""
