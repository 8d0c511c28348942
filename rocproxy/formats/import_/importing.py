"""Makes a trace from another tool's output."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

from rocproxy.errors import SourceError, TraceError
from rocproxy.formats import IMPORTERS
from rocproxy.formats.format import Importer
from rocproxy.formats.import_ import writer
from rocproxy.formats.import_.reading import ImportedProcess, Reading
from rocproxy.formats.import_.recognising import RECORD, Sample, refusal
from rocproxy.text import first_few, plural
from rocproxy.trace import Trace, load
from rocproxy.trace.files import store

_RANK_IN_PATH = re.compile(r"(?<![a-z])rank[-_.]?([0-9]{1,6})(?![0-9])", re.IGNORECASE)
_MOST_NAMED = 3


class Reader(Protocol):
    """What the module of an `Importer` provides."""

    def recognise(self, sample: Sample) -> bool | str:
        """Say whether `read` takes this file.

        For a related file that it cannot take, return a sentence as `recognising.refusal` does.
        """

    def read(self, paths: Sequence[Path], reading: Reading) -> list[ImportedProcess]:
        """Return the processes in the files that it recognised, and in any that go with them."""


def import_trace(
    source: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    force: bool = False,
    as_ranks: bool = False,
    on_progress: Callable[[float], None] = lambda _: None,
) -> Trace:
    """Turn another tool's output into a trace in the folder `output`.

    The format is recognised from the content, and `rocproxy import --help` lists the formats.
    `Trace.lacks` names what the source cannot tell, and `Trace.problems` what could not be read.

    Args:
        source: A file, or a folder that holds the files of one run.
        force: Replace a trace that is in `output`.
        as_ranks: Number the processes as ranks, in the order of their files' names or their pids.
        on_progress: Called with the share of the source that has been read, from 0 to 1.

    Raises:
        SourceError: The source cannot be read, is of another kind, or has no packet.
        TraceError: The trace cannot be written.
    """
    source, output = Path(source), Path(output)
    with store.creating(output):
        store.refuse_other_content(output)
    if store.is_trace(output) and not force:
        raise TraceError(store.already_a_trace(output))
    reading = Reading(on_progress)
    try:
        name, processes = _read(source, reading)
    except OSError as error:
        raise SourceError(f"Cannot read {error.filename or source}: {error.strerror}.") from None
    if not any(len(process.packets) for process in processes):
        if reading.first_unread:
            raise SourceError(f"No row could be understood. See {reading.first_unread}")
        raise SourceError(f"{source} has column names, but no dispatch.")
    _rank(source, processes, as_ranks, reading)
    manifest = store.Manifest(["rocproxy", "import", str(source)], run=os.urandom(6).hex())
    writer.write(output, manifest, name, processes, reading)
    return load(output)


def _read(source: Path, reading: Reading) -> tuple[str, list[ImportedProcess]]:
    if store.is_trace(source):
        raise SourceError(f"{source} is a trace already. Name it to `rocproxy summary`.")
    if source.exists() and not (source.is_dir() or source.is_file()):
        raise SourceError(f"{source} is a pipe or a device. Save what it gives in a file first.")
    kinds = {path: _recognise(path) for path in (_files(source) if source.is_dir() else [source])}
    processes: list[ImportedProcess] = []
    for importer in _by_preference():
        taken = [
            path
            for path, kind in kinds.items()
            if kind is importer or (kind is None and importer.reads_any_text)
        ]
        if taken:
            processes = _reader(importer).read(taken, reading)
            break
    if not processes:
        raise SourceError(_why_not(source, kinds))
    used = set(reading.files)
    if unused := [path.name for path in kinds if path not in used]:
        listed = first_few(unused, len(unused), _MOST_NAMED)
        reading.notes.append(f"Not used: {plural(len(unused), 'file')} in {source} ({listed}).")
    return importer.name, processes


def _reader(importer: Importer) -> Reader:
    return cast(Reader, import_module(importer.module))


def _by_preference() -> list[Importer]:
    """A folder may hold a log beside a profiler's files, which tell more."""
    return sorted(IMPORTERS, key=lambda importer: importer.reads_any_text)


def _recognise(path: Path) -> Importer | str | None:
    """Return a file's importer, or a sentence on why it has none, or None if it is unknown."""
    sample, sentences = Sample(path), []
    for importer in IMPORTERS:
        answer = _reader(importer).recognise(sample)
        if isinstance(answer, str):
            sentences.append(answer)
        elif answer:
            return importer
    return refusal(sample) or next(iter(sentences), None)


def _files(folder: Path) -> list[Path]:
    """Return the files below a folder, in natural order: 2 comes before 10."""

    def walk(parent: Path) -> Iterator[Path]:
        for path in parent.glob("[!.]*"):
            if path.is_file():
                # `gunzip --keep` leaves both, and they are one process's.
                if path.suffix != ".gz" or not path.with_suffix("").is_file():
                    yield path
            elif path.is_dir() and not path.is_symlink() and not store.is_trace(path):
                yield from walk(path)

    return sorted(
        walk(folder), key=lambda path: re.sub("[0-9]+", lambda n: n[0].zfill(20), str(path))
    )


def _why_not(source: Path, kinds: dict[Path, Importer | str | None]) -> str:
    if known := [f"{path} {kind}" for path, kind in kinds.items() if isinstance(kind, str)]:
        return known[0]
    verb = "holds" if source.is_dir() else "is"
    sources = " nor ".join(importer.source for importer in _by_preference())
    return f"{source} {verb} neither {sources}. {RECORD}"


def _rank(source: Path, processes: list[ImportedProcess], as_ranks: bool, reading: Reading) -> None:
    """Give the processes their ranks. If any process has none, none of them gets one."""
    folder = source if source.is_dir() else source.parent
    for number, process in enumerate(processes):
        named = _RANK_IN_PATH.findall(str(process.file.relative_to(folder)))
        if as_ranks:
            process.rank = number
        elif named and process.rank is None:
            process.rank = int(named[-1])
    ranks = {process.rank for process in processes}
    if len(processes) > 1 and None in ranks:
        for process in processes:
            process.rank = None
        reading.lacks.add("ranks")
        reading.notes.append(
            f"Nothing tells the ranks of the {len(processes):,} processes. If they are one job's, "
            "--as-ranks numbers them in order."
        )
