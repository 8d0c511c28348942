"""Arguments and options that several commands share."""

import re
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from rocproxy.runner.output import DEFAULT_FOLDER
from rocproxy.runner.simulator import Simulator
from rocproxy.trace.store import newest_trace

OWN_FAILURE = 125

# The library checks paths, and says more than click would.
FOLDER = click.Path(path_type=Path, readable=False)


class ProgramCommand(click.Command):
    """A command that runs the user's program, whose arguments and exit statuses are its own."""

    allow_interspersed_args = False

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            error.show()
            ctx.exit(OWN_FAILURE)


def size(text: str) -> int:
    """Parse a number of bytes, such as 512M or 2GiB."""
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?(?:([KMGT])I?)?B?", str(text).upper())
    if not match:
        raise click.BadParameter(f"{text!r} is not a size. Write it like 512M or 8G.")
    return int(float(match[1]) * (1 << 10 * " KMGT".index(match[2] or " ")))


program_argument = click.argument(
    "command", nargs=-1, required=True, type=click.UNPROCESSED, metavar="-- PROGRAM [ARGS]..."
)
trace_argument = click.argument(
    "path",
    required=False,
    type=FOLDER,
    metavar="[TRACE]",
    callback=lambda _context, _parameter, path: path or newest_trace(DEFAULT_FOLDER),
)
full_names_option = click.option("--full-names", is_flag=True, help="Never shorten a kernel name.")
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Read the trace on the Dask cluster at this address."
)


def simulator_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the --sim-* options. The command gets `simulator`, which is None if none was given."""

    @click.option("--sim-arch", metavar="GFX", help="The simulated target.  [default: gfx90a]")
    @click.option("--sim-gpus", type=int, metavar="N", help="How many GPUs, 1 to 8.  [default: 1]")
    @click.option(
        "--sim-kernel-us", type=float, metavar="T", help="Microseconds per kernel.  [default: 0]"
    )
    @click.option("--sim-eager", is_flag=True, default=None, help="Finish work as it is submitted.")
    @click.option(
        "--sim-harsh", type=int, metavar="SEED", help="Stall and reorder as hardware may."
    )
    @click.option(
        "--sim-fault-at", type=int, metavar="N", help="Make the program's N-th kernel fault."
    )
    @click.option("--sim-log", type=FOLDER, metavar="DIR", help="Log what the GPUs consume.")
    @wraps(command)
    def with_simulator(**options: Any) -> None:
        given = {name: options.pop(name) for name in [*options] if name.startswith("sim_")}
        fields = {name[4:]: value for name, value in given.items() if value is not None}
        command(simulator=Simulator(**fields) if fields else None, **options)

    return with_simulator
