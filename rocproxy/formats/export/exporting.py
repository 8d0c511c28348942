"""Writes a trace in another tool's format. docs/formats.md describes each."""

import os
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

from rocproxy.errors import ExportError
from rocproxy.formats import EXPORTERS
from rocproxy.formats.export.output import ExportOutput
from rocproxy.formats.export.task import Export, ExportTask
from rocproxy.trace import Trace, load


class Writer(Protocol):
    """What the module of an `Exporter` provides."""

    def write(self, task: ExportTask, path: Path) -> None:
        """Write the file `path`, or into `path` if the exporter writes a folder."""


def export(
    trace: Trace | str | os.PathLike[str],
    to: str,
    path: str | os.PathLike[str],
    *,
    force: bool = False,
    on_progress: Callable[[float], None] = lambda _: None,
) -> Export:
    """Write `trace` to `path` in the format `to`, one of those in `rocproxy export --help`.

    The output appears whole or not at all, and replaces another only with `force`. `on_progress`
    is called with the share that is done. The result says what the format could not hold.
    """
    if to not in EXPORTERS:
        raise ExportError(f"There is no format {to!r}. Choose one of {', '.join(EXPORTERS)}.")
    trace = trace if isinstance(trace, Trace) else load(trace)
    writer = cast(Writer, import_module(EXPORTERS[to].module))
    output = ExportOutput(Path(path), EXPORTERS[to])
    output.check(trace.path, force)
    with output.staged() as staged:
        task = ExportTask(trace, to, scratch=staged.parent, on_progress=on_progress)
        writer.write(task, staged)
        files, size = output.finish(staged, task.report())
        output.check(trace.path, force)  # A long export leaves time for something to appear there.
    return Export(**task.report(), path=Path(path), files=files, bytes=size)
