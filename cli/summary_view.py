"""Shows a trace's summary: at a glance after a run, in full, or as JSON."""

import io
import json
import shlex
import signal
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from rocproxy.analysis.counts import COUNTS
from rocproxy.analysis.emptiness import explain_emptiness
from rocproxy.analysis.plugins import plugin_use
from rocproxy.analysis.summary import Summary, summarize
from rocproxy.text import clip, plural, printable
from rocproxy.trace import Trace

from . import findings_view, shmem_view, timeline_view
from .call_sites_view import show_call_sites
from .progress import Progress
from .terminal import Terminal, plain
from .trust_view import import_facts, show_plugins, show_problems, show_simulation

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
        _show_queues(terminal, trace, summary, _GLANCE_ROWS)
    if summary.timing:
        timeline_view.show_gpus(terminal, summary.timing, _GLANCE_ROWS)
    findings_view.show_titles(terminal, summary)
    _show_next_steps(terminal, trace, "summary" if summary.packets else None)


def show_full(terminal: Terminal, trace: Trace, summary: Summary, top: int | None) -> None:
    """Print every table, with at most `top` kernels of each origin and `top` other rows."""
    _show_overview(terminal, trace, summary)
    if summary.packets:
        share = summary.kinds["packets"] / summary.packets
        _show_table(terminal, summary.kinds.assign(share=share))
    _show_kernels(terminal, summary, top)
    show_call_sites(terminal, summary.call_sites, top)
    timeline_view.show_copies(terminal, summary)
    _show_ranges(terminal, summary, top)
    _show_queues(terminal, trace, summary, top)
    if summary.timing:
        timeline_view.show_queues(terminal, summary.timing, top)
        timeline_view.show_gpus(terminal, summary.timing, top)
    _show_table(terminal, _told(trace, summary.ranks))
    findings_view.show(terminal, summary, top)
    _show_next_steps(terminal, trace, "packets" if summary.packets else None)


def as_json(trace: Trace, summary: Summary) -> str:
    """Return the whole summary as one JSON object."""
    text = io.StringIO()  # `dumps` would hold every token at once, of a million ranges perhaps.
    json.dump(
        {
            "path": str(trace.path),
            "command": trace.command,
            "returncode": trace.returncode,
            "simulated": trace.simulated,
            "timed": trace.timed,
            **import_facts(trace),
            "complete": trace.complete,
            "problems": [asdict(problem) for problem in trace.problems],
            "why_empty": explain_emptiness(trace),
            "processes": trace.count("processes"),
            "user_dispatches": summary.dispatches("user"),
            "runtime_dispatches": summary.dispatches("runtime"),
            "plugins": asdict(plugin_use(trace)),
            **vars(summary),
        },
        text,
        default=plain,
        indent=2,
    )
    return text.getvalue()


def _show_overview(terminal: Terminal, trace: Trace, summary: Summary) -> None:
    command = clip(printable(shlex.join(trace.command)), 60)
    opening = _files(trace) if trace.imported else f"{command} {_ending(trace.returncode)}."
    terminal.sentence(opening, label="rocproxy:", style="bold")
    if summary.packets:
        terminal.sentence(_sent(trace, summary), label="Sent:", style="bold")
    if reason := explain_emptiness(trace):
        terminal.sentence(reason, label="No packets:", style="bold yellow")
    elif trace.complete:
        whole = "every packet of the source" if trace.imported else "every packet"
        terminal.sentence(f"{whole} is in the trace.", label="Complete:", style="bold green")
    show_problems(terminal, trace)
    show_plugins(terminal, trace)
    shmem_view.show_line(terminal, trace)
    show_simulation(terminal, trace)
    timeline_view.show_overview(terminal, summary, bool(trace.imported))
    if len(summary.unknown_formats):
        formats = _counted(summary.unknown_formats.head(_GLANCE_ROWS), "{name} ({count:,})")
        more = " and more" if len(summary.unknown_formats) > _GLANCE_ROWS else ""
        text = f"{formats}{more}. Forwarded unchanged, and kept raw."
        terminal.sentence(text, label="Not decoded:", style="bold yellow")
    for queue, error in summary.queues[["queue", "error"]].dropna().itertuples(index=False):
        terminal.sentence(error, label=f"Queue {queue} failed:", style="bold red")


def _files(trace: Trace) -> str:
    files = [Path(file) for one in trace.launches if one.imported for file in one.imported.files]
    others = f" and {plural(len(files) - 1, 'more file')}" * (len(files) > 1)
    return f"made from {clip(printable(files[0].name), 60)}{others}."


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
    every = summary.timing.kernels if summary.timing else summary.kernels
    origins = every["origin"]
    for title, kernels in (
        ("Your kernels", every[origins == "user"]),
        ("HIP's own kernels", every[origins == "runtime"]),
        ("Kernels of unknown origin", every[origins.isna()]),
    ):
        if kernels.empty:
            continue
        shown, others = kernels.iloc[:top], kernels.iloc[top or len(kernels) :]
        names = [*shown["kernel"].fillna("no symbol was seen")]
        if len(others):
            names.append(f"... {len(others):,} more")
        if summary.timing:
            table = timeline_view.kernel_columns(terminal, shown, others)
        else:
            table = _dispatch_columns(summary, shown, others)
            if len(kernels) > 1 and terminal.width >= _ROOMY:
                title += f" ({kernels['dispatches'].sum():,} in all)"
        terminal.table(table, names=names, title=title)


def _dispatch_columns(summary: Summary, shown: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    counts = [*shown["dispatches"], *([others["dispatches"].sum()] if len(others) else [])]
    table = pd.DataFrame({"Dispatches": counts})
    return table.assign(Share=table["Dispatches"] / summary.kernels["dispatches"].sum())


def _show_ranges(terminal: Terminal, summary: Summary, top: int | None) -> None:
    shown = summary.ranges.iloc[:top]
    if len(shown):
        table = (
            shown.dropna(axis="columns", how="all")
            .drop(columns="range")
            .rename(columns=str.capitalize)
        )
        names = [clip(printable(name), max(terminal.width - 36, 16)) for name in shown["range"]]
        terminal.table(table.assign(Range=names))
    if hidden := len(summary.ranges) - len(shown):
        terminal.lines([f"  ... {plural(hidden, 'more range')}"])


def _show_queues(terminal: Terminal, trace: Trace, summary: Summary, top: int | None) -> None:
    queues = summary.queues
    shown = queues.nlargest(top or len(queues), "packets").sort_index()
    owner = ["rank"] if len(summary.ranks) else ["pid"] if queues["pid"].nunique() > 1 else []
    details = ["gpu", "agent", "size"] if terminal.width >= _ROOMY else []
    shown = _told(trace, shown)
    _show_table(terminal, shown.filter(["queue", *owner, *details, *COUNTS]))
    if hidden := len(queues) - len(shown):
        packets = plural(summary.packets - int(shown["packets"].sum()), "packet")
        terminal.lines([f"  ... {plural(hidden, 'more queue')}, with {packets}"])


def _told(trace: Trace, table: pd.DataFrame) -> pd.DataFrame:
    """Leave out the columns that an imported trace has nothing for."""
    return table.dropna(axis="columns", how="all") if trace.imported else table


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
