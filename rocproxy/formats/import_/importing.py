"""Makes a trace from another tool's output."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from rocproxy.errors import SourceError, TraceError
from rocproxy.formats.hip_log import reader as hip_log
from rocproxy.formats.import_ import writer as import_writer
from rocproxy.formats.import_.reading import Process, Reading
from rocproxy.formats.import_.recognising import KERNEL_TRACE, RECORD, TEXT, recognise
from rocproxy.formats.rocprofv3 import reader as rocprofv3_reader
from rocproxy.formats.rocprofv3 import round_trip
from rocproxy.text import first_few, plural
from rocproxy.trace import Trace, load
from rocproxy.trace.files import store
from rocproxy.trace.imported import HIP_LOG, ROCPROFV3

_RANK_IN_PATH = re.compile(r"(?<![a-z])rank[-_.]?([0-9]{1,6})(?![0-9])", re.IGNORECASE)
_MOST_NAMED = 3


def import_trace(
    source: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    force: bool = False,
    as_ranks: bool = False,
    on_progress: Callable[[float], None] = lambda _: None,
) -> Trace:
    """Turn rocprofv3's CSV files, or HIP's AMD_LOG_LEVEL log, into a trace in the folder `output`.

    `Trace.lacks` names what the source cannot tell, and `Trace.problems` what could not be read.

    Args:
        source: A kernel trace or a log, or a folder that holds those of one run.
        force: Replace a trace that is in `output`.
        as_ranks: Number the processes as ranks, in the order of their files' names or their pids.
        on_progress: Is told the share of the source that has been read, from 0 to 1.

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
    import_writer.write(output, manifest, name, processes, reading)
    return load(output)


def _read(source: Path, reading: Reading) -> tuple[str, list[Process]]:
    if store.is_trace(source):
        raise SourceError(f"{source} is a trace already. Name it to `rocproxy summary`.")
    if source.exists() and not (source.is_dir() or source.is_file()):
        raise SourceError(f"{source} is a pipe or a device. Save what it gives in a file first.")
    kinds = {path: recognise(path) for path in (_files(source) if source.is_dir() else [source])}
    if found := [path for path, kind in kinds.items() if kind == KERNEL_TRACE]:
        name, processes = ROCPROFV3, rocprofv3_reader.read(found, reading)
        round_trip.restore(processes, reading)
    else:
        texts = [path for path, kind in kinds.items() if kind == TEXT]
        name, processes = HIP_LOG, hip_log.read(texts, reading)
    if not processes:
        raise SourceError(_refusal(source, kinds))
    used = set(reading.files)
    if unused := [path.name for path in kinds if path not in used]:
        listed = first_few(unused, len(unused), _MOST_NAMED)
        reading.notes.append(f"Not used: {plural(len(unused), 'file')} in {source} ({listed}).")
    return name, processes


def _files(folder: Path) -> list[Path]:
    """Return the files below a folder, with 2 before 10."""

    def walk(parent: Path) -> Iterator[Path]:
        for path in parent.glob("[!.]*"):
            if path.is_file():
                yield path
            elif path.is_dir() and not path.is_symlink() and not store.is_trace(path):
                yield from walk(path)

    return sorted(
        walk(folder), key=lambda path: re.sub("[0-9]+", lambda n: n[0].zfill(20), str(path))
    )


def _refusal(source: Path, kinds: dict[Path, str]) -> str:
    if known := [f"{path} {kind}" for path, kind in kinds.items() if kind != TEXT]:
        # In a folder, a database is the best way out.
        return min(known, key=lambda sentence: "is a rocpd database" not in sentence)
    verb = "holds" if source.is_dir() else "is"
    return f"{source} {verb} neither a kernel trace of rocprofv3 nor an AMD_LOG_LEVEL log. {RECORD}"


def _rank(source: Path, processes: list[Process], as_ranks: bool, reading: Reading) -> None:
    """Settle the ranks: those that the source tells count only if every process has one."""
    folder = source if source.is_dir() else source.parent
    for number, process in enumerate(processes):
        named = _RANK_IN_PATH.findall(str(process.file.relative_to(folder)))
        if as_ranks:
            process.rank = number
        elif named:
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
