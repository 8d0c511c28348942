"""The files of a trace, which docs/trace-format.md describes.

This module runs before the traced program starts, so it uses the standard library only.
"""

import json
import os
import re
import shlex
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from rocproxy.errors import TraceError
from rocproxy.trace.imported import Origin
from rocproxy.trace.masking import mask_arguments
from rocproxy.trace.records import from_json

FORMAT_NAME = "rocproxy-trace"
FORMAT_VERSION = 1

STATUS = "status"  # snapshots.py
RANK_CLAIMS = ".rocproxy"  # runner/rank_claims.py
PENDING = ".pending"  # pending.py

_MANIFEST = "manifest.json"
_LAUNCHES = "launches"
_PROCESS_CLAIMS = ".claims"
_CHECKPOINTS = ".checkpoints"
# Only files with these names count. macOS, Windows and sync tools leave others beside them.
_LAUNCH_NAME = r"[0-9a-f]{12}\.json"
_PART_NAME = r"([0-9]{6,}-[0-9]{6,}|empty)\.parquet"
_DESKTOP_NAME = r"\._.*|\.DS_Store|Thumbs\.db|desktop\.ini"
_QUEUE_BLOCK = 1000
_MAX_PROCESSES = 1_000_000


@dataclass(frozen=True)
class Manifest:
    """What holds for a whole trace. It is written once, with the format version."""

    command: list[str]
    created_ns: int = field(default_factory=time.time_ns)
    run: str = ""  # Tells the ranks of a job whether this is their trace or the one before.

    def __post_init__(self) -> None:
        # Here and in Launch, so that no secret is written, or read from an older trace.
        object.__setattr__(self, "command", mask_arguments(self.command))


@dataclass(frozen=True)
class LaunchCounters:
    """What the processes of a launch counted when they had no spool (see spool.h)."""

    unrecorded_processes: int = 0
    unrecorded_packets: int = 0
    spool_errno: int = 0
    never_attached: int = 0
    tools_lib_changed: int = 0


@dataclass(frozen=True, kw_only=True)
class Launch:
    """One launcher's share of a trace. The collector sets `finished` and what follows it."""

    command: list[str]
    spool: str
    id: str = field(default_factory=lambda: os.urandom(6).hex())
    host: str = field(default_factory=lambda: os.uname().nodename)
    rank: int | None = None
    world_size: int | None = None
    simulator: dict[str, Any] | None = None
    features: dict[str, Any] = field(default_factory=dict)  # those in use, such as timing
    imported: Origin | None = None
    finished: bool = False
    returncode: int | None = None  # as subprocess gives it: -N for signal N
    kills: dict[int, int] = field(default_factory=dict)  # signals that ended processes, by pid
    killed_on_hang_ns: int | None = None  # the length of the hang for which rocproxy ended it
    tally: LaunchCounters = LaunchCounters()  # Stored traces have this key.
    processes: int = 0  # its rows in that table
    damaged_spools: list[str] = field(default_factory=list)  # a sentence for each

    def __post_init__(self) -> None:
        object.__setattr__(self, "command", mask_arguments(self.command))

    @property
    def computes(self) -> bool:
        """Whether the GPU is simulated, and runs the instructions of kernels."""
        return bool(self.simulator and self.simulator.get("compute"))


def create_trace(path: Path, manifest: Manifest, force: bool = False) -> None:
    """Make a trace in a new or empty folder. `force` replaces a trace, and nothing else.

    This is for a single writer. Launchers, which may race, go through `runner.output`.
    """
    with creating(path):
        refuse_other_content(path)
        if is_trace(path):
            if not force:
                raise TraceError(already_a_trace(path))
            remove_tables(path)
            shutil.rmtree(path / RANK_CLAIMS, ignore_errors=True)
        write_manifest(path, manifest)
        shutil.rmtree(path / PENDING, ignore_errors=True)


@contextmanager
def creating(path: Path) -> Iterator[None]:
    """Explain a failure to make the trace `path`."""
    try:
        yield
    except OSError as error:
        raise TraceError(
            f"Cannot create the trace {path}: {error.strerror}. Choose a folder that you can "
            "write to with -o."
        ) from error


def make_folders(folder: Path) -> None:
    """Make a new folder and its parents, which another rank may remove while they are empty."""
    for _ in range(100):
        with suppress(FileNotFoundError, FileExistsError):
            folder.mkdir(parents=True)
            return
    folder.mkdir(parents=True)


def already_a_trace(path: Path) -> str:
    """Return the refusal to overwrite a trace."""
    return (
        f"{path} already holds a trace. Pass --force to replace it, or choose another folder "
        "with -o."
    )


