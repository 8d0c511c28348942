"""`rocproxy recover`: finish a trace from its spools."""

from pathlib import Path

import click

import rocproxy

from ..command import Command
from ..options import trace_argument
from ..views.progress import Progress

EXAMPLES = """\b
Examples:
  rocproxy recover run
  srun --ntasks-per-node 1 rocproxy recover run

The exit status is 1 if a launch cannot be finished here and now: its program or its rocproxy still
runs, or its spool is on another host or gone.
"""


@click.command(cls=Command, epilog=EXAMPLES)
@click.option("--json", "as_json", is_flag=True, help="Print the summary as one JSON object.")
@trace_argument
def recover(as_json: bool, path: Path) -> None:
    """Finish a trace whose recording was cut off.

    Use it after rocproxy was killed or the trace's disk was full, or when a process outlived the
    program. TRACE is a trace's folder; by default the newest under traces/.
    """
    from ..views import summary_view

    with Progress("Storing packets") as progress:
        trace = rocproxy.recover(path, progress.update)
    summary_view.show_new(trace, to_json=as_json)
