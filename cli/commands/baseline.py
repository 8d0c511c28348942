"""`rocproxy baseline`: record what a program sends, for `rocproxy check`."""

import json
from dataclasses import asdict
from pathlib import Path

import click

import rocproxy
from rocproxy import gate
from rocproxy.errors import CannotJudgeError

from ..gate_runs import GateCommand, TraceSource, gate_options
from ..subset import steps_option
from ..views.progress import showing_phases

EXAMPLES = """\b
Examples:
  rocproxy baseline app.toml --sim -- ./app
  rocproxy baseline app.toml --sim --range step -- ./app
  rocproxy baseline app.toml --trace first --trace second
"""


@click.command(cls=GateCommand, epilog=EXAMPLES)
@click.option(
    "--runs",
    type=click.IntRange(1),
    default=3,
    metavar="N",
    help="How often to run the program, to find the counts that move.  [default: 3]",
)
@steps_option
@gate_options
def baseline(
    file: Path,
    runs: int,
    range_name: str | None,
    steps: str | None,
    as_json: bool,
    source: TraceSource,
) -> None:
    """Run a program, and write the counts of what it sends to the GPU into FILE.

    FILE is TOML, to be committed. An update keeps its comments, its settings and the sections for
    other platforms. With --range, start-up and the number of steps do not matter.
    """
    from rocproxy.gate.judge import open_baseline

    from ..views.gate_view import show_update

    # First, because a mistake in it should not cost three runs.
    with showing_phases("Reading the baseline"):
        source.follow(open_baseline(file, range_name, steps))
    keep = False
    try:
        ran = _run(source, runs) if source.command else []
        with showing_phases("Opening the traces"):
            traces = ran or [source.load(path) for path in source.recorded]
            update = gate.update(file, traces, range=range_name, steps=steps)
    except (CannotJudgeError, rocproxy.ProgramTimeoutError) as error:
        keep = True  # The message says where the trace is.
        raise CannotJudgeError(f"{file} was not written. {error}") from None
    finally:
        if not keep:
            source.discard()
    if as_json:
        click.echo(json.dumps(asdict(update), indent=2, default=str))
    else:
        show_update(update)


def _run(source: TraceSource, runs: int) -> "list[rocproxy.Trace]":
    from rocproxy.gate.examine import is_empty

    traces = []
    for number in range(1, runs + 1):
        traces.append(source.run(f"run-{number}"))
        if traces[-1].returncode or is_empty(traces[-1]):
            break
    return traces
