"""The entry point, and the one place where an error becomes a message and an exit status."""

import sys
from typing import Any

import click

from rocproxy.errors import LaunchError, ProgramNotFoundError, RocproxyError
from rocproxy.text import printable

from .baseline import baseline
from .check import check
from .diff import TROUBLE, diff
from .doctor import doctor
from .export import export
from .import_ import import_
from .options import OWN_FAILURE, ProgramCommand
from .packets import packets
from .recover import recover
from .report import report
from .shmem import shmem
from .sim import sim
from .status import status
from .summary import summary
from .trace import trace

EXAMPLES = """\b
Examples:
  rocproxy trace -- ./app          record on this machine's GPU
  rocproxy trace --sim -- ./app    record on a simulated GPU
  rocproxy summary                 counts for the newest trace
  rocproxy packets --kernel gemm   its packets, decoded
"""


class Commands(click.Group):
    """Reports rocproxy's own errors without a traceback."""

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        # In the order of use, and whole: click would sort them and cut each to one line.
        rows = [(name, one.get_short_help_str(limit=200)) for name, one in self.commands.items()]
        with formatter.section("Commands"):
            formatter.write_dl(rows)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # The reader has had enough, which click takes quietly.
        except (RocproxyError, OSError) as error:
            click.echo(f"rocproxy: {printable(str(error))}", err=True)
            sys.exit(_status(error, self.commands[str(ctx.invoked_subcommand)]))


def _status(error: Exception, command: click.Command) -> int:
    if command is diff:
        return TROUBLE
    if isinstance(error, LaunchError):
        return 127 if isinstance(error, ProgramNotFoundError) else 126
    return OWN_FAILURE if isinstance(command, ProgramCommand) else 1


@click.group(
    cls=Commands,
    commands=[
        trace,
        summary,
        packets,
        status,
        shmem,
        baseline,
        check,
        diff,
        report,
        export,
        import_,
        recover,
        doctor,
        sim,
    ],
    epilog=EXAMPLES,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="rocproxy", message="%(package)s %(version)s")
def main() -> None:
    """See every packet that a program sends to an AMD GPU."""
