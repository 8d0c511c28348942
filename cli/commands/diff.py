"""`rocproxy diff`: what changed between two traces, or which rank is the odd one."""

from pathlib import Path

import click

from rocproxy.runner.output import DEFAULT_FOLDER
from rocproxy.trace.files.store import newest_trace

from ..command import Command, exiting_with
from ..failures import CANNOT_COMPARE
from ..options import FOLDER, full_names_option
from ..subset import load_subset, range_option, steps_option
from ..views.progress import showing_phases, showing_writing

_STATUS = {"same": 0, "different": 1, "unknown": CANNOT_COMPARE}

EXAMPLES = """\b
Examples:
  rocproxy diff before after
  rocproxy diff before after --range step --steps 2:
  rocproxy diff old_results.db new_results.db
  rocproxy diff --ranks job
  rocproxy diff before after --json | jq '.groups[].counts'
"""


class _DiffCommand(Command):
    def failure_status(self, error: Exception) -> int:
        return CANNOT_COMPARE


@click.command(cls=_DiffCommand, epilog=EXAMPLES)
@click.option("--ranks", is_flag=True, help="Compare the ranks of one trace with each other.")
@range_option
@steps_option
@click.option(
    "--top",
    type=click.IntRange(0),
    default=40,
    metavar="N",
    help="Show N lines of each table and sequence; 0 for all.  [default: 40]",
)
@full_names_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.argument("paths", nargs=-1, type=FOLDER, metavar="A B | --ranks [TRACE]")
def diff(
    ranks: bool,
    range_name: str | None,
    steps: str | None,
    top: int,
    full_names: bool,
    as_json: bool,
    paths: tuple[Path, ...],
) -> None:
    """Show what changed between two traces, and where it first does.

    Addresses, queue numbers, pids, thread ids and the interleaving of threads and queues are
    ignored. Exits 0 if the traces are the same, 1 if they differ, and 2 for trouble, which includes
    incomplete traces that agree. Times never change the exit status. With --range, the steps
    that both traces have whole are compared, whatever else was left out on request.
    """
    from rocproxy.analysis.diff import compare, compare_ranks

    from ..views import diff_view
    from ..views.terminal import Terminal

    if len(paths) not in ((0, 1) if ranks else (2,)):
        raise click.UsageError("Name two traces, or one with --ranks.")
    terminal = Terminal(full_names=full_names)
    with showing_phases("Opening the traces"):
        traces = [
            load_subset(path, range_name=range_name, steps=steps)
            for path in paths or [newest_trace(DEFAULT_FOLDER)]
        ]
        result = compare_ranks(*traces) if ranks else compare(*traces)
    with exiting_with(_STATUS[result.verdict]), showing_writing("Writing the differences"):
        if as_json:
            diff_view.show_json(result, top or None)
        else:
            diff_view.show(terminal, result, top or None)
