"""The list of commands."""

import io
import signal
import sys
import warnings
from collections import UserDict
from importlib import import_module
from typing import Any

import click

from . import collect_garbage_as_usual
from .command import HelpLayout, fail
from .failures import guarding_verdict

# In the order in which people use them. Each module defines a command of the same name.
_MODULES = (
    *("trace", "summary", "packets", "calls", "status", "pause", "resume", "shmem", "baseline"),
    *("check", "diff", "report", "export", "import_", "recover", "doctor", "sim", "completion"),
)

EXAMPLES = """\b
Examples:
  rocproxy trace -- ./app          # record on this machine's GPU
  rocproxy trace --sim -- ./app    # record on a simulated GPU
  rocproxy summary                 # counts and findings of the newest trace
  rocproxy packets --kernel gemm   # its packets, decoded
  rocproxy calls --blocking        # the HIP calls in which it waited for the GPU
  rocproxy report -o report.html   # one page to look through and to share

`rocproxy COMMAND --help` has each command's options and examples.
"""


class _OnDemand(UserDict[str, Any]):
    """Imports a command when it is asked for, so that a traced program starts sooner."""

    def __getitem__(self, name: str) -> Any:
        module = self.data[name]
        return getattr(import_module(f".commands.{module}", __package__), module)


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
        ctx.meta["command"] = next((word for word in args if word != "--"), "")
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        # Left to click, Ctrl-C while a command is imported, EOFError and EPIPE would exit with 1.
        with guarding_verdict(ctx.meta["command"], (click.UsageError, click.exceptions.Exit)):
            try:
                return super().invoke(ctx)
            except KeyboardInterrupt:
                fail("Interrupted.", 128 + signal.SIGINT)


@click.group(
    cls=Commands,
    commands=_OnDemand({module.rstrip("_"): module for module in _MODULES}),
    epilog=EXAMPLES,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="rocproxy", message="%(package)s %(version)s")
def main() -> None:
    """See every packet that a program sends to an AMD GPU."""
    if click.get_current_context().invoked_subcommand != "trace":
        collect_garbage_as_usual()
    warnings.filterwarnings("default", category=UserWarning, module="rocproxy")
    warnings.formatwarning = lambda message, *_, **__: f"rocproxy: {message}\n"
    # A name that the terminal's encoding lacks is spelled out, as on standard error.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
