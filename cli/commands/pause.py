"""`rocproxy pause`: stop recording while the program runs on."""

from pathlib import Path

import click

import rocproxy
from rocproxy.text import printable

from ..command import Command
from ..options import trace_argument

EXAMPLES = """\b
Examples:
  rocproxy pause
  rocproxy pause run
"""


@click.command(cls=Command, epilog=EXAMPLES)
@trace_argument
def pause(path: Path) -> None:
    """Stop recording a running trace. The program runs on.

    TRACE is a trace's folder; by default the newest under traces/. This reaches every process and
    rank, also those that start later, and returns once it is in effect.
    """
    rocproxy.pause_trace(path)
    click.echo(printable(f"Paused {path}."))