def has_other_content(path: Path) -> bool:
    """Say whether `path` is anything but unused, a trace, or a folder reserved for one."""
    try:
        names = [
            entry.name for entry in path.iterdir() if not re.fullmatch(_DESKTOP_NAME, entry.name)
        ]
    except FileNotFoundError:
        return path.is_symlink()
    except NotADirectoryError:
        return os.path.lexists(path)
    return bool(names) and RANK_CLAIMS not in names and not is_trace(path)


def refuse_other_content(path: Path) -> None:
    """Raise TraceError if a trace in `path` would land among the user's own files."""
    if has_other_content(path):
        raise TraceError(
            f"{path} already exists and is not a trace, so even --force leaves it alone. "
            "Choose a new or empty folder with -o."
        )


def write_manifest(path: Path, manifest: Manifest) -> None:
    """Turn a folder into a trace. Several ranks of a run may do so at once."""
    (path / _LAUNCHES).mkdir(parents=True, exist_ok=True)
    content = {"format": FORMAT_NAME, "version": FORMAT_VERSION, **asdict(manifest)}
    write_json(path / _MANIFEST, content, writer=os.urandom(6).hex())


def remove_manifest(path: Path) -> None:
    """Undo `write_manifest`."""
    remove_tables(path)
    (path / _MANIFEST).unlink(missing_ok=True)


def remove_tables(path: Path) -> None:
    """Remove what was recorded. The manifest, and what the user keeps beside it, stay."""
    # The launches go first: without them, what a kill leaves never passes for a complete trace.
    for name in (_LAUNCHES, *_table_names(), STATUS, _PROCESS_CLAIMS, _CHECKPOINTS):
        if (path / name).exists():
            shutil.rmtree(path / name)


def _table_names() -> list[str]:
    from rocproxy.trace.tables import TABLES  # It loads pyarrow, which a program must not wait for.

    return [*TABLES]


def run_of(path: Path) -> str | None:
    """Return the run that a trace of any format version belongs to, or None if it has no manifest.

    A damaged manifest belongs to no run, so that its tables are cleared rather than joined.
    """
    try:
        return str(json.loads((path / _MANIFEST).read_bytes())["run"])
    except FileNotFoundError:
        return None
    except (ValueError, TypeError, KeyError):
        return ""


def has_manifest(path: Path) -> bool:
    """Say whether `path` has a manifest, be it damaged."""
    return os.path.lexists(path / _MANIFEST)


def is_trace(path: Path) -> bool:
    """Say whether `path` holds a trace of any format version."""
    try:
        return read_json(path / _MANIFEST).get("format") == FORMAT_NAME
    except TraceError:
        return False


def owns(trace: Path, path: Path) -> bool:
    """Say whether `path` is among a trace's own files, and not just kept beside them."""
    own = (
        *_table_names(),
        STATUS,
        RANK_CLAIMS,
        PENDING,
        _MANIFEST,
        _LAUNCHES,
        _PROCESS_CLAIMS,
        _CHECKPOINTS,
    )
    return any(path.is_relative_to(trace / name) for name in own)


def read_manifest(path: Path) -> Manifest:
    """Return a trace's manifest, or raise TraceError if this rocproxy cannot read the trace."""
    if not os.path.lexists(path):
        raise TraceError(f"{path} does not exist. Record a trace with `rocproxy trace -- app`.")
    if any(file.parent.name != run_of(path) for file in pending_files(path)):
        raise TraceError(
            f"A new run has begun in {path}, and its trace is not there yet. If its rocproxy was "
            f"killed, run `rocproxy recover {shlex.quote(str(path))}`."
        )
    if advice := _near_miss(path):
        raise TraceError(f"{path} is not a trace: {advice}")
    try:
        content = read_json(path / _MANIFEST)
    except TraceError as error:
        raise TraceError(f"{path} is not a trace, or is damaged. {error}") from error
    if content.get("format") != FORMAT_NAME or not isinstance(content.get("version"), int):
        raise TraceError(f"{path} is not a trace: its {_MANIFEST} is not rocproxy's.")
    if content["version"] > FORMAT_VERSION:
        raise TraceError(
            f"{path} is in trace format {content['version']}, and this rocproxy knows formats up "
            f"to {FORMAT_VERSION}. Install a newer rocproxy to read it."
        )
    with reading(path / _MANIFEST):
        return from_json(Manifest, content)


def pending_files(trace: Path) -> list[Path]:
    """Return the files of the launches that pending.py holds, each in the folder of its run."""
    runs = (trace / PENDING).glob("*")
    return [file for run in runs for file in _files_named(_LAUNCH_NAME, run)]


def _near_miss(path: Path) -> str | None:
    """Say what the user may have meant, if `path` is a file or a folder next to a trace."""
    if os.path.lexists(path / _MANIFEST):
        return None
    with suppress(OSError):  # Reading the manifest will give the cause.
        if holder := next(filter(is_trace, path.parents[:2]), None):
            return f"it is inside one. Name {holder}."
        if not path.is_dir():
            return "it is a file, not a folder. `rocproxy import` reads other tools' files."
        if any(map(is_trace, path.iterdir())):
            return f"it holds traces. Name one, such as the newest, {newest_trace(path)}."
    return None


