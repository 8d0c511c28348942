"""What a check or an update found, as data and as plain text."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from rocproxy.text import plural, printable, shorten_kernel

Status = Literal["holds", "changed", "cannot_judge"]

EXIT_CODES: dict[Status, int] = {"holds": 0, "changed": 1, "cannot_judge": 3}
_MOST_CHANGES_SHOWN = 40
_PLACE_WIDTH = 80
_NAME_WIDTH = 160


@dataclass(frozen=True)
class Place:
    """Where the program sent something: after which kernel, by which call and from which line."""

    after: str | None = None
    api: str | None = None
    site: str | None = None

    def text(self) -> str:
        """Return "after scale(float*), by hipMemcpy at step (app.hip:12)"."""
        after, site = (shorten_kernel(name or "", _PLACE_WIDTH) for name in (self.after, self.site))
        start = f"after {after}" if self.after else "before any kernel"
        call = (f" by {self.api}" if self.api else "") + (f" at {site}" if site else "")
        return f"{start},{call}" if call else start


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
    """The places that are new since the baseline or, if none is, the busiest ones."""
    detail: str = ""
    """Such as "over the ceiling"."""

    @property
    def difference(self) -> int:
        """How many more were found than expected."""
        return self.found - self.expected

    def text(self) -> str:
        """Return the change in one line, without its places."""
        rank = "" if self.rank is None else f" on rank {self.rank}"
        name = shorten_kernel(self.name, _NAME_WIDTH)
        detail = f" ({self.detail})" if self.detail else ""
        return f"{name}{rank}: {self.expected:,} -> {self.found:,}{detail}"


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
        return f"Changed: {plural(len(self.changes), 'count')} not as in {self.file}, {scope}."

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
        if self.stack:
            yield f"Platform: {self.stack}"
        yield from change_lines(self.changes)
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
    """Yield changes as a block, each with its places."""
    shown = changes[:_MOST_CHANGES_SHOWN]
    if not shown:
        return
    width = max(len(f"{change.difference:+,}") for change in shown)
    yield ""
    for change in shown:
        yield f"  {change.difference:>+{width},}  {change.text()}"
        for number, place in enumerate(change.places):
            text = f"or {place.text()}" if number else place.text()
            yield " " * (width + 6) + text
    if len(changes) > len(shown):
        yield f"  ... and {len(changes) - len(shown):,} more; --json lists them all"
    yield ""
