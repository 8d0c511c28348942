"""`rocproxy report`: write a trace as one HTML page."""

import json
import re
from decimal import Decimal
from pathlib import Path

import click

import rocproxy

from .options import scheduler_option, trace_argument
from .progress import Progress
from .text import plural, printable, size

EXAMPLES = """\b
Examples:
  rocproxy report -o report.html
  rocproxy report run -o step.html --ranks 0-3,17 --window 1.2s:1250ms
"""
_NANOSECONDS = {"ns": 1, "us": 10**3, "µs": 10**3, "ms": 10**6, "s": 10**9}


def _ranks(text: str) -> list[int]:
    if not re.fullmatch(r"\d{1,6}(-\d{1,6})?(,\d{1,6}(-\d{1,6})?)*", text):
        raise click.BadParameter(f"{text!r} is not a list of ranks. Write it like 0-3,17.")
    runs = [sorted(map(int, run.split("-"))) for run in text.split(",")]
    return [rank for run in runs for rank in range(run[0], run[-1] + 1)]


def _window(text: str) -> tuple[int | None, int | None]:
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


@click.command(epilog=EXAMPLES)
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path, readable=False),
    required=True,
    metavar="FILE",
    help="The page to write or replace.",
)
@click.option("--ranks", type=_ranks, metavar="LIST", help="Only these ranks, such as 0-3,17.")
@click.option(
    "--window",
    type=_window,
    metavar="START:END",
    help="Only what was sent between two times of the timeline, such as 1.2s:1250ms or 30:.",
)
@click.option(
    "--max-rows",
    type=click.IntRange(1),
    metavar="N",
    help="Aggregate the timeline beyond N packets, ranges or copies.  [default: 1000000]",
)
@click.option("--json", "as_json", is_flag=True, help="Say what was written as one JSON object.")
@scheduler_option
@trace_argument
def report(
    output: Path,
    ranks: list[int] | None,
    window: tuple[int | None, int | None] | None,
    max_rows: int | None,
    as_json: bool,
    scheduler: str | None,
    path: Path,
) -> None:
    """Write one offline HTML page: findings, a timeline, kernels and more.

    TRACE is a trace's folder; by default the newest under traces/.
    """
    from rocproxy.report import write_report
    from rocproxy.report.axis import Axis
    from rocproxy.report.tracks import MAX_ROWS

    from .terminal import Terminal
    from .verdict import show_problems, show_simulation

    times = window and Axis(path).on_clock(window, ranks)
    trace = rocproxy.load(path, ranks=ranks, window=times, scheduler=scheduler)
    packets = trace.count("packets")
    with Progress("Writing the report", packets) as progress:
        limit = max_rows or MAX_ROWS
        aggregated = write_report(trace, output, max_rows=limit, on_progress=progress.update)
    remarks, written = Terminal(stderr=True), output.stat().st_size
    show_problems(remarks, trace)
    show_simulation(remarks, trace)
    if aggregated:
        text = f"the timeline shows {' and '.join(aggregated)} in bins of time. To see each one, "
        remarks.sentence(f"{text}choose a --window or --ranks.", label="Aggregated:", style="bold")
    if as_json:
        facts = {"path": str(output), "bytes": written, "packets": packets}
        trust = {"complete": trace.complete, "simulated": trace.simulated}
        click.echo(json.dumps(facts | trust | {"aggregated": aggregated}, indent=2))
    else:
        click.echo(f"Wrote {printable(str(output))}: {plural(packets, 'packet')}, {size(written)}.")
