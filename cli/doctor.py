"""`rocproxy doctor`: examine this machine, and test the proxy on its GPUs."""

import signal
import sys
from pathlib import Path

import click

from rocproxy.errors import RocproxyError
from rocproxy.runner.environment import inherited_environment
from rocproxy.runner.simulator import Simulator

from .options import FOLDER, simulator_options
from .progress import Progress

EXAMPLES = """\b
Examples:
  rocproxy doctor
  rocproxy doctor --sim
  srun --gpus 1 rocproxy doctor --json > doctor.json
"""


@click.command(epilog=EXAMPLES)
@click.option("--sim", "simulate", is_flag=True, help="Test on a simulated GPU, not the real ones.")
@simulator_options
@click.option("--spool", type=FOLDER, metavar="DIR", help="The spool folder to check and to use.")
@click.option(
    "--timeout",
    type=click.IntRange(1, 86_400),
    default=60,
    metavar="SECONDS",
    help="How long the test of one GPU may take.  [default: 60]",
)
@click.option("--json", "as_json", is_flag=True, help="Print everything as one JSON object.")
def doctor(
    simulate: bool, simulator: Simulator | None, spool: Path | None, timeout: int, as_json: bool
) -> None:
    """Check this machine, and test the proxy on each GPU.

    Says how to fix what is wrong. Exits with 0 if there is no problem, and otherwise with 1.
    """
    if simulator and not simulate:
        raise RocproxyError("The --sim-* options set up the simulated GPU. Add --sim to use it.")
    from rocproxy.doctor.report import examine

    from . import doctor_view

    # Unwind as for Ctrl-C, which ends the child and removes its files.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    with Progress("Testing") as progress:
        report = examine(
            inherited_environment(),
            simulator=(simulator or Simulator()) if simulate else None,
            spool=spool,
            timeout=timeout,
            on_progress=progress.update,
        )
    if as_json:
        click.echo(doctor_view.as_json(report))
    else:
        doctor_view.show(report)
    sys.exit(0 if report.ok else 1)
