"""The entry point, and the list of commands."""

import io
import sys

import click

from .baseline import baseline
from .check import check
from .command import HelpLayout
from .completion import completion
from .diff import diff
from .doctor import doctor
from .export import export
from .import_ import import_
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
  rocproxy trace -- ./app          # record on this machine's GPU
  rocproxy trace --sim -- ./app    # record on a simulated GPU
  rocproxy summary                 # counts and findings of the newest trace
  rocproxy packets --kernel gemm   # its packets, decoded
  rocproxy report -o report.html   # one page to look through and to share

`rocproxy COMMAND --help` has each command's options and examples.
"""


class Commands(HelpLayout, click.Group):
    """Lists the commands in the order of use, and takes `help COMMAND` for `COMMAND --help`."""

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        # click would sort them and cut each to one line.
        rows = [(name, one.get_short_help_str(limit=200)) for name, one in self.commands.items()]
        with formatter.section("Commands"):
            formatter.write_dl(rows)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args[:1] == ["help"]:
            args = [*args[1:2], "--help"]
        return super().parse_args(ctx, args)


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
        completion,
    ],
    epilog=EXAMPLES,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="rocproxy", message="%(package)s %(version)s")
def main() -> None:
    """See every packet that a program sends to an AMD GPU."""
    # A name that the terminal's encoding lacks is spelled out, as on standard error.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
