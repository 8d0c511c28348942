"""Shows a summary's findings, its repeated steps, and its idle time by cause."""

import pandas as pd

from rocproxy.analysis.summary.totals import Summary
from rocproxy.text import duration, listed

from .terminal import Terminal

_MOST_STEPS = 5


def show_titles(terminal: Terminal, summary: Summary) -> None:
    """Name the findings in one sentence, if there are any."""
    if len(summary.findings):
        titles = "; ".join(title[0].lower() + title[1:] for title in summary.findings["title"])
        terminal.blank()
        terminal.sentence(f"{titles}.", label="Findings:", style="bold yellow")


def show(terminal: Terminal, summary: Summary, top: int | None) -> None:
    """Print the steps, the idle time of at most `top` queues, and every finding."""
    if not summary.packets and summary.findings.empty:
        return
    _show_steps(terminal, summary.steps, top and min(top, _MOST_STEPS))
    _show_idle(terminal, summary.idle, top)
    terminal.blank()
    count = len(summary.findings)
    text = {0: "none.", 1: "1."}.get(count, f"{count:,}, the most important first.")
    terminal.sentence(text, label="Findings:", style="bold")
    for reason, names in summary.not_judged.groupby("reason", sort=False)["finding"]:
        terminal.sentence(f"{', '.join(names)}: {reason}.", label="Not judged:", style="bold")
    for title, evidence, where, advice in summary.findings[
        ["title", "evidence", "where", "advice"]
    ].itertuples(index=False):
        terminal.blank()
        terminal.sentence(evidence, label=f"{title}:", style="bold yellow")
        terminal.sentence(where, label="  Where:", style="bold")
        terminal.sentence(advice, label="  Try:", style="bold")


def _show_steps(terminal: Terminal, steps: pd.DataFrame, top: int | None) -> None:
    shown = steps.iloc[:top]
    if len(shown):
        shown = shown.assign(queues=shown["queues"].map(listed))
        headings = {"queues": "On queue", "length": "Kernels", "repeats": "Repeats"}
        if shown["replays"].any():
            headings["replays"] = "As a graph"
        if shown["streams"].map(any).any():
            headings["streams"] = "In stream"
            shown = shown.assign(streams=shown["streams"].map(listed))
        table = shown[[*headings]].rename(columns=headings)
        terminal.table(table, names=[*shown["kernel"]], title="Repeated step, from")
    terminal.more(len(steps) - len(shown), "step")


def _show_idle(terminal: Terminal, idle: pd.DataFrame, top: int | None) -> None:
    if idle.empty:
        return
    times = idle.pivot_table("idle_ns", "queue", "cause", "sum", fill_value=0)
    shown = times.loc[times.sum(axis=1).nlargest(top or len(times)).index].sort_index()
    table = shown[times.sum().sort_values(ascending=False).index].map(duration)
    terminal.blank()
    terminal.lines(["  Idle time by cause"], "bold")
    terminal.table(table.rename(columns=str.capitalize).reset_index(names="Queue"), gap=False)
    terminal.more(len(times) - len(shown), "queue")
