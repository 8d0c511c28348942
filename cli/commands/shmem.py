"""`rocproxy shmem`: rocSHMEM's commands, traffic, latency and backlog."""

from pathlib import Path

import click

import rocproxy

from ..command import Command
from ..options import full_names_option, scheduler_option, trace_argument

EXAMPLES = """\b
Examples:
  rocproxy shmem
  rocproxy shmem run --json | jq .traffic
"""


@click.command(cls=Command, epilog=EXAMPLES)
@full_names_option
@click.option("--json", "as_json", is_flag=True, help="Print everything as one JSON object.")
@scheduler_option
@trace_argument
def shmem(full_names: bool, as_json: bool, scheduler: str | None, path: Path) -> None:
    """Show rocSHMEM's operations, PE x PE traffic, proxy latency and backlog.

    After --sim-compute, it also shows any kernel's accesses to the memory of peers.
    TRACE is a trace's folder; by default the newest under traces/.
    """
    from ..views import shmem_view
    from ..views.terminal import Terminal

    trace = rocproxy.load(path, scheduler=scheduler)
    summary = shmem_view.count(trace)
    if as_json:
        click.echo(shmem_view.as_json(trace, summary))
    else:
        shmem_view.show(Terminal(full_names=full_names), trace, summary)
