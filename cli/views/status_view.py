"""Prints a status: once, again and again, or when a traced program hangs."""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import nullcontext, suppress
from itertools import groupby
from pathlib import Path

import click

from rocproxy.analysis.status import kernels_text, packet_rates, status
from rocproxy.analysis.status.model import Status
from rocproxy.analysis.status.text import Report
from rocproxy.runner.hangs.policy import Hang, Idle
from rocproxy.trace.stored import StoredTrace

from .terminal import Terminal
from .trust_view import show_problems

_STYLES = {"": "", "heading": "bold", "alarm": "bold red"}
# Longer than the collector's second, so that each refresh finds a new snapshot of a busy process.
_REFRESH_SECONDS = 1.25
_BESIDE_A_NAME = 66
_MOST_FAULTS = 4


def show(path: Path, *, watch: bool, as_json: bool, full_names: bool) -> None:
    """Print a trace's status; with `watch`, until its recording ends or the user interrupts."""
    with suppress(KeyboardInterrupt) if watch else nullcontext():
        for found, rates in _refreshes(path) if watch else [(status(path), {})]:
            # Until it is finished, every trace is incomplete.
            trace = StoredTrace(path) if found.finished else None
            if as_json:
                content = found.as_json() | {"complete": trace is not None and trace.complete}
                click.echo(json.dumps(content | ({"rates": rates} if watch else {})))
                continue
            terminal = Terminal(full_names=full_names)
            if watch:
                terminal.clear()
                terminal.lines([f"{time.strftime('%X')}  {path}"], "bold")
            _show(terminal, found, rates)
        if trace is not None:
            show_problems(Terminal(stderr=True), trace)


def show_hang(event: Hang | Idle, as_json: bool, is_requested: bool = True) -> None:
    """Print the report of a hang, or of an idle program, on stderr.

    It is called a hang only if the user chose the timeout, since a kernel can outlast the default.
    """
    # A closed stderr must not change what happens.
    with suppress(OSError):
        if as_json:
            click.echo(json.dumps(_facts(event) | event.status.as_json()), err=True)
            return
        terminal = Terminal(stderr=True)
        if isinstance(event, Hang) and is_requested:
            terminal.sentence(event.headline, label="rocproxy: Hang.", style="bold red")
        else:
            terminal.sentence(event.headline, label="rocproxy:", style="bold yellow")
        _show(terminal, event.status, {})
        terminal.blank()


def show_kernel_faults(terminal: Terminal, path: Path) -> None:
    """Print why the simulator stopped kernels."""
    processes = status(path).processes
    faults = [(one, kernel) for one in processes for kernel in one.kernels if kernel.fault]
    for process, kernel in faults[:_MOST_FAULTS]:
        heading, *details = kernels_text.lines(kernel, lambda name: terminal.kernel(name, 0))
        rank = "" if process.rank is None else f", on rank {process.rank}"
        terminal.outline([heading + rank], _STYLES["alarm"])
        terminal.outline(details)
    terminal.more(len(faults[_MOST_FAULTS:]), "fault")


def _facts(event: Hang | Idle) -> dict[str, object]:
    if isinstance(event, Idle):
        return {"idle": {"seconds": event.seconds}}
    stuck = [place._asdict() for place in event.stuck]
    return {"hang": {"seconds": event.seconds, "kills": event.kills, "stuck": stuck}}


def _refreshes(path: Path) -> Iterator[tuple[Status, dict[int, float]]]:
    last = status(path)
    yield last, {}
    while not last.finished:
        time.sleep(_REFRESH_SECONDS)
        before, last = last, status(path)
        yield last, packet_rates(before, last)


def _show(terminal: Terminal, found: Status, rates: Mapping[int, float]) -> None:
    # A line that wraps is better than a name that is too short to recognise.
    used = min(_BESIDE_A_NAME, terminal.width // 2)
    names: dict[str, str] = {}  # A first pass learns which kernels the report names.
    Report(lambda name: names.setdefault(name, name), rates).lines(found)
    report = Report(terminal.kernels(names, used).__getitem__, rates)
    for tone, lines in groupby(report.lines(found), lambda line: line.tone):
        terminal.outline((line.text for line in lines), _STYLES[tone])
