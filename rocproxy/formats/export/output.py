"""Puts an export in its place, whole or not at all."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rocproxy.errors import ExportError
from rocproxy.formats import EXPORTERS
from rocproxy.formats.format import Exporter
from rocproxy.trace.files import store

REPORT = Exporter.report

_STAGING = ".rocproxy-export-"


class ExportOutput:
    """A file, or a folder of files. In a folder, files that are not an export's are left alone."""

    def __init__(self, path: Path, exporter: Exporter) -> None:
        self._shown, self._path = path, path.resolve()
        self._is_folder, self._report = not exporter.writes_file(path), exporter.report

    def check(self, trace: Path, force: bool) -> None:
        """Raise ExportError if something is in the way."""
        if store.is_trace(self._path) or store.owns(trace.resolve(), self._path):
            raise ExportError(f"{self._shown} belongs to a trace. Choose another path with -o.")
        if not self._shown.exists():
            return
        if not (self._path.is_dir() if self._is_folder else self._path.is_file()):
            raise ExportError(
                f"{self._shown} exists and is not a {'folder' if self._is_folder else 'file'}, so "
                "even --force leaves it alone. Choose another path with -o."
            )
        if not force and (not self._is_folder or self._content()):
            raise ExportError(
                f"{self._shown} already exists. Pass --force to write over it, or choose another "
                "path with -o."
            )

    @contextmanager
    def staged(self) -> Iterator[Path]:
        """Yield a hidden path to write to, which takes the output's place if all goes well."""
        home = self._path if self._path.is_dir() else self._path.parent
        try:
            home.mkdir(parents=True, exist_ok=True)
            with TemporaryDirectory(prefix=_STAGING, dir=home) as scratch:
                staged = Path(scratch) / "output"
                if self._is_folder:
                    staged.mkdir()
                yield staged
                if home == self._path:
                    self._move_in(staged)
                else:
                    staged.replace(self._path)
        except OSError as error:
            raise ExportError(f"Cannot write {self._shown}: {error.strerror or error}.") from error

    def finish(self, staged: Path, report: dict[str, Any]) -> tuple[list[str], int]:
        """Add the report to a staged folder. Return the names of all files, and their size."""
        if not self._is_folder:
            return [self._shown.name], staged.stat().st_size
        files = [*sorted(file.name for file in staged.iterdir()), self._report]
        (staged / self._report).write_text(json.dumps(report | {"files": files}, indent=2) + "\n")
        return files, sum((staged / name).stat().st_size for name in files)

    def _content(self) -> set[str]:
        return {entry.name for entry in self._path.iterdir() if not entry.name.startswith(_STAGING)}

    def _move_in(self, staged: Path) -> None:
        # An earlier export's files must all go, or its processes would seem to be of this trace.
        for report in {exporter.report for exporter in EXPORTERS.values()}:
            for name in self._content() & self._earlier_files(report):
                (self._path / name).unlink()
        for file in staged.iterdir():
            file.replace(self._path / file.name)

    def _earlier_files(self, name: str) -> set[str]:
        try:
            report = json.loads((self._path / name).read_bytes())
            return set(report["files"]) if "left_out" in report else set()
        except (FileNotFoundError, ValueError, TypeError, KeyError):
            return set()
