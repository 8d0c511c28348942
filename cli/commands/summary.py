"""`rocproxy summary`: count a trace's packets."""

from pathlib import Path

import click

from ..command import Command
from ..options import full_names_option, scheduler_option, trace_argument
from ..subset import load_subset, range_option, steps_option

EXAMPLES = """\b
Examples:
  rocproxy summary
  rocproxy summary before --top 10
  rocproxy summary --range step --steps 2:
  rocproxy summary --json | jq .kinds
  rocproxy summary /lustre/job --scheduler tcp://head:8786
"""


@click.command(cls=Command, epilog=EXAMPLES)
@click.option(
    "--top",
    type=click.IntRange(0),
    default=100,
    metavar="N",
    help="Show the N busiest kernels, ranges and queues; 0 for all.  [default: 100]",
)
@range_option
@steps_option
@full_names_option
@click.option("--json", "as_json", is_flag=True, help="Print everything as one JSON object.")
@scheduler_option
@trace_argument
def summary(
    top: int,
    range_name: str | None,
    steps: str | None,
    full_names: bool,
    as_json: bool,
    scheduler: str | None,
    path: Path,
) -> None:
    """Count packets by kind, kernel, range, queue and rank, and say what to improve.

    A trace recorded with --timing adds kernel times, busy and idle time, and launch latency.

    TRACE is a trace's folder, or what `rocproxy import` reads; by default the newest under traces/.
    """
    from ..views import summary_view
    from ..views.terminal import Terminal

    trace = load_subset(path, scheduler=scheduler, range_name=range_name, steps=steps)
    counts = summary_view.count(trace)
    if as_json:
        click.echo(summary_view.as_json(trace, counts))
    else:
        summary_view.show_full(Terminal(full_names=full_names), trace, counts, top or None)
