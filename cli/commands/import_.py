"""`rocproxy import`: make a trace from another tool's output."""

from pathlib import Path

import click

import rocproxy
from rocproxy.formats import IMPORTERS

from ..formats_help import CommandWithFormats
from ..options import FOLDER, PATH
from ..views.progress import Progress

EXAMPLES = """\b
Examples:
  rocprofv3 --kernel-trace --memory-copy-trace --hip-trace -d out -- ./app
  rocproxy import out -o before
  rocproxy import pytorch_profile.json.gz -o training
  AMD_LOG_LEVEL=5 ./app 2> hip.log
  rocproxy import hip.log -o after
"""


@click.command(
    "import",
    cls=CommandWithFormats,
    formats={importer.name: importer.source for importer in IMPORTERS},
    epilog=EXAMPLES,
)
@click.option(
    "-o", "--output", type=FOLDER, required=True, metavar="DIR", help="The folder of the new trace."
)
@click.option("--force", is_flag=True, help="Replace a trace that is in DIR.")
@click.option(
    "--as-ranks", is_flag=True, help="Number the processes as ranks, by file name or else by pid."
)
@click.option("--json", "as_json", is_flag=True, help="Print the summary as one JSON object.")
@click.argument("path", type=PATH)
def import_(output: Path, force: bool, as_ranks: bool, as_json: bool, path: Path) -> None:
    """Make a trace from a profiler's output or from a log.

    PATH is a file in one of the formats below, or a folder with the files of one run. Text may be
    compressed with gzip. The other commands then work on the trace, and say what its source cannot
    tell. Most of them also take PATH directly, and import it anew each time.
    """
    from ..views import summary_view

    with Progress("Importing") as progress:
        trace = rocproxy.import_trace(
            path,
            output,
            force=force,
            as_ranks=as_ranks,
            on_progress=progress.share,
        )
    summary_view.show_new(trace, to_json=as_json)
