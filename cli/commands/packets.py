"""`rocproxy packets`: list and filter a trace's packets."""

from pathlib import Path
from typing import Any

import click

from ..call_options import call_filters
from ..command import Command
from ..options import full_names_option, trace_argument
from ..subset import load_subset, range_option, steps_option

# The same as in rocproxy.trace.tables.schema, which cannot be imported without pyarrow.
KINDS = "dispatch barrier_and barrier_or barrier_value agent_dispatch pm4 vendor unknown"
DEFAULT_LIMIT = 50

EXAMPLES = """\b
Examples:
  rocproxy packets
  rocproxy packets before --kernel gemm -n 10
  rocproxy packets --kind barrier_and --kind barrier_value --queue 2 --raw
  rocproxy packets --origin user --json | jq '.[].grid_x'
"""


@click.command(cls=Command, epilog=EXAMPLES)
@click.option(
    "--kind",
    "kinds",
    type=click.Choice(KINDS.split()),
    multiple=True,
    metavar="KIND",
    help=f"One of {KINDS.replace(' ', ', ')}.",
)
@click.option(
    "--kernel", "kernels", multiple=True, help="Text that the kernel's name or symbol contains."
)
@click.option(
    "--origin",
    "origins",
    type=click.Choice(["user", "runtime"]),
    multiple=True,
    help="Your kernels, or HIP's own.",
)
@click.option("--queue", "queues", type=int, multiple=True, metavar="N", help="A queue's number.")
@call_filters
@click.option("--rank", "ranks", type=int, multiple=True, metavar="N", help="A rank of the job.")
@range_option
@steps_option
@click.option(
    "-n",
    "--limit",
    type=click.IntRange(0),
    metavar="N",
    help=f"Stop after N packets; 0 for all.  [default: {DEFAULT_LIMIT}, or all with --json]",
)
@click.option("--raw", is_flag=True, help="Add each packet's 64 bytes.")
@full_names_option
@click.option("--json", "as_json", is_flag=True, help="Print every column, as a JSON array.")
@trace_argument
def packets(
    range_name: str | None,
    steps: str | None,
    limit: int | None,
    raw: bool,
    full_names: bool,
    as_json: bool,
    path: Path,
    **filters: Any,
) -> None:
    """List decoded packets.

    TRACE is a trace's folder; by default the newest under traces/. A packet must pass every
    filter. Repeat a filter to accept any of several values.
    """
    from rocproxy.analysis.selection import Filter

    from ..views import packets_view

    trace = load_subset(path, range_name=range_name, steps=steps)
    if as_json:
        packets_view.show_json(trace, Filter(**filters), limit or None, raw)
    else:
        limit = DEFAULT_LIMIT if limit is None else limit or None
        packets_view.show_list(trace, Filter(**filters), limit, raw, full_names)
