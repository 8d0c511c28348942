"""Writes a trace in another tool's format. docs/formats.md describes each."""

import os
from collections.abc import Callable
from pathlib import Path

from rocproxy.errors import ExportError
from rocproxy.formats.csv import writer as csv
from rocproxy.formats.export.output import Output
from rocproxy.formats.export.task import Export, ExportTask
from rocproxy.formats.perfetto import writer as perfetto
from rocproxy.formats.rocprofv3 import csv_writer, json_writer
from rocproxy.trace import Trace, load

_WRITERS: dict[str, Callable[[ExportTask, Path], None]] = {
    "perfetto": perfetto.write,
    "csv": csv.write,
    "rocprofv3-csv": csv_writer.write,
    "rocprofv3-json": json_writer.write,
}


def export(
    trace: Trace | str | os.PathLike[str],
    to: str,
    path: str | os.PathLike[str],
    *,
    force: bool = False,
    on_progress: Callable[[float], None] = lambda _: None,
) -> Export:
    """Write `trace` to `path` as "perfetto", "csv", "rocprofv3-csv" or "rocprofv3-json".

    The output appears whole or not at all, and replaces another only with `force`. `on_progress`
    is told the share that is done. The result says what the format could not hold.
    """
    if to not in _WRITERS:
        raise ExportError(f"There is no format {to!r}. Choose one of {', '.join(_WRITERS)}.")
    trace = trace if isinstance(trace, Trace) else load(trace)
    is_file = to == "perfetto" or (to == "rocprofv3-json" and Path(path).suffix == ".json")
    output = Output(Path(path), is_folder=not is_file)
    output.check(trace.path, force)
    with output.staged() as staged:
        task = ExportTask(trace, to, scratch=staged.parent, on_progress=on_progress)
        _WRITERS[to](task, staged)
        files, size = output.finish(staged, task.report())
        output.check(trace.path, force)  # A long export leaves time for something to appear there.
    return Export(**task.report(), path=Path(path), files=files, bytes=size)
