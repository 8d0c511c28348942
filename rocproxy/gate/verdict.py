"""What a check or an update found, as data and as plain text."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from rocproxy.text import plural, printable, shorten_kernel, shorten_site

Status = Literal["holds", "changed", "cannot_judge"]
Work = Literal["more", "less", "mixed", "same"]

OVER_CEILING = "over the ceiling"
EXIT_CODES: dict[Status, int] = {"holds": 0, "changed": 1, "cannot_judge": 3}
_MOST_CHANGES_SHOWN = 40
_PLACE_WIDTH = 80
_WORK_IN_WORDS: dict[Work | None, str] = {
    "more": " This is more work.",
    "less": " This is less work.",
    "mixed": " Some of it is more work, and some less.",
    "same": " This is as much work, sent in another way.",
    None: "",
}
_SINGULARS = {"launches": "launch", "copies": "copy", "fills": "fill", "packets": "packet"}


@dataclass(frozen=True)
class Place:
    """Where the program sent something: after which kernel, by which call and from which line."""

    after: str | None = None
    api: str | None = None
    site: str | None = None
    label: str = field(default="", compare=False)
    """`after`, as short as tells it from the other kernels."""

    def text(self) -> str:
        """Return "by hipMemcpy at app.hip:12 in step". Without a site, it names the kernel."""
        if self.site:
            where = f"at {shorten_site(self.site, _PLACE_WIDTH)}"
        elif self.after:
            where = f"after {self.label or shorten_kernel(self.after, _PLACE_WIDTH)}"
        else:
            where = "before any kernel"
        return f"by {self.api} {where}" if self.api else where


@dataclass(frozen=True)
class Change:
    """One count that is not what the baseline says."""

    key: str
    """As patterns name it, such as `kinds.barrier_and`."""
    name: str
    """For people, such as "launches of scale(float*)"."""
    expected: int
    """The baseline's count, or the end of its range that was passed, or the ceiling."""
    found: int
    range: str | None = None
    """The ROCTx range, if the counts are per occurrence of one."""
    rank: int | None = None
    """None if there is one rank, or if all changed alike."""
    after: str | None = None
    """The kernel that it follows, at the first of `places`."""
    site: str | None = None
    """The call site, likewise. It needs a trace with call stacks."""
    places: tuple[Place, ...] = ()
    """The places whose counts changed, the largest change first."""
    detail: str = ""
    """Such as "over the ceiling"."""
    when: str = ""
    """Such as "a step", "between steps" or "in 2 of 9 steps". It is empty for a whole run."""
    label: str = ""
    """`name`, with the kernel's name as short as tells it from the others."""
    follows: bool = False
    """Whether another change explains it."""

    @property
    def difference(self) -> int:
        """How many more were found than expected."""
        return self.found - self.expected

    def text(self) -> str:
        """Return the change in one line, without its places."""
        remarks = ", ".join(filter(None, [self.when if self.when != "a step" else "", self.detail]))
        if self.key.startswith("streams."):
            return f"{self.label}{self._rank}: {remarks}"
        text = f"{self.label or self.name}{self._rank}: {self._amounts}"
        return f"{text} ({remarks})" if remarks else text

    def review(self) -> str:
        """Return it as "+1 hipMalloc a step, at train.py:41 in evaluate (0 -> 1)"."""
        label, when = self.label or self.name, f" {self.when}" if self.when else ""
        remarks = [self._amounts, self.detail]
        if self.key.startswith("streams."):
            what, remarks = f"{label} {self.detail}", []
            if self.expected != self.found:
                remarks = [f"streams: {self._amounts}"]
        elif label in ("graph launches", "ranks"):
            what, remarks = f"{label} {self._amounts}{when}", [self.detail]
        else:
            what = f"{self.difference:+,} {_noun(label, abs(self.difference))}{when}"
        line = what + self._rank
        if self.places:
            line += ", " + " and ".join(_place_text(place, label) for place in self.places)
        remark = "; ".join(filter(None, remarks))
        return f"{line} ({remark})" if remark else line

    @property
    def _rank(self) -> str:
        return "" if self.rank is None else f" on rank {self.rank}"

    @property
    def _amounts(self) -> str:
        return f"{self.expected:,} -> {self.found:,}"


def _place_text(place: Place, label: str) -> str:
    """Leave out the call where it is a launch, or where the label names it already."""
    if place.api and (place.api in label or "LaunchKernel" in place.api):
        place = replace(place, api=None)
    return place.text()


