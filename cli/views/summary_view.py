"""Shows a trace's summary: in brief after a run, in full, or as JSON."""

import io
import json
from dataclasses import asdict

import click
import pandas as pd

from rocproxy.analysis.summary.emptiness import explain_emptiness
from rocproxy.analysis.summary.headline import Headline
from rocproxy.analysis.summary.killed import killed_on_hang_ns, killed_processes
from rocproxy.analysis.summary.plugins import plugin_use
from rocproxy.analysis.summary.totals import Summary, summarize
from rocproxy.text import clip, plural, printable, size
from rocproxy.trace import Trace
from rocproxy.trace.files.temporary import known_as
from rocproxy.trace.tables.counters import CLASS_COLUMNS, CLASSES

from . import findings_view, headline_view, shmem_view, timeline_view
from .call_sites_view import show_call_sites
from .calls import answers_view, gaps_view
from .progress import Progress
from .terminal import Terminal, plain, spelled
from .trust_view import trust_facts


def count(trace: Trace) -> Summary:
    """Summarize a trace, with progress if that takes long."""
    with Progress("Counting packets", trace.count("packets")) as progress:
        return summarize(trace, progress.update)


def show_new(trace: Trace, *, to_json: bool, after_a_program: bool = False) -> None:
    """Print the summary of a new trace, with the parts that `headline_view.show` lacks.

    After a program has run, it goes to standard error, below an empty line.
    """
    summary = count(trace)
    if to_json:
        click.echo(as_json(trace, summary), err=after_a_program)
        return
    terminal = Terminal(stderr=after_a_program)
    if after_a_program:
        terminal.blank()
    headline = summary.headline()
    _show_overview(terminal, trace, summary, headline)
    if summary.packets:
        _show_kernels(terminal, summary, headline, headline_view.ROWS)
        show_call_sites(terminal, summary.call_sites, headline_view.ROWS)
        headline_view.show_queues(terminal, trace, headline, headline_view.ROWS)
    if summary.timing:
        timeline_view.show_gpus(terminal, summary.timing, headline_view.ROWS)
    findings_view.show_titles(terminal, summary)
    headline_view.show_next_steps(terminal, trace, "summary" if summary.packets else None)


def show_full(terminal: Terminal, trace: Trace, summary: Summary, top: int | None) -> None:
    """Print every table, with at most `top` kernels of each origin and `top` other rows."""
    headline = summary.headline()
    _show_overview(terminal, trace, summary, headline)
    answers_view.show_unseen(terminal, summary)
    if summary.packets:
        share = summary.kinds["packets"] / summary.packets
        _show_table(terminal, summary.kinds.assign(share=share))
    _show_kernels(terminal, summary, headline, top)
    _show_counters(terminal, summary, top)
    show_call_sites(terminal, summary.call_sites, top)
    timeline_view.show_copies(terminal, summary)
    _show_ranges(terminal, summary, top)
    headline_view.show_queues(terminal, trace, headline, top)
    if summary.timing:
        timeline_view.show_queues(terminal, summary.timing, top)
        timeline_view.show_gpus(terminal, summary.timing, top)
    _show_table(terminal, _known_columns(trace, summary.ranks))
    answers_view.show(terminal, trace, summary, top)
    gaps_view.show(terminal, trace, summary.gaps, top)
    findings_view.show(terminal, summary, top)
    headline_view.show_next_steps(terminal, trace, "packets" if summary.packets else None)


def as_json(trace: Trace, summary: Summary) -> str:
    """Return the whole summary as one JSON object."""
    # `json.dumps` would hold all its tokens at once, and there may be a million ranges.
    text = io.StringIO()
    json.dump(
        {
            "path": str(known_as(trace)),
            "command": trace.command,
            "returncode": trace.returncode,
            "killed": [asdict(one) for one in killed_processes(trace)],
            "killed_on_hang_ns": killed_on_hang_ns(trace),
            "timed": trace.timed,
            "has_calls": trace.has_calls,
            **trust_facts(trace),
            "why_empty": explain_emptiness(trace),
            "processes": trace.count("processes"),
            "user_dispatches": summary.dispatches("user"),
            "runtime_dispatches": summary.dispatches("runtime"),
            "plugins": asdict(plugin_use(trace)),
            "recorded": summary.packets,
            **vars(summary),
        },
        text,
        default=plain,
        indent=2,
    )
    return text.getvalue()


def _show_overview(terminal: Terminal, trace: Trace, summary: Summary, headline: Headline) -> None:
    headline_view.show_overview(terminal, trace, headline)
    answers_view.show_calls(terminal, summary)
    shmem_view.show_line(terminal, trace, summary.counters)
    timeline_view.show_line(terminal, summary, bool(trace.imported))


def _show_kernels(
    terminal: Terminal, summary: Summary, headline: Headline, top: int | None
) -> None:
    if not summary.timing:
        headline_view.show_kernels(terminal, headline, top)
        return
    every = summary.timing.kernels
    for origin, title in headline_view.ORIGINS.items():
        kernels = every[every["origin"] == origin if origin else every["origin"].isna()]
        if len(kernels):
            shown, others = kernels.iloc[:top], kernels.iloc[top or len(kernels) :]
            names = headline_view.kernel_names(shown["kernel"].fillna(""), len(others))
            table = timeline_view.kernel_columns(terminal, shown, others)
            terminal.table(table, names=names, title=title)


def _show_counters(terminal: Terminal, summary: Summary, top: int | None) -> None:
    """Print the work of the program's own kernels, and its shares by class of instruction."""
    own = summary.counters[summary.counters["origin"] != "runtime"]
    if len(shown := own.iloc[:top]):
        names = headline_view.kernel_names(shown["kernel"].fillna(""), 0)
        totals = shown[["dispatches", "waves", "instructions"]].rename(columns=str.capitalize)
        totals["Read"] = spelled(shown["bytes_read"], size)
        totals["Written"] = spelled(shown["bytes_written"], size)
        terminal.table(totals, names=names, title="Work of your kernels")
        shares = {
            name.replace("_", " ").capitalize().replace("Lds", "LDS"): shown[column]
            / shown["instructions"].clip(lower=1)
            for name, column in zip(CLASSES, CLASS_COLUMNS, strict=True)
            if shown[column].any()
        }
        terminal.table(pd.DataFrame(shares), names=names, title="Instructions by class")
        terminal.more(len(own) - len(shown), "kernel")
    if count := summary.unfinished_dispatches:
        text = f"{plural(count, 'dispatch', 'dispatches')} that did not finish."
        terminal.sentence(text, label="No counters for", style="bold yellow")


def _show_ranges(terminal: Terminal, summary: Summary, top: int | None) -> None:
    shown = summary.ranges.iloc[:top]
    if len(shown):
        table = (
            shown.dropna(axis="columns", how="all")
            .drop(columns="range")
            .rename(columns=str.capitalize)
        )
        terminal.table(
            table,
            names=[*shown["range"]],
            title="Range",
            fit=lambda name, used: clip(printable(name), max(terminal.width - used, 16)),
        )
    terminal.more(len(summary.ranges) - len(shown), "range")


def _known_columns(trace: Trace, table: pd.DataFrame) -> pd.DataFrame:
    """Leave out the columns that are unknown because the trace lacks them."""
    return table.dropna(axis="columns", how="all") if trace.lacks else table


def _show_table(terminal: Terminal, table: pd.DataFrame) -> None:
    if len(table):
        terminal.table(table.rename(columns=str.capitalize))
