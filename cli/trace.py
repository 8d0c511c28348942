"""`rocproxy trace`: run a program and record its packets."""

from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import click

from rocproxy.errors import RocproxyError
from rocproxy.runner.environment import inherited_environment
from rocproxy.runner.program import start
from rocproxy.runner.recording import Recording, Settings
from rocproxy.runner.signals import SignalRelay, end_like
from rocproxy.runner.simulator import Simulator

from .options import FOLDER, ProgramCommand, program_argument, simulator_options, size

EXAMPLES = """\b
Examples:
  rocproxy trace -- ./app --size 1024
  rocproxy trace -o before -- python train.py
  rocproxy trace --sim --sim-arch gfx942 -- ./app

The exit status is the program's own, or 125 if rocproxy failed, 126 if the program cannot be run,
and 127 if it was not found.
"""


@click.command(cls=ProgramCommand, epilog=EXAMPLES)
@click.option(
    "-o",
    "--output",
    type=FOLDER,
    metavar="DIR",
    help="The trace's folder.  [default: traces/PROGRAM-DATE-TIME]",
)
@click.option("--force", is_flag=True, help="Replace a trace that is already there.")
@click.option(
    "-q", "--quiet", is_flag=True, help="No summary; only say if the trace is incomplete."
)
@click.option("--json", "as_json", is_flag=True, help="Write the summary as JSON, still on stderr.")
@click.option("--sim", is_flag=True, help="Use a simulated GPU, whose kernels compute nothing.")
@simulator_options
@click.option(
    "--spool",
    type=FOLDER,
    metavar="DIR",
    help="A local folder where packets wait to be stored.  [default: $TMPDIR]",
)
@click.option(
    "--spool-limit",
    type=size,
    metavar="SIZE",
    default=Settings.spool_limit,
    help="How much may wait there for each process.  [default: 4G]",
)
@program_argument
def trace(
    output: Path | None,
    force: bool,
    quiet: bool,
    as_json: bool,
    sim: bool,
    simulator: Simulator | None,
    spool: Path | None,
    spool_limit: int,
    command: tuple[str, ...],
) -> None:
    """Run a program and record every packet that it sends to the GPU."""
    if simulator and not sim:
        raise RocproxyError("The --sim-* options set up the simulated GPU. Add --sim to use it.")
    settings = Settings(
        output=output,
        force=force,
        simulator=(simulator or Simulator()) if sim else None,
        spool=spool,
        spool_limit=spool_limit,
    )
    with closing(SignalRelay()) as relay:
        launch = partial(start, command, before_exec=relay.restore_in_child)
        recording = Recording([*command], inherited_environment(), settings, launch)
        returncode = relay.wait(recording.program)
    path = recording.finish()
    with suppress(OSError):
        click.echo(f"rocproxy: the trace is in {path}", err=True)
    end_like(returncode)
