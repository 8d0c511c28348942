"""What a baseline holds: its settings, and a section of expected counts for each platform."""

from dataclasses import dataclass, field

import tomlkit

from rocproxy.gate.platform import Platform
from rocproxy.trace.steps.request import Numbers

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Expected:
    """The usual count lies from `low` to `high`, and every occurrence from `least` to `most`."""

    low: int = 0
    high: int = 0
    least: int = 0
    most: int = 0


@dataclass
class Section:
    """The counts of one platform."""

    label: str
    platform: Platform
    ranks: int = 1
    shared: dict[str, Expected] = field(default_factory=dict)
    by_rank: dict[int, dict[str, Expected]] = field(default_factory=dict)
    order: dict[str, list[str]] = field(default_factory=dict)
    lacks: frozenset[str] = frozenset()  # what its imported traces could not tell

    def of_rank(self, rank: int) -> dict[str, Expected]:
        """Return what one rank should send."""
        return self.shared | self.by_rank.get(rank, {})


@dataclass
class Baseline:
    """A file's settings and sections. `document` keeps its layout and comments."""

    document: tomlkit.TOMLDocument = field(default_factory=tomlkit.document)
    range: str | None = None
    steps: Numbers | None = None
    barriers: str = "auto"
    ignore: list[str] = field(default_factory=list)
    tolerance: dict[str, int | str] = field(default_factory=dict)
    ceiling: dict[str, int] = field(default_factory=dict)
    sections: dict[Platform, Section] = field(default_factory=dict)

    def gates_barriers(self, platform: Platform) -> bool:
        """Say whether barriers are gated. By default they are only where their number repeats."""
        if self.barriers == "auto":
            return platform.simulator == "eager"
        return self.barriers == "gate"
