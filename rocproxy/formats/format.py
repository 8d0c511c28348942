"""How a format describes itself. `--help` reads this, so it uses the standard library only."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class Exporter:
    """One choice of `rocproxy export --to`."""

    name: str
    output: str
    """What it writes, as the command's help says it."""
    module: str
    """The module that has its `write`: see `export.exporting.Writer`. It is loaded on first use."""
    writes_file: Callable[[Path], bool] = lambda _: False
    """Says whether this output path is to be a single file. Otherwise it is a folder."""
    report: str = "export.json"
    """The file in its folder that has the fields of `Export`, with the names of its files."""


@dataclass(frozen=True, kw_only=True)
class Importer:
    """One kind of source that `rocproxy import` reads."""

    name: str
    """Traces and baselines store it, as `Trace.imported`, so it must never change."""
    source: str
    """What it reads, as the command's help and errors say it."""
    module: str
    """The module that has its `recognise` and `read`: see `import_.importing.Reader`."""
    reads_any_text: bool = False
    """Whether it is also given unrecognised files, if no other importer finds a file to read."""


@dataclass(frozen=True)
class Format:
    """What rocproxy can do with one tool's files."""

    exporters: tuple[Exporter, ...] = ()
    importers: tuple[Importer, ...] = ()
