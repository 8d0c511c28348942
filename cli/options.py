"""Arguments and options that several commands share."""

import re
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rocproxy.runner.output import DEFAULT_FOLDER
from rocproxy.runner.simulator import ARCHITECTURES, Simulator
from rocproxy.trace.files.store import newest_trace

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

NEEDS_SIM = "The --sim-* options set up the simulated GPU. Add --sim to use it."

Decorator = Callable[[Callable[..., None]], Callable[..., None]]


class _Folder(click.Path):
    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> "list[CompletionItem]":
        return _completions(incomplete, kind="dir")


def _completions(*words: str, kind: str = "plain") -> "list[CompletionItem]":
    from click.shell_completion import CompletionItem

    return [CompletionItem(word, type=kind) for word in words]


def complete_file(_context: object, _parameter: object, start: str) -> "list[CompletionItem]":
    """Have the shell complete a file's name."""
    return _completions(start, kind="file")


# The library checks paths, and says more than click would.
PATH = click.Path(path_type=Path, readable=False)
FOLDER = _Folder(path_type=Path, readable=False)


def size(text: str | int) -> int:
    """Parse a number of bytes, such as 512M or 2GiB. A default is a number already."""
    if isinstance(text, int):
        return text
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?(?:([KMGT])I?)?B?", text.upper())
    if not match:
        raise click.BadParameter(f"{text!r} is not a size. Write it like 512M or 8G.")
    return int(float(match[1]) * (1 << 10 * " KMGT".index(match[2] or " ")))


def program_argument(*, required: bool = True) -> Decorator:
    """Add the program and its arguments, as `command`."""
    return click.argument(
        "command",
        nargs=-1,
        required=required,
        type=click.UNPROCESSED,
        metavar="-- PROGRAM [ARGS]...",
        shell_complete=complete_file,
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

    @click.option("--sim-compute", is_flag=True, default=None, help="Run kernels' instructions.")
    @click.option(
        "--sim-arch",
        metavar="GFX",
        shell_complete=lambda _context, _option, start: [
            one for one in ARCHITECTURES if one.startswith(start)
        ],
        help="The simulated target.  [default: gfx90a]",
    )
    @click.option("--sim-gpus", type=int, metavar="N", help="How many GPUs, 1 to 8.  [default: 1]")
    @click.option("--sim-cus", type=int, metavar="N", help="Compute units per GPU.  [default: 8]")
    @click.option("--sim-memory", type=size, metavar="SIZE", help="Memory per GPU.  [default: 16G]")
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


def optional_simulator(help_text: str) -> Decorator:
    """Add --sim and the --sim-* options. The command gets `simulator`, or None without --sim."""

    def add(command: Callable[..., None]) -> Callable[..., None]:
        @click.option("--sim", is_flag=True, help=help_text)
        @simulator_options
        @wraps(command)
        def with_choice(sim: bool, simulator: Simulator | None, **options: Any) -> None:
            if simulator and not sim:
                raise click.UsageError(NEEDS_SIM)
            command(simulator=(simulator or Simulator()) if sim else None, **options)

        return with_choice

    return add
