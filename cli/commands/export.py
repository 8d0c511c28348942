"""`rocproxy export`: write a trace in another tool's format."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

import rocproxy
from rocproxy.formats import EXPORTERS
from rocproxy.text import plural, size

from ..formats_help import CommandWithFormats
from ..options import PATH, trace_argument
from ..subset import Window, load_subset, range_option, ranks_option, steps_option, window_option
from ..views.progress import Progress

if TYPE_CHECKING:
    from rocproxy.formats.export.task import Export

EXAMPLES = """\b
Examples:
  rocproxy export --to perfetto -o run.pftrace
  rocproxy export job --to perfetto -o step.pftrace --ranks 0-3 --window 1.2s:1250ms
  rocproxy export before --to csv -o tables
  rocproxy export --to rocprofv3-json -o run_results.json
"""


@click.command(
    cls=CommandWithFormats,
    formats={name: exporter.output for name, exporter in EXPORTERS.items()},
    epilog=EXAMPLES,
)
@click.option(
    "--to", type=click.Choice([*EXPORTERS]), required=True, metavar="FORMAT", help="See below."
)
@click.option("-o", "--output", type=PATH, required=True, help="The file or folder to write.")
@ranks_option
@window_option
@range_option
@steps_option
@click.option("--force", is_flag=True, help="Write over an existing output.")
@click.option("--json", "as_json", is_flag=True, help="Print what was written as one JSON object.")
@trace_argument
def export(
    to: str,
    output: Path,
    ranks: list[int] | None,
    window: Window | None,
    range_name: str | None,
    steps: str | None,
    force: bool,
    as_json: bool,
    path: Path,
) -> None:
    """Write a trace for Perfetto, a spreadsheet, or the tools of rocprofv3 and PyTorch.

    TRACE is a trace's folder; by default the newest under traces/. What a format cannot hold is
    counted and reported.
    """
    with Progress("Exporting") as progress:
        done = rocproxy.export(
            load_subset(path, ranks, window, range_name=range_name, steps=steps),
            to,
            output,
            force=force,
            on_progress=progress.share,
        )
    if as_json:
        click.echo(json.dumps(asdict(done) | {"path": str(done.path.absolute())}, indent=2))
    else:
        _show(done)


def _show(done: "Export") -> None:
    from rocproxy.formats.export.task import counted

    from ..views.terminal import Terminal

    terminal = Terminal()
    files = f" in {plural(len(done.files), 'file')}" if len(done.files) > 1 else ""
    text = f"{done.path} ({size(done.bytes)}{files}): {counted(done.written) or 'no rows'}."
    terminal.sentence(text, label="Wrote", style="bold green")
    if done.left_out:
        text = f"{counted(done.left_out)}. The format has no place for them."
        terminal.sentence(text, label="Left out:", style="bold yellow")
    for note in done.notes:
        label, _, text = note.partition(": ")
        style = "bold red" if label == "Incomplete" else "bold yellow"
        terminal.sentence(text, label=f"{label}:", style=style)
