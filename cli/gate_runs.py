"""What `baseline` and `check` share: their options, and running into a temporary folder."""

import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import rocproxy
from rocproxy.errors import BaselineError
from rocproxy.runner.environment import inherited_environment
from rocproxy.runner.hangs.policy import Hang, Idle, patience
from rocproxy.runner.simulator import Simulator

from .command import USAGE, Command
from .failures import CANNOT_JUDGE
from .feature_options import user_code_option
from .options import NEEDS_SIM, PATH, optional_simulator, program_argument, scheduler_option
from .sources import as_trace
from .views.progress import finish_with_progress

if TYPE_CHECKING:
    from rocproxy.gate.baseline import Baseline


@dataclass
class TraceSource:
    """Where traces come from: folders that were recorded before, or runs of a program."""

    recorded: tuple[Path, ...]
    command: tuple[str, ...]
    simulator: Simulator | None
    stacks: bool
    user_code: tuple[str, ...]
    timeout: float | None
    program_to_stderr: bool
    scheduler: str | None
    _folder: Path | None = None

    def run(self, name: str) -> "rocproxy.Trace":
        """Run the program into a temporary trace, which stays until `discard`."""
        from rocproxy.runner.api import run_and_finish

        self._folder = self._folder or Path(tempfile.mkdtemp(prefix="rocproxy-gate-"))
        return run_and_finish(
            self.command,
            finish_with_progress,
            output=self._folder / name,
            sim=self.simulator or False,
            env=inherited_environment(),
            stdout=sys.stderr if self.program_to_stderr else None,
            stacks=self.stacks,
            user_code=self.user_code,
            timeout=self.timeout,
            hang_after=patience(self.timeout),
            on_hang=_report_stall,
            on_idle=_report_stall,
        )

    def follow(self, baseline: "Baseline") -> None:
        """Have the kernels of a simulated GPU compute, if they did for the baseline."""
        if simulator := self.simulator:
            self.simulator = simulator.with_defaults(baseline.computing_on(simulator.arch))

    def load(self, path: Path) -> "rocproxy.Trace":
        """Open one of `recorded`."""
        return rocproxy.load(as_trace(path, self.scheduler), scheduler=self.scheduler)

    def discard(self) -> None:
        """Delete the traces that `run` made."""
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)


def _report_stall(event: Hang | Idle) -> None:
    from .views.status_view import show_hang

    show_hang(event, as_json=False, is_requested=False)


def gate_options(callback: Callable[..., None]) -> Callable[..., None]:
    """Add FILE, the program and the options. The options for runs are passed as one `source`."""

    @click.argument("file", type=click.Path(path_type=Path, dir_okay=False))
    @click.option("--range", "range_name", metavar="NAME", help="Count per occurrence of a range.")
    @click.option(
        "--trace",
        "recorded",
        type=PATH,
        multiple=True,
        metavar="TRACE",
        help="Use this trace, or a profiler's file, and run nothing.",
    )
    @scheduler_option
    @click.option(
        "--stacks/--no-stacks",
        default=None,
        help="Record call sites, to name those of a change. This is the default.",
    )
    @user_code_option
    @click.option(
        "--timeout",
        type=click.FloatRange(0, min_open=True),
        metavar="SECONDS",
        help="End a run that takes longer.",
    )
    @click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
    @optional_simulator("Use a simulated GPU, which is eager by default.")
    @click.option("--no-sim-eager", "free", is_flag=True, help="Let the simulated GPU run freely.")
    @program_argument(required=False)
    @wraps(callback)
    def with_source(
        recorded: tuple[Path, ...],
        command: tuple[str, ...],
        free: bool,
        simulator: Simulator | None,
        stacks: bool | None,
        user_code: tuple[str, ...],
        timeout: float | None,
        scheduler: str | None,
        **options: Any,
    ) -> None:
        if bool(recorded) == bool(command):
            raise click.UsageError("Give either a program, after --, or --trace DIR.")
        if recorded and (simulator or stacks or timeout):
            raise click.UsageError("--trace runs nothing: leave out --sim, --stacks and --timeout.")
        if recorded and user_code:
            raise click.UsageError("Call sites are chosen while recording: leave out --user-code.")
        if scheduler is not None and not recorded:
            raise click.UsageError("--scheduler needs --trace, with a folder that the workers see.")
        if free and not simulator:
            raise click.UsageError(NEEDS_SIM)
        if simulator:
            if free and simulator.eager:
                raise click.UsageError("Give only one of --sim-eager and --no-sim-eager.")
            simulator = replace(simulator, eager=not free and simulator.harsh is None)
        source = TraceSource(
            recorded,
            command,
            simulator,
            stacks is not False,
            user_code,
            timeout,
            options["as_json"],
            scheduler,
        )
        try:
            callback(source=source, **options)
        except KeyboardInterrupt:
            source.discard()
            raise

    return with_source


class GateCommand(Command):
    """A command that exits with 1 only for a changed count, and never for an error."""

    def failure_status(self, error: Exception) -> int:
        is_usage = isinstance(error, BaselineError) or type(error) is rocproxy.RocproxyError
        return USAGE if is_usage else CANNOT_JUDGE

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        program = args[args.index("--") + 1 :] if "--" in args else None
        try:
            rest = super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            if program is None and not error.possibilities:
                advice = "If it is the program's, put -- before the program."
                raise click.UsageError(f"{error.message} {advice}", ctx) from None
            raise
        # Otherwise `baseline -- python train.py` would run train.py, and write a file `python`.
        if program and not ctx.resilient_parsing and len(ctx.params["command"]) < len(program):
            example = f"rocproxy {self.name} app.toml -- ./app"
            raise click.UsageError(f"Name the baseline FILE before --, as in `{example}`.", ctx)
        return rest
