"""Shows a trace's summary: at a glance after a run, in full, or as JSON."""

import json
import shlex
import signal
from dataclasses import asdict, fields
from pathlib import Path

import pandas as pd

from rocproxy.analysis.plugins import plugin_use
from rocproxy.analysis.summary import Summary, summarize
from rocproxy.trace import Trace

from .call_sites_view import show_call_sites
from .progress import Progress
from .terminal import Terminal
from .text import clip, plural, printable
from .verdict import explain_emptiness, show_plugins, show_problems, show_simulation

_GLANCE_ROWS = 5
_ROOMY = 72  # columns
_HEADINGS = {"pid": "PID", "gpu": "GPU", "agent": "Target", "size": "Slots"}


def count(trace: Trace) -> Summary:
    """Summarize a trace, with progress if that takes long."""
    with Progress("Counting packets", trace.count("packets")) as progress:
        return summarize(trace, progress.update)


def show_glance(terminal: Terminal, trace: Trace, summary: Summary) -> None:
    """Print what closes a run."""
    terminal.blank()
    _show_overview(terminal, trace, summary)
    if summary.packets:
        _show_kernels(terminal, summary, _GLANCE_ROWS)
        show_call_sites(terminal, summary.call_sites, _GLANCE_ROWS)
        _show_queues(terminal, summary, _GLANCE_ROWS)
    _show_next_steps(terminal, trace, "summary" if summary.packets else None)


def show_full(terminal: Terminal, trace: Trace, summary: Summary, top: int | None) -> None:
    """Print every table, with at most `top` kernels of each origin and `top` queues."""
    _show_overview(terminal, trace, summary)
    if summary.packets:
        share = summary.kinds["packets"] / summary.packets
        _show_table(terminal, summary.kinds.assign(share=share))
    _show_kernels(terminal, summary, top)
    show_call_sites(terminal, summary.call_sites, top)
    _show_queues(terminal, summary, top)
    _show_table(terminal, summary.ranks)
    _show_next_steps(terminal, trace, "packets" if summary.packets else None)


def as_json(trace: Trace, summary: Summary) -> str:
    """Return the whole summary as one JSON object."""
    parts = {field.name: getattr(summary, field.name) for field in fields(summary)}
    return json.dumps(
        {
            "path": str(trace.path),
            "command": trace.command,
            "returncode": trace.returncode,
            "simulated": trace.simulated,
            "complete": trace.complete,
            "problems": [asdict(problem) for problem in trace.problems],
            "why_empty": explain_emptiness(trace),
            "processes": trace.count("processes"),
            "user_dispatches": summary.dispatches("user"),
            "runtime_dispatches": summary.dispatches("runtime"),
            "plugins": asdict(plugin_use(trace)),
            **parts,
        },
        default=lambda table: json.loads(table.to_json(orient="records")),
        indent=2,
    )


def _show_overview(terminal: Terminal, trace: Trace, summary: Summary) -> None:
    command = clip(printable(shlex.join(trace.command)), 60)
    terminal.sentence(f"{command} {_ending(trace.returncode)}.", label="rocproxy:", style="bold")
    if summary.packets:
        terminal.sentence(_sent(trace, summary), label="Sent:", style="bold")
    if reason := explain_emptiness(trace):
        terminal.sentence(reason, label="No packets:", style="bold yellow")
    elif trace.complete:
        terminal.sentence("every packet is in the trace.", label="Complete:", style="bold green")
    show_problems(terminal, trace)
    show_plugins(terminal, trace)
    show_simulation(terminal, trace)
    if len(summary.unknown_formats):
        formats = _counted(summary.unknown_formats.head(_GLANCE_ROWS), "{name} ({count:,})")
        more = " and more" if len(summary.unknown_formats) > _GLANCE_ROWS else ""
        text = f"{formats}{more}. Forwarded unchanged, and kept raw."
        terminal.sentence(text, label="Not decoded:", style="bold yellow")
    for queue, error in summary.queues[["queue", "error"]].dropna().itertuples(index=False):
        terminal.sentence(error, label=f"Queue {queue} failed:", style="bold red")


def _ending(returncode: int | None) -> str:
    if returncode is None:
        return "has no recorded ending"
    if returncode < 0:
        return f"was killed by signal {-returncode} ({signal.strsignal(-returncode)})"
    return f"exited with status {returncode}"


def _sent(trace: Trace, summary: Summary) -> str:
    text = f"{plural(summary.packets, 'packet')} on {plural(len(summary.queues), 'queue')}"
    if len(summary.ranks) > 1:
        text += f" of {len(summary.ranks):,} ranks"
    elif trace.count("processes") > 1:
        text += f" of {trace.count('processes'):,} processes"
    return f"{text}: {_counted(summary.kinds, '{count:,} {name}')}."


def _counted(table: pd.DataFrame, pattern: str) -> str:
    pairs = table.itertuples(index=False)
    return ", ".join(pattern.format(name=name, count=count) for name, count in pairs)


def _show_kernels(terminal: Terminal, summary: Summary, top: int | None) -> None:
    origins = summary.kernels["origin"]
    for title, kernels in (
        ("Your kernels", summary.kernels[origins == "user"]),
        ("HIP's own kernels", summary.kernels[origins == "runtime"]),
        ("Kernels of unknown origin", summary.kernels[origins.isna()]),
    ):
        if kernels.empty:
            continue
        shown, others = kernels.iloc[:top], kernels.iloc[top or len(kernels) :]
        counts, names = [*shown["dispatches"]], [*shown["kernel"].fillna("no symbol was seen")]
        if len(others):
            counts.append(others["dispatches"].sum())
            names.append(f"... {len(others):,} more")
        if len(kernels) > 1 and terminal.width >= _ROOMY:
            title += f" ({kernels['dispatches'].sum():,} in all)"
        table = pd.DataFrame({"Dispatches": counts})
        table["Share"] = table["Dispatches"] / summary.kernels["dispatches"].sum()
        terminal.table(table, names=names, title=title)


def _show_queues(terminal: Terminal, summary: Summary, top: int | None) -> None:
    queues = summary.queues
    shown = queues.nlargest(top or len(queues), "packets").sort_index()
    owner = ["rank"] if len(summary.ranks) else ["pid"] if queues["pid"].nunique() > 1 else []
    details = ["gpu", "agent", "size"] if terminal.width >= _ROOMY else []
    _show_table(terminal, shown[["queue", *owner, *details, "packets", "dispatches", "barriers"]])
    if hidden := len(queues) - len(shown):
        packets = plural(summary.packets - int(shown["packets"].sum()), "packet")
        terminal.lines([f"  ... {plural(hidden, 'more queue')}, with {packets}"])


def _show_table(terminal: Terminal, table: pd.DataFrame) -> None:
    if len(table):
        terminal.table(table.rename(columns=lambda name: _HEADINGS.get(name, name.capitalize())))


def _show_next_steps(terminal: Terminal, trace: Trace, command: str | None) -> None:
    here = Path.cwd()
    inside = here in trace.path.parents
    path = str(trace.path.relative_to(here) if inside else trace.path)
    path = f"./{path}" if path.startswith("-") else path
    lines = [f"Trace:   {path}"]
    if command:
        lines.append(f"More:    rocproxy {command} {shlex.quote(path)}")
        lines.append(f"Python:  rocproxy.load({path!r}).packets")
    terminal.blank()
    terminal.lines(lines)