def _noun(label: str, count: int) -> str:
    """Return a count's label as it reads after a number."""
    if label.startswith("hip"):
        return label.removesuffix(" calls")
    words, joint, kernel = label.partition(" of ")
    if count == 1:
        words = " ".join(_SINGULARS.get(word, word) for word in words.split(" "))
    return words + joint + kernel


@dataclass(frozen=True)
class Verdict:
    """The outcome of comparing a trace with a baseline."""

    status: Status
    file: Path
    trace: Path | None = None
    stack: str | None = None
    """The trace's platform: runtime, GPU, simulator mode and switches. Named as in the file."""
    range: str | None = None
    occurrences: int = 0
    """How often the range ran."""
    gated: int = 0
    """How many counts were compared."""
    reasons: tuple[str, ...] = ()
    """Why it cannot judge, in sentences."""
    changes: tuple[Change, ...] = ()
    """The causes, and then what follows from them."""
    work: Work | None = None
    """Whether the causes are more work, less, some of each, or the same work sent otherwise."""
    notes: tuple[str, ...] = ()
    """Sentences that do not affect the status, such as barriers that are not gated."""
    accept: str | None = None
    """The shell command that makes the baseline agree, if one can."""
    accept_note: str | None = None
    """Where secrets are masked in `accept`, which cannot be run until they are put back."""

    @property
    def exit_code(self) -> int:
        """0 if it holds, 1 if a count changed, 3 if it cannot judge."""
        return EXIT_CODES[self.status]

    @property
    def headline(self) -> str:
        """The outcome in one sentence."""
        if self.status == "cannot_judge":
            return f"Cannot judge {self.file}."
        scope = scope_text(self.range, self.occurrences)
        if self.status == "holds":
            return f"Holds: {plural(self.gated, 'count')} as in {self.file}, {scope}."
        causes = plural(sum(not change.follows for change in self.changes), "count")
        return f"Changed: {causes} not as in {self.file}, {scope}.{_WORK_IN_WORDS[self.work]}"

    def text(self) -> str:
        """Return the whole verdict as lines that are safe to print."""
        return "\n".join(map(printable, self._lines()))

    def as_dict(self) -> dict[str, Any]:
        """Return the verdict as `json.dumps` can take it."""
        return asdict(self) | {
            "exit_code": self.exit_code,
            "file": str(self.file),
            "trace": self.trace and str(self.trace),
        }

    def _lines(self) -> Iterator[str]:
        yield self.headline
        yield from (f"  {reason}" for reason in self.reasons)
        yield from change_lines(self.changes)
        if self.stack:
            yield f"Platform: {self.stack}"
        yield from (f"Note: {note}" for note in self.notes)
        if self.trace and self.status != "holds":
            yield f"The trace is in {self.trace}"
        if self.accept:
            yield "To accept the change:" if self.changes else "To record this platform:"
            yield f"  {self.accept}"
        if self.accept_note:
            yield self.accept_note


@dataclass(frozen=True)
class Moved:
    """A count that was not the same in every run."""

    key: str
    name: str
    rank: int | None
    counts: tuple[int, ...]
    gated: bool


@dataclass(frozen=True)
class Update:
    """What `update` wrote."""

    file: Path
    stack: str
    """The platform, as for `Verdict.stack`."""
    range: str | None
    occurrences: int
    runs: int
    counts: int
    new: bool
    """The file had no section for this platform."""
    changes: tuple[Change, ...]
    """What a check would have failed for, and now accepts."""
    moved: tuple[Moved, ...]
    notes: tuple[str, ...]


def scope_text(range_name: str | None, occurrences: int) -> str:
    """Say whether the counts are for the whole run or per occurrence of a range."""
    if range_name is None:
        return "for the whole run"
    return f'per "{range_name}" ({plural(occurrences, "occurrence")})'


def change_lines(changes: tuple[Change, ...]) -> Iterator[str]:
    """Yield the causes with their places, and then what follows from them."""
    causes = [change.review() for change in changes if not change.follows]
    effects = [f"{one.difference:+,} {one.text()}" for one in changes if one.follows]
    for heading, lines in (([], causes), (["What follows from that:"], effects)):
        if lines:
            yield from ("", *heading, *(f"  {line}" for line in lines[:_MOST_CHANGES_SHOWN]))
        if (hidden := len(lines) - _MOST_CHANGES_SHOWN) > 0:
            yield f"  ... and {hidden:,} more; --json lists them all"
    if changes:
        yield ""
