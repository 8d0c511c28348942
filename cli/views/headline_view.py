"""Shows the headline, which closes a run and opens the full summary. It needs no pandas."""

import shlex
import signal
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from rocproxy.analysis.summary.emptiness import explain_emptiness
from rocproxy.analysis.summary.headline import Headline
from rocproxy.analysis.summary.killed import describe_hang, describe_killed
from rocproxy.analysis.transfers import Moved
from rocproxy.text import clip, plural, printable, shorten_command, size
from rocproxy.trace.files.snapshots import has_kernel_fault
from rocproxy.trace.files.temporary import known_as
from rocproxy.trace.stored import StoredTrace

from .terminal import Cell, Terminal
from .trust_view import show_plugins, show_problems, show_simulation

ROWS = 5
ORIGINS = {
    "user": "Your kernels",
    "runtime": "HIP's own kernels",
    None: "Kernels of unknown origin",
}
_ROOMY = 72  # the terminal width from which details are shown
_HEADINGS = {"pid": "PID", "gpu": "GPU", "agent": "Target", "size": "Slots"}


def show(terminal: Terminal, trace: StoredTrace, headline: Headline) -> None:
    """Print what closes a run."""
    terminal.blank()
    show_overview(terminal, trace, headline)
    if headline.packets:
        show_kernels(terminal, headline, ROWS)
        show_queues(terminal, trace, headline, ROWS)
    has_work = headline.packets or headline.copies.count
    show_next_steps(terminal, trace, "summary" if has_work else None)


def show_overview(terminal: Terminal, trace: StoredTrace, headline: Headline) -> None:
    """Print how the program ended, what it sent, and how far to trust the trace."""
    command = shorten_command(trace.command, 60)
    opening = _files(trace) if trace.imported else f"{command} {_ending(trace.returncode)}."
    terminal.sentence(opening, label="rocproxy:", style="bold")
    if hang := describe_hang(trace):
        terminal.sentence(hang, label="Hang:", style="bold red")
    for sentence in describe_killed(trace):
        terminal.sentence(sentence, label="Killed:", style="bold red")
    if trace.computed and has_kernel_fault(trace.path):
        from .status_view import show_kernel_faults  # which needs pandas

        show_kernel_faults(terminal, trace.path)
    has_work = bool(headline.packets or headline.copies.count)
    if has_work or headline.sent:
        terminal.sentence(_sent(trace, headline), label="Sent:", style="bold")
    if not has_work and (reason := explain_emptiness(trace)):
        terminal.sentence(reason, label="No packets:", style="bold yellow")
    elif trace.complete:
        whole = "every packet of the source" if trace.imported else "every packet"
        terminal.sentence(f"{whole} is in the trace.", label="Complete:", style="bold green")
    show_problems(terminal, trace)
    show_plugins(terminal, trace)
    show_simulation(terminal, trace)
    if headline.copies.count:
        at_least = "at least " if "copies" in trace.lacks else ""
        terminal.sentence(at_least + _moved(headline.copies), label="Copies:", style="bold")
    if headline.fills.count:
        terminal.sentence(_moved(headline.fills), label="Fills:", style="bold")
    if formats := headline.unknown_formats:
        text = ", ".join(f"{name} ({formats[name]:,})" for name in islice(formats, ROWS))
        if len(formats) > ROWS:
            text += " and more"
        text += ". Forwarded unchanged, and kept raw."
        terminal.sentence(text, label="Not decoded:", style="bold yellow")
    for row in headline.queues:
        if row["error"] is not None:
            terminal.sentence(row["error"], label=f"Queue {row['queue']} failed:", style="bold red")


def _files(trace: StoredTrace) -> str:
    files = [Path(file) for one in trace.launches if one.imported for file in one.imported.files]
    others = f" and {plural(len(files) - 1, 'more file')}" if len(files) > 1 else ""
    return f"made from {clip(printable(files[0].name), 60)}{others}."


def _ending(returncode: int | None) -> str:
    if returncode is None:
        return "has no recorded ending"
    if returncode < 0:
        return f"was killed by signal {-returncode} ({signal.strsignal(-returncode)})"
    return f"exited with status {returncode}"


