"""The options that choose some ranks of a trace, some of its steps, or a stretch of its time."""

import re
from pathlib import Path

import click

import rocproxy

from .sources import as_trace

Window = tuple[int | None, int | None]

_NANOSECONDS = {"ns": 1, "us": 10**3, "µs": 10**3, "ms": 10**6, "s": 10**9}


def _ranks(text: str) -> list[int]:
    if not re.fullmatch(r"\d{1,6}(-\d{1,6})?(,\d{1,6}(-\d{1,6})?)*", text):
        raise click.BadParameter(f"{text!r} is not a list of ranks. Write it like 0-3,17.")
    runs = [sorted(map(int, run.split("-"))) for run in text.split(",")]
    return [rank for run in runs for rank in range(run[0], run[-1] + 1)]


def _window(text: str) -> Window:
    from decimal import Decimal  # A traced program would wait for it.

    time = r"(?:(\d{1,15}(?:\.\d+)?) ?([nuµm]?s)?)?"
    if match := re.fullmatch(f"{time}:{time}", text):
        start, end = (
            None if number is None else int(Decimal(number) * _NANOSECONDS[unit or "s"])
            for number, unit in (match.group(1, 2), match.group(3, 4))
        )
        if start is None or end is None or start < end:
            return start, end
    raise click.BadParameter(
        f"{text!r} is not START:END, in that order. Write it like 1.2s:1250ms."
    )


ranks_option = click.option(
    "--ranks", type=_ranks, metavar="LIST", help="Only these ranks, such as 0-3,17."
)
window_option = click.option(
    "--window",
    type=_window,
    metavar="START:END",
    help="Only what was sent between two times since recording began, such as 1.2s:1250ms or 30:.",
)


range_option = click.option(
    "--range", "range_name", metavar="NAME", help="Only what is sent in the steps of this range."
)
# The library checks the text, and can then say which steps there are.
steps_option = click.option(
    "--steps", metavar="A:B", help="Only these steps of the range, from 0: 40:50 is ten."
)


def load_subset(
    path: Path,
    ranks: list[int] | None = None,
    window: Window | None = None,
    scheduler: str | None = None,
    *,
    range_name: str | None = None,
    steps: str | None = None,
) -> "rocproxy.Trace":
    """Open a trace, or another tool's output, as those options ask."""
    from rocproxy.analysis.axis import Axis
    from rocproxy.analysis.windows import check_window

    path = as_trace(path, scheduler)
    times = window and Axis(path).on_clock(window, ranks)
    trace = rocproxy.load(path, ranks=ranks, window=times, scheduler=scheduler)
    check_window(trace)
    return trace.select(range_name, steps)
