"""Lets a command take another tool's output in place of a trace."""

import tempfile
from pathlib import Path

import click

import rocproxy
from rocproxy import phases
from rocproxy.text import printable
from rocproxy.trace.files import temporary

from .command import SHOWN_AS
from .views.progress import showing_phases


def as_trace(path: Path, scheduler: str | None = None) -> Path:
    """Return the folder of a trace. Anything else is imported, until the command ends."""
    if not temporary.may_be_source(path):
        return path
    if scheduler is not None:
        raise click.UsageError(
            f"--scheduler needs a trace that the workers see. Run `rocproxy import` on {path}."
        )
    holder = tempfile.TemporaryDirectory(prefix=temporary.PREFIX)
    context = click.get_current_context()
    folder = Path(context.with_resource(holder)).absolute() / "trace"
    context.meta.setdefault(SHOWN_AS, {})[str(folder)] = str(path)
    try:
        with showing_phases(f"Importing {printable(path.name)}"):
            rocproxy.import_trace(
                path, folder, on_progress=lambda share: phases.advance(100 * share, 100, "source")
            )
    except rocproxy.SourceError as error:
        lead = f"{path} is not a trace, and cannot be imported. " if path.is_dir() else ""
        raise rocproxy.TraceError(f"{lead}{error}") from None
    return folder
