"""One finding, and the table of them."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, fields

import pandas as pd

from rocproxy.distinct import distinct_names
from rocproxy.text import clip, numbered, printable, shorten_site

MANY = 50
"""How often a pattern must occur to be worth reading about."""
OFTEN = 10
"""The same for a costly pattern, or one that is known to belong to the program's loop."""

_NAME_WIDTH = 60
_SITE_WIDTH = 100


def kernel_in_words(name: str | None) -> str:
    """Return a kernel's name as a finding shows it."""
    return distinct_names([name], _NAME_WIDTH)[name] if name else "a kernel with no name"


def place_in_words(site: str) -> str:
    """Return a call site as a finding shows it."""
    return shorten_site(site, _SITE_WIDTH)


@dataclass(frozen=True, kw_only=True)
class Advice:
    """What to try, for each kind of program. The text for HIP serves where another is missing."""

    hip: str
    python: str | None = None
    opencl: str | None = None


@dataclass(frozen=True)
class Spot:
    """One example of a pattern. `start` and `end` are times of the trace."""

    process: int | None = None
    rank: int | None = None
    queue: int | None = None
    first_index: int | None = None
    last_index: int | None = None
    start: int | None = None
    end: int | None = None
    kernel: str | None = None
    range: str | None = None
    site: str | None = None
    api: str | None = None

    def in_words(self) -> str:
        """Return what is known, as "rank 3, queue 1, packets 5-6, kernel relu"."""
        known = []
        if self.rank is not None:
            known.append(f"rank {self.rank}")
        if self.queue is not None:
            known.append(f"queue {self.queue}")
        if self.first_index is not None and self.first_index == self.last_index:
            known.append(f"packet {self.first_index}")
        elif self.first_index is not None:
            known.append(f"packets {self.first_index}-{self.last_index}")
        if self.kernel:
            known.append(f"kernel {kernel_in_words(self.kernel)}")
        if self.api:
            known.append(printable(self.api))
        if self.range:
            known.append(f"range {clip(printable(self.range), _NAME_WIDTH)}")
        if self.site:
            known.append(f"from {place_in_words(self.site)}")
        return ", ".join(known)


@dataclass(frozen=True, kw_only=True)
class Finding:
    """A pattern that costs time. One finding covers all the queues and ranks that show it."""

    name: str
    title: str
    evidence: str
    size: int
    unit: str
    advice: str
    time_ns: int | None = None
    """The time that the pattern took, where that was measured."""
    cost: float = field(default=1, repr=False)
    """A guess at the microseconds that one `unit` wastes. It orders findings with no time."""
    example: Spot = Spot()
    queues: list[int] = field(default_factory=list)
    ranks: list[int] = field(default_factory=list)
    pes: list[int] = field(default_factory=list)
    gpus: list[int] = field(default_factory=list)
    processes: frozenset[int | None] = field(default=frozenset(), repr=False)
    explained_by: Collection[str] = field(default=(), repr=False)
    """Findings that name this one's cause. It is left out if they cover all its `processes`."""

    @property
    def weight(self) -> float:
        """The nanoseconds, measured or guessed, by which findings are put in order."""
        return 1000 * self.size * self.cost if self.time_ns is None else self.time_ns

    @property
    def where(self) -> str:
        """The PEs, ranks or queues that show the pattern, and the place of one example."""
        example = self.example.in_words()
        if self.example.api and not self.example.site:
            example += " (--stacks gives the line)"
        if self.pes:
            return numbered("PE", self.pes)
        if self.gpus:
            return numbered("GPU", self.gpus)
        if len(self.ranks) > 1:
            return f"{numbered('rank', self.ranks)}; for example {example}"
        if len(self.queues) > 1:
            return f"{numbered('queue', self.queues)}; for example {example}"
        return example or f"process {self.example.process}"


_TEXTS = ["title", "evidence", "size", "unit", "time_ns", "where", "advice"]
_SPOT = [one.name for one in fields(Spot)]
_LISTS = ["queues", "ranks"]


def table(findings: Iterable[Finding]) -> pd.DataFrame:
    """Return a row for each finding, the most important first."""
    rows = [
        (
            one.name,
            *(getattr(one, name) for name in _TEXTS),
            *(getattr(one.example, name) for name in _SPOT),
            *(getattr(one, name) for name in _LISTS),
        )
        for one in sorted(findings, key=lambda one: -one.weight)
    ]
    frame = pd.DataFrame(rows, columns=["finding", *_TEXTS, *_SPOT, *_LISTS], dtype=object)
    numbers = [
        "time_ns",
        *(name for name in _SPOT if name not in ("kernel", "range", "site", "api")),
    ]
    return frame.astype({"size": "int64", **dict.fromkeys(numbers, "Int64")})