def _sent(trace: StoredTrace, headline: Headline) -> str:
    text = plural(headline.packets, "packet")
    if headline.sent is None:
        text = f"at least {text}"
    elif headline.sent != headline.packets:
        text = f"{plural(headline.sent, 'packet')}, {headline.packets:,} recorded"
    if not headline.packets:
        return f"{text}."
    text += f" on {plural(len(headline.queues), 'queue')}"
    if headline.ranks > 1:
        text += f" of {headline.ranks:,} ranks"
    elif trace.count("processes") > 1:
        text += f" of {trace.count('processes'):,} processes"
    if not headline.kinds:
        return f"{text}. `rocproxy summary` counts them by kind and kernel."
    return f"{text}: {', '.join(f'{count:,} {kind}' for kind, count in headline.kinds.items())}."


def _moved(moved: Moved) -> str:
    if moved.unsized == moved.count:
        return f"{moved.count:,}, of unknown size."
    if not moved.unsized:
        return f"{moved.count:,}, of {size(moved.bytes)}{' in all' if moved.count > 1 else ''}."
    known = f"{moved.count - moved.unsized:,} of {size(moved.bytes)} in all"
    return f"{moved.count:,}: {known}, and {moved.unsized:,} of unknown size."


def show_kernels(terminal: Terminal, headline: Headline, top: int | None) -> None:
    """Print the dispatches of at most `top` kernels of each origin."""
    total = sum(headline.kernels.values())
    for origin, title in ORIGINS.items():
        kernels = {name: count for (name, its), count in headline.kernels.items() if its == origin}
        if not kernels:
            continue
        shown, in_all = [*kernels][:top], sum(kernels.values())
        counts = [kernels[name] for name in shown]
        if hidden := len(kernels) - len(shown):
            counts.append(in_all - sum(counts))
        if len(kernels) > 1 and terminal.width >= _ROOMY:
            title += f" ({in_all:,} in all)"
        table: dict[str, list[Cell]] = {
            "Dispatches": [*counts],
            "Share": [count / total for count in counts],
        }
        terminal.table(table, names=kernel_names(shown, hidden), title=title)


def kernel_names(shown: Iterable[str | None], hidden: int) -> list[str]:
    """Return the last column of a table of kernels, with one more row if some are `hidden`."""
    names = [name or "no symbol was seen" for name in shown]
    if hidden:
        names.append(f"... {hidden:,} more")
    return names


def show_queues(
    terminal: Terminal, trace: StoredTrace, headline: Headline, top: int | None
) -> None:
    """Print the `top` queues with the most packets."""
    queues = headline.queues
    busiest = sorted(queues, key=lambda row: -row["packets"])[:top]
    shown = sorted(busiest, key=lambda row: row["queue"])
    if not shown:
        return
    pids = {row["pid"] for row in queues} - {None}
    owner = ["rank"] if headline.ranks else ["pid"] if len(pids) > 1 else []
    details = ["gpu", "agent", "size"] if terminal.width >= _ROOMY else []
    counts = [name for name in ("packets", "dispatches", "barriers") if name in shown[0]]
    terminal.table(
        {
            _HEADINGS.get(name, name.capitalize()): [row[name] for row in shown]
            for name in ("queue", *owner, *details, *counts)
            # Where a trace lacks something, a whole column can be unknown.
            if not trace.lacks or any(row[name] is not None for row in shown)
        }
    )
    packets = plural(headline.packets - sum(row["packets"] for row in shown), "packet")
    terminal.more(len(queues) - len(shown), "queue", f", with {packets}")


def show_next_steps(terminal: Terminal, trace: StoredTrace, command: str | None) -> None:
    """Print where the trace is and, with a `command`, how to look further."""
    here = Path.cwd()
    known = known_as(trace)
    path = str(known.relative_to(here) if here in known.parents else known)
    path = f"./{path}" if path.startswith("-") else path
    lines = [f"Trace:   {path}"]
    if command:
        has_fault = trace.imported and any(row["error"] for row in trace.rows("queues", ["error"]))
        if has_fault or (trace.returncode or 0) < 0:
            lines.append(f"Where:   rocproxy status {shlex.quote(path)}")
        lines.append(f"More:    rocproxy {command} {shlex.quote(path)}")
        is_stored = known == trace.path
        opening = f"load({path!r})" if is_stored else f"import_trace({path!r}, 'imported')"
        lines.append(f"Python:  rocproxy.{opening}.packets")
    terminal.blank()
    terminal.lines(lines)