def newest_trace(folder: Path) -> Path:
    """Return the trace directly under `folder` that was created last."""
    created = {path: _created(path) for path in sorted(folder.glob("*")) if is_trace(path)}
    if not created:
        raise TraceError(
            f"There is no trace in {folder}/. Name one, or record one with `rocproxy trace -- app`."
        )
    return max(created, key=created.__getitem__)


def _created(path: Path) -> int:
    created = read_json(path / _MANIFEST).get("created_ns")
    return created if isinstance(created, int) else 0


def write_launch(trace: Path, launch: Launch) -> None:
    """Write or replace a launch's file, atomically."""
    write_json(trace / _LAUNCHES / f"{launch.id}.json", asdict(launch))


def read_launches(trace: Path) -> list[Launch]:
    """Return a trace's launches, by rank."""
    launches = map(_read_launch, _files_named(_LAUNCH_NAME, trace / _LAUNCHES))
    return sorted(launches, key=lambda launch: launch.rank or 0)


def _read_launch(path: Path) -> Launch:
    with reading(path):
        launch = from_json(Launch, read_json(path))
        # The id names a folder that recovery writes to and removes.
        if launch.id != path.stem:
            raise ValueError("its id is not the name of the file")
        if not -64 <= (launch.returncode or 0) <= 255:
            raise ValueError("no program ends with its returncode")
        if not 0 <= (launch.killed_on_hang_ns or 0) < 1 << 63:
            raise ValueError("no hang lasts for its killed_on_hang_ns")
        if launch.simulator and not {"arch", "gpus"} <= launch.simulator.keys():
            raise ValueError("its simulator has no arch or no gpus")
        return launch


def claim_process(trace: Path) -> int:
    """Return a process number that no other collector, on any host, gets in this trace."""
    claims = trace / _PROCESS_CLAIMS
    claims.mkdir(exist_ok=True)
    for number in range(len(os.listdir(claims)), _MAX_PROCESSES):  # noqa: PTH208
        try:
            (claims / str(number)).touch(exist_ok=False)
        except FileExistsError:
            continue
        return number
    raise TraceError(f"{trace} is full: a trace holds {_MAX_PROCESSES:,} processes.")


def queue_number(process: int, queue: int) -> int:
    """Return the trace's number for a process's n-th queue: 3002 for queue 2 of process 3."""
    block, position = divmod(queue, _QUEUE_BLOCK)
    return (block * _MAX_PROCESSES + process) * _QUEUE_BLOCK + position


def local_queue(number: Any) -> Any:
    """Undo `queue_number`: return n, for one of the trace's numbers or an array of them."""
    return number // (_MAX_PROCESSES * _QUEUE_BLOCK) * _QUEUE_BLOCK + number % _QUEUE_BLOCK


def part_path(trace: Path, table: str, process: int, part: int = 0) -> Path:
    """Return the name of one of a process's parts of a table."""
    return trace / table / f"{process:06}-{part:06}.parquet"


def part_paths(trace: Path, table: str) -> list[Path]:
    """Return a table's parts, in the order of their names."""
    return _files_named(_PART_NAME, trace / table)


def _files_named(pattern: str, folder: Path) -> list[Path]:
    found = (path for path in folder.glob("*") if re.fullmatch(pattern, path.name))
    return sorted(found, key=lambda path: path.name)


def checkpoint_folder(trace: Path, launch: Launch) -> Path:
    """Return where a launch's collector keeps what it would need to resume."""
    return trace / _CHECKPOINTS / launch.id


@contextmanager
def replacing(path: Path, writer: str = "") -> Iterator[Path]:
    """Yield a hidden name to write to, which then replaces `path` in one step.

    The name is fixed, so a second try overwrites what a killed one left. Those who may write one
    path at the same time each pass their own `writer`.
    """
    hidden = path.with_name(f".{path.name}.{writer}tmp")
    try:
        yield hidden
        hidden.replace(path)
    except OSError as error:
        raise TraceError(f"Cannot write {path}: {error.strerror or error}.") from error


def write_json(path: Path, content: dict[str, Any], writer: str = "") -> None:
    """Write or replace a JSON file, atomically."""
    with replacing(path, writer) as hidden:
        hidden.write_text(json.dumps(content, indent=1) + "\n")


def read_json(path: Path) -> dict[str, Any]:
    with reading(path):
        return {**json.loads(path.read_bytes())}


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TraceError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, TypeError, RecursionError) as error:
        raise TraceError(f"Cannot understand {path}: {error}.") from error
