"""What a baseline holds: its settings, and a section of expected counts for each platform."""

from dataclasses import dataclass, field
from typing import NamedTuple

from rocproxy.gate.counting.places import PlaceTable
from rocproxy.gate.platform import Platform
from rocproxy.trace.steps.request import Numbers

FORMAT_VERSION = 2

Bounds = tuple[int, int]


class Expected(NamedTuple):
    """One count. A step usually has from `low` to `high`, and always from `least` to `most`."""

    low: int = 0
    high: int = 0
    least: int = 0
    most: int = 0
    departs: Bounds | None = (0, 0)
    """How many of the recorded steps were not as usual. None allows any number."""
    early: int = 0
    """How many of those came early enough to be part of the warm-up."""
    total: int | None = None
    """The sum over the recorded steps, if they had more than two amounts."""
    first: Bounds | None = None
    """The first step's amount, if it is not from `least` to `most`."""

    @classmethod
    def within(cls, low: int, high: int) -> "Expected":
        """Return what allows every step any amount from `low` to `high`."""
        return cls(low, high, low, high)

    @property
    def greatest(self) -> int:
        """The most of any step, the first among them."""
        return max(self.most, *(self.first or (0,)))


OCCURRENCES, STREAMS = "occurrences", "streams"
"""Two groups of a section that are not counts. comparing/streams.py describes the second."""

LATER = {"": f"{OCCURRENCES}.later", "between.": f"{OCCURRENCES}.between"}
"""By scope, the key that says how many steps after the first, or gaps, were recorded."""

IGNORED_CALLS = f"{OCCURRENCES}.ignored_calls"
"""The most calls of one step that `ignore` left out. Their packets are still counted."""


@dataclass
class Section:
    """The counts of one platform."""

    label: str
    platform: Platform
    ranks: int = 1
    shared: dict[str, Expected] = field(default_factory=dict)
    by_rank: dict[int, dict[str, Expected]] = field(default_factory=dict)
    sites: PlaceTable = field(default_factory=dict)
    after: PlaceTable = field(default_factory=dict)
    lacks: frozenset[str] = frozenset()  # what its traces could not tell
    format: int = FORMAT_VERSION  # an upgraded file keeps the sections of other platforms

    def of_rank(self, rank: int) -> dict[str, Expected]:
        """Return what one rank should send."""
        return self.shared | self.by_rank.get(rank, {})


@dataclass
class Baseline:
    """A file's settings and sections. `text` keeps its layout and comments."""

    text: str = ""
    range: str | None = None
    steps: Numbers | None = None
    has_other_steps: bool = False  # the caller chose them, in place of the file's
    barriers: str = "auto"
    ignore: list[str] = field(default_factory=list)
    tolerance: dict[str, int | str] = field(default_factory=dict)
    ceiling: dict[str, int] = field(default_factory=dict)
    sections: dict[Platform, Section] = field(default_factory=dict)

    def computing_on(self, gpu: str) -> dict[str, int]:
        """Return the settings by which kernels computed, if all sections on this target agree."""
        found = [
            one.computing for one in self.sections if one.gpu == gpu and one.simulator != "off"
        ]
        return found[0] if found and all(one == found[0] for one in found) else {}
