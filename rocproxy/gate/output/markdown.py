"""A verdict as Markdown, for a job summary or a comment on a pull request.

Anything that may hold users' text is shown as code. Backslash escapes would not do: CI services
still turn escaped text into mentions, emoji and links.
"""

import re
from collections.abc import Iterator

from rocproxy.gate.verdict import Change, Verdict
from rocproxy.text import printable

_TITLES = {"holds": "Holds", "changed": "Changed", "cannot_judge": "Cannot judge"}
_MOST_ROWS = 100  # GitHub drops a summary of more than 1 MiB.


def markdown(verdict: Verdict) -> str:
    """Return the verdict under a heading, with its changes as a table."""
    return "\n\n".join(_blocks(verdict)) + "\n"


def _blocks(verdict: Verdict) -> Iterator[str]:
    yield f"### {_TITLES[verdict.status]}: {_code(str(verdict.file))}"
    platform = [f"Platform: {verdict.stack}"] if verdict.stack else []
    notes = [f"Note: {note}" for note in verdict.notes]
    yield _fenced([verdict.headline, *verdict.reasons, *platform, *notes], "text")
    if verdict.changes:
        header = ["| By | Count | Baseline | Found | Where |", "|--:|---|--:|--:|---|"]
        yield "\n".join([*header, *map(_row, verdict.changes[:_MOST_ROWS])])
    if (hidden := len(verdict.changes) - _MOST_ROWS) > 0:
        yield f"And {hidden:,} more; `--json` lists them all."
    if verdict.accept:
        yield "To accept the change:" if verdict.changes else "To record this platform:"
        yield _fenced([verdict.accept], "sh")
    if verdict.accept_note:
        yield _fenced([verdict.accept_note], "text")


def _row(change: Change) -> str:
    rank = "" if change.rank is None else f" on rank {change.rank}"
    remarks = ", ".join(filter(None, [change.when, change.detail]))
    cells = (
        f"{change.difference:+,}",
        _code(change.label or change.name) + rank + (f" ({_code(remarks)})" if remarks else ""),
        f"{change.expected:,}",
        f"{change.found:,}",
        "follows from the above"
        if change.follows
        else " and ".join(_code(place.text()) for place in change.places),
    )
    # A pipe ends a cell even inside code.
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _code(text: str) -> str:
    ticks = _ticks(text, fewest=1)
    padding = " " if "`" in text or text != text.strip() else ""
    return f"{ticks}{padding}{printable(text)}{padding}{ticks}"


def _fenced(lines: list[str], language: str) -> str:
    text = "\n".join(map(printable, lines))
    fence = _ticks(text, fewest=3)
    return f"{fence}{language}\n{text}\n{fence}"


def _ticks(text: str, fewest: int) -> str:
    """Return more backticks than `text` has in a row, so that it cannot end the code early."""
    return "`" * max([fewest, *(len(run) + 1 for run in re.findall("`+", text))])
