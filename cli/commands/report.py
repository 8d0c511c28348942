"""`rocproxy report`: write a trace as one HTML page."""

import json
from pathlib import Path

import click

from rocproxy.text import plural, size

from ..command import Command
from ..options import PATH, scheduler_option, trace_argument
from ..subset import Window, load_subset, range_option, ranks_option, steps_option, window_option
from ..views.progress import Progress

EXAMPLES = """\b
Examples:
  rocproxy report -o report.html
  rocproxy report run -o step.html --ranks 0-3,17 --window 1.2s:1250ms
"""


@click.command(cls=Command, epilog=EXAMPLES)
@click.option(
    "-o",
    "--output",
    type=PATH,
    required=True,
    metavar="FILE",
    help="The page to write or replace.",
)
@ranks_option
@window_option
@range_option
@steps_option
@click.option(
    "--max-rows",
    type=click.IntRange(1),
    metavar="N",
    help="Aggregate the timeline beyond N packets, calls, ranges, copies or rocSHMEM commands.  "
    "[default: 1000000]",
)
@click.option("--json", "as_json", is_flag=True, help="Say what was written as one JSON object.")
@scheduler_option
@trace_argument
def report(
    output: Path,
    ranks: list[int] | None,
    window: Window | None,
    range_name: str | None,
    steps: str | None,
    max_rows: int | None,
    as_json: bool,
    scheduler: str | None,
    path: Path,
) -> None:
    """Write one offline HTML page: findings, a timeline, kernels and more.

    TRACE is a trace's folder, or what `rocproxy import` reads; by default the newest under traces/.
    """
    from rocproxy.report import write_report
    from rocproxy.report.tracks import MAX_ROWS

    from ..views.terminal import Terminal
    from ..views.trust_view import show_problems, show_simulation, trust_facts

    if output.is_file() and path.is_file() and output.samefile(path):
        raise click.UsageError(f"{output} is the input. Name another file for the page.")
    trace = load_subset(path, ranks, window, scheduler, range_name=range_name, steps=steps)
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
        facts = {"path": str(output.absolute()), "bytes": written, "packets": packets}
        click.echo(json.dumps(facts | trust_facts(trace) | {"aggregated": aggregated}, indent=2))
    else:
        text = f"{output}: {plural(packets, 'packet')}, {size(written)}."
        Terminal().sentence(text, label="Wrote", style="bold green")
