"""Shows the outcome of `check` and of `baseline`."""

from rocproxy.gate.verdict import Update, Verdict, change_lines, scope_text
from rocproxy.text import plural

from .terminal import Terminal

_STYLES = {"holds": "bold green", "changed": "bold red", "cannot_judge": "bold yellow"}


def show_verdict(verdict: Verdict) -> None:
    """Print a verdict. A change or a command stays on one line, to be searched for or copied."""
    terminal = Terminal()
    headline, *rest = verdict.text().split("\n")
    terminal.outline([headline], _STYLES[verdict.status])
    for line in rest:
        is_whole = line.startswith("  ") and (verdict.changes or line.startswith("  rocproxy "))
        show = terminal.lines if is_whole else terminal.outline
        show([line])


def show_update(update: Update) -> None:
    """Print what was written, what that accepts, and which counts moved between the runs."""
    terminal = Terminal()
    scope = scope_text(update.range, update.occurrences)
    verb = "Recorded" if update.new else "Updated" if update.changes else "Confirmed"
    terminal.outline(
        [f"{verb} {plural(update.counts, 'count')} in {update.file}, {scope}."], "bold"
    )
    lines = [f"Platform: {update.stack}", *change_lines(update.changes)]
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
    terminal.outline([*lines, *(f"Note: {note}" for note in update.notes)])
