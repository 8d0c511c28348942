"""Shows the outcome of `check` and of `baseline`."""

from rocproxy.gate.verdict import Update, Verdict, change_lines, scope_text
from rocproxy.text import plural

from .terminal import Terminal

_STYLES = {"holds": "bold green", "changed": "bold red", "cannot_judge": "bold yellow"}


def show_verdict(verdict: Verdict) -> None:
    """Print a verdict in unbroken lines, so that its paths and command can be copied."""
    terminal = Terminal()
    headline, *rest = verdict.text().split("\n")
    terminal.lines([headline], _STYLES[verdict.status])
    if rest:
        terminal.lines(rest)


def show_update(update: Update) -> None:
    """Print what was written, what that accepts, and which counts moved between the runs."""
    terminal = Terminal()
    scope = scope_text(update.range, update.occurrences)
    verb = "Recorded" if update.new else "Updated" if update.changes else "Confirmed"
    terminal.lines([f"{verb} {plural(update.counts, 'count')} in {update.file}, {scope}."], "bold")
    lines = [f"Stack: {update.stack}", *change_lines(update.changes)]
    if update.moved:
        moved = plural(len(update.moved), "count")
        lines.append(f"{moved} moved between the {update.runs} runs. The file allows all of these:")
    elif update.runs > 1:
        lines.append(f"No count moved between the {update.runs} runs.")
    for one in update.moved:
        rank = "" if one.rank is None else f" on rank {one.rank}"
        counts = " / ".join(f"{count:,}" for count in one.counts)
        lines.append(f"  {one.name}{rank}: {counts}{'' if one.gated else ' (not gated)'}")
    if any(one.gated for one in update.moved):
        lines.append("Other runs may go further. Give these a [tolerance], or ignore them.")
    terminal.lines([*lines, *(f"Note: {note}" for note in update.notes)])
