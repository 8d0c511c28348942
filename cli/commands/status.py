"""`rocproxy status`: where each queue stands, and why it waits."""

from pathlib import Path

import click

from ..command import Command
from ..options import full_names_option, trace_argument
from ..sources import as_trace

EXAMPLES = """\b
Examples:
  rocproxy status
  rocproxy status run --watch
  rocproxy status hip.log
  rocproxy status --json | jq '.processes[].cycles'
"""


@click.command(cls=Command, epilog=EXAMPLES)
@click.option(
    "-w", "--watch", is_flag=True, help="Refresh with packet rates, until the recording ends."
)
@full_names_option
@click.option("--json", "as_json", is_flag=True, help="Print JSON: one line for each refresh.")
@trace_argument
def status(watch: bool, full_names: bool, as_json: bool, path: Path) -> None:
    """Show where each queue stands and why it waits, live or after death.

    TRACE is a trace's folder, or HIP's log of a crash; by default the newest under traces/.
    """
    from ..views import status_view

    status_view.show(as_trace(path), watch=watch, as_json=as_json, full_names=full_names)
