"""`rocproxy resume`: record a paused trace again."""

from pathlib import Path

import click

import rocproxy
from rocproxy.text import printable

from ..command import Command
from ..options import trace_argument

EXAMPLES = """\b
Examples:
  rocproxy resume
  rocproxy resume run; sleep 5; rocproxy pause run
"""


@click.command(cls=Command, epilog=EXAMPLES)
@trace_argument
def resume(path: Path) -> None:
    """Record a paused trace again.

    TRACE is a trace's folder; by default the newest under traces/. This reaches every process and
    rank, also those that start later, and returns once it is in effect.
    """
    rocproxy.resume_trace(path)
    click.echo(printable(f"Resumed {path}."))
