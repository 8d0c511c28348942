"""`rocproxy doctor`: examine this machine, and test the proxy on its GPUs."""

from pathlib import Path

import click

from rocproxy.runner.environment import inherited_environment
from rocproxy.runner.simulator import Simulator

from ..command import Command, exiting_with
from ..options import FOLDER, optional_simulator
from ..views.progress import Progress

EXAMPLES = """\b
Examples:
  rocproxy doctor
  rocproxy doctor --sim
  srun --gpus 1 rocproxy doctor --json > doctor.json
"""


@click.command(cls=Command, epilog=EXAMPLES)
@optional_simulator("Test on a simulated GPU, not the real ones.")
@click.option("--spool", type=FOLDER, metavar="DIR", help="The spool folder to check and to use.")
@click.option(
    "--timeout",
    type=click.IntRange(1, 86_400),
    default=60,
    metavar="SECONDS",
    help="How long the test of one GPU may take.  [default: 60]",
)
@click.option("--json", "as_json", is_flag=True, help="Print everything as one JSON object.")
def doctor(simulator: Simulator | None, spool: Path | None, timeout: int, as_json: bool) -> None:
    """Check this machine, and test the proxy on each GPU.

    Says how to fix what is wrong. Exits with 0 if there is no problem, and otherwise with 1.
    """
    from rocproxy.doctor.report import examine

    from ..views import doctor_view

    with Progress("Testing") as progress:
        report = examine(
            inherited_environment(),
            simulator=simulator,
            spool=spool,
            timeout=timeout,
            on_progress=progress.update,
        )
    with exiting_with(0 if report.ok else 1):
        if as_json:
            click.echo(doctor_view.as_json(report))
        else:
            doctor_view.show(report)
