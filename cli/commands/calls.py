"""`rocproxy calls`: list and filter a trace's HIP calls."""

from pathlib import Path
from typing import Any

import click

from ..call_options import call_filters
from ..command import Command
from ..options import full_names_option, trace_argument
from ..subset import load_subset, range_option, steps_option
from .packets import DEFAULT_LIMIT

# The same as in rocproxy.trace.tables.calls, which cannot be imported without pyarrow.
KINDS = (
    "launch graph_launch copy fill prefetch record wait callback synchronize poll allocate free "
    "load create update destroy capture collective group"
)

EXAMPLES = """\b
Examples:
  rocproxy calls
  rocproxy calls before --api Memcpy --stream 2 -n 10
  rocproxy calls --kind allocate --kind free
  rocproxy calls --blocking --json | jq '.[].duration'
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
@call_filters
@click.option("--rank", "ranks", type=int, multiple=True, metavar="N", help="A rank of the job.")
@range_option
@steps_option
@click.option("--blocking", is_flag=True, help="Only calls in which the host waits for the GPU.")
@click.option("--failed", is_flag=True, help="Only calls that returned an error.")
@click.option(
    "-n",
    "--limit",
    type=click.IntRange(0),
    metavar="N",
    help=f"Stop after N calls; 0 for all.  [default: {DEFAULT_LIMIT}, or all with --json]",
)
@full_names_option
@click.option("--json", "as_json", is_flag=True, help="Print every column, as a JSON array.")
@trace_argument
def calls(
    range_name: str | None,
    steps: str | None,
    limit: int | None,
    full_names: bool,
    as_json: bool,
    path: Path,
    **filters: Any,
) -> None:
    """List HIP calls, with their times, streams and sizes.

    TRACE is a trace's folder; by default the newest under traces/. A call must pass every filter.
    Repeat a filter to accept any of several values.
    """
    from rocproxy.analysis.calls import CallFilter

    from ..views.calls import list_view

    trace = load_subset(path, range_name=range_name, steps=steps)
    if as_json:
        list_view.show_json(trace, CallFilter(**filters), limit or None)
    else:
        limit = DEFAULT_LIMIT if limit is None else limit or None
        list_view.show_list(trace, CallFilter(**filters), limit, full_names)
