"""What all commands have in common: their help, and how a failure becomes an exit status."""

import re
import shutil
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

import click

from rocproxy.errors import LaunchError, ProgramNotFoundError, RocproxyError
from rocproxy.text import printable

from .failures import NO_VERDICT, discard_output, is_out_of_memory

USAGE = 2
OWN_FAILURE = 125
SHOWN_AS = "shown_as"
"""The key in click's `meta` for the source of each temporary trace, by its folder."""

_WIDEST_HELP = 100
_TWO_COLUMNS_FROM = 56
_BOUNDS = r"  \[[\d<>=]*x[\d<>=]+\]$"


class _Formatter(click.HelpFormatter):
    def __init__(self, **_: Any) -> None:
        # Left to itself, click would not go below 50 columns.
        super().__init__(width=min(shutil.get_terminal_size().columns, _WIDEST_HELP) - 2)

    def write_dl(
        self, rows: Iterable[tuple[str, str]], col_max: int = 30, col_spacing: int = 2
    ) -> None:
        # Drop click's "[x>=1]": the help text or the error message already gives the bounds.
        plain = [(term, re.sub(_BOUNDS, "", text)) for term, text in rows]
        super().write_dl(plain, col_max if self.width >= _TWO_COLUMNS_FROM else 2, col_spacing)


class _Context(click.Context):
    formatter_class = _Formatter


class HelpLayout(click.Command):
    """Help that fits the terminal, and ends with the epilog as a section of its own."""

    context_class = _Context

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        formatter.write_paragraph()
        formatter.write_text(self.epilog or "")


class Command(HelpLayout):
    """Ends without a traceback on an error, an interrupt or a closed pipe."""

    endings: tuple[signal.Signals, ...] = (signal.SIGTERM, signal.SIGHUP)
    """Signals that are handled like Ctrl-C, so that children end and partial files are removed."""

    def failure_status(self, error: Exception) -> int:
        """Return the exit status for one of rocproxy's own errors."""
        return 1

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with self._ending_plainly():  # Options check their files, and --help prints.
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with self._ending_plainly(), _interrupted_by(self.endings):
            return super().invoke(ctx)

    @contextmanager
    def _ending_plainly(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            discard_output()
            sys.exit(128 + signal.SIGPIPE)
        except KeyboardInterrupt as interrupt:
            fail("Interrupted.", 128 + getattr(interrupt, "number", signal.SIGINT))
        except (RocproxyError, OSError) as error:
            if self.name in NO_VERDICT and is_out_of_memory(error):
                raise  # to guarding_verdict, which says so
            fail(_with_users_paths(str(error)), self.failure_status(error))


def _with_users_paths(message: str) -> str:
    context = click.get_current_context(silent=True)
    for folder, source in context.meta.get(SHOWN_AS, {}).items() if context else ():
        message = message.replace(folder, source)
    return message


class ProgramCommand(Command):
    """Runs the user's program, whose arguments, signals and exit statuses are its own."""

    allow_interspersed_args = False
    endings = ()

    def failure_status(self, error: Exception) -> int:
        if isinstance(error, LaunchError):
            return 127 if isinstance(error, ProgramNotFoundError) else 126
        return OWN_FAILURE

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _usage_as_own_failure():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _usage_as_own_failure():
            return super().invoke(ctx)


@contextmanager
def exiting_with(status: int) -> Iterator[None]:
    """Print a verdict in this block, then exit with its status, even if the reader has gone."""
    try:
        yield
    except BrokenPipeError:
        discard_output()
    sys.exit(status)


@contextmanager
def _usage_as_own_failure() -> Iterator[None]:
    try:
        yield
    except click.UsageError as error:
        error.show()
        sys.exit(OWN_FAILURE)


class _Signalled(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        self.number = number


def _interrupt(number: int, _frame: object) -> NoReturn:
    raise _Signalled(number)


@contextmanager
def _interrupted_by(endings: Iterable[signal.Signals]) -> Iterator[None]:
    # A signal that is ignored, as under nohup, stays ignored.
    taken = [number for number in endings if signal.getsignal(number) == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, _interrupt)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)


def fail(message: str, status: int) -> NoReturn:
    """Print a message on standard error, and exit."""
    with suppress(OSError):
        click.echo(f"rocproxy: {printable(message)}", err=True)
    discard_output()
    sys.exit(status)
