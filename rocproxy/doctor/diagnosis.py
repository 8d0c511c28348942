"""What a check has to say."""

from dataclasses import dataclass
from enum import StrEnum

from rocproxy.trace.masking import mask_text


class Severity(StrEnum):
    """How much a finding matters. Only a problem makes the examination fail."""

    OK = "ok"
    NOTE = "note"
    WARNING = "warning"
    PROBLEM = "problem"


@dataclass(frozen=True)
class Diagnosis:
    """One fact about the machine and, if it is a bad one, the way out."""

    check: str
    status: Severity
    message: str
    fix: str | None = None
    output: tuple[str, ...] = ()
    """The last lines that a failed process printed."""

    def __post_init__(self) -> None:
        # These quote variables and other programs, and reports get shared.
        object.__setattr__(self, "message", mask_text(self.message))
        object.__setattr__(self, "output", tuple(map(mask_text, self.output)))
