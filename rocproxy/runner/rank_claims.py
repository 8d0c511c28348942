"""How launchers on many hosts agree on who records into one folder.

    TRACE/.rocproxy/GENERATION/JOB.RUN/RANK         a claim: which process records that rank
                                       RANK.ended   it has stored its last packet

The highest generation owns the folder. It appears whole, with its first claim, by a rename that
fails if another got there first. Further ranks add their claims by exclusive creation, and a rank
is claimed only once, which tells a second run of a job from the first. A generation goes away by
rmdir, which fails while it has a claim. The server of NFS or Lustre makes each of these atomic,
and there is no lock that a killed launcher could leave behind.
"""

import errno
import json
import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from rocproxy.errors import TraceError
from rocproxy.trace.files import store
from rocproxy.trace.ranks import Job, birth

_HEARTBEAT_SECONDS = 5
_SILENCE_SECONDS = 60  # After this, a launcher on another host counts as dead.
_ENDED = ".ended"


class OccupiedError(TraceError):
    """The folder belongs to another run."""


class RankClaim:
    """One launcher's place in a run."""

    def __init__(self, file: Path) -> None:
        self._file, self._folder = file, file.parent
        self.run = self._folder.name
        self._beat = time.monotonic()

    def beat(self) -> None:
        """Show other hosts that this launcher is alive. Cheap enough to call in a loop."""
        if time.monotonic() - self._beat > _HEARTBEAT_SECONDS:
            self._beat = time.monotonic()
            with suppress(OSError):
                os.utime(self._file)

    def is_first_to(self, task: str) -> bool:
        """Return True in exactly one of the run's launchers that ask."""
        try:
            (self._folder / task).touch(exist_ok=False)
        except FileExistsError:
            return False
        return True

    def forget_earlier_runs(self) -> None:
        """Remove the generations that this one replaces."""
        own = self._folder.parent
        for number in _generations(own.parent):
            if number < int(own.name):
                shutil.rmtree(own.with_name(str(number)), ignore_errors=True)

    def end(self) -> set[int] | None:
        """Mark this launcher as done. Return the ranks that joined, or None if one still runs."""
        marker = self._file.with_suffix(_ENDED)
        marker.touch()
        ranks = {int(name) for name in _names(self._folder) if name.isdecimal()}
        return None if _recording_host(self._folder, marker.stat().st_mtime) else ranks

    def give_up(self) -> None:
        """Free the claim, and the generation if that was its only one."""
        with suppress(OSError):
            self._file.unlink()
            for folder in self._file.parents[:3]:
                folder.rmdir()


def claim_rank(trace: Path, job: Job | None, force: bool) -> RankClaim:
    """Join the job's run in `trace`, or begin a run there. No table of an old trace is touched."""
    job = job or Job(name=os.urandom(8).hex(), rank=0, size=1, repeats=False)
    root = trace / store.RANK_CLAIMS
    draft = root / f"draft-{os.urandom(8).hex()}"
    own = draft / f"{job.name}.{os.urandom(8).hex()}" / str(job.rank)
    try:
        store.make_folders(own.parent)
        _write_claim(own, job)
        while True:
            runs = _newest_run(root)
            try:
                if claim := _join_or_begin(trace, runs, own, job, force):
                    return claim
            except (OccupiedError, FileNotFoundError):
                # What we saw counts only if no sibling began or gave up a run meanwhile.
                if _newest_run(root) == runs:
                    raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        with suppress(OSError):
            root.rmdir()


def _join_or_begin(
    trace: Path, run: Path | None, own: Path, job: Job, force: bool
) -> RankClaim | None:
    """Return None if another launcher began the next generation first."""
    now = own.stat().st_mtime  # By the file server's clock, as the other claims' times are.
    if run and _is_own_run(run, job, now):
        with suppress(FileExistsError):
            _write_claim(run / str(job.rank), job)
            return RankClaim(run / str(job.rank))
    if run and (host := _recording_host(run, now)):
        raise OccupiedError(
            f"Another run is still recording {trace} on {host}, so even --force leaves it alone. "
            f"Choose another folder with -o. If that run was killed, wait {_SILENCE_SECONDS} s."
        )
    if store.has_manifest(trace) and not force:
        raise OccupiedError(store.already_a_trace(trace))
    generation = trace / store.RANK_CLAIMS / str(int(run.parent.name) + 1 if run else 1)
    try:
        own.parents[1].rename(generation)
    except OSError as error:
        if error.errno in (errno.ENOTEMPTY, errno.EEXIST):
            return None
        # NFS repeats a request whose reply was lost, and then reports that the draft is gone.
        if not (generation / own.parent.name).exists():
            raise
    return RankClaim(generation / own.parent.name / own.name)


def _names(folder: Path) -> list[str]:
    """List a folder, without the hidden files that macOS adds."""
    return [entry.name for entry in folder.iterdir() if not entry.name.startswith(".")]


def _generations(root: Path) -> list[int]:
    return sorted((int(name) for name in _names(root) if name.isdecimal()), reverse=True)


def _newest_run(root: Path) -> Path | None:
    for number in _generations(root):
        try:
            names = _names(root / str(number))
        except FileNotFoundError:
            return _newest_run(root)  # It was replaced or given up since the listing.
        if names:
            return root / str(number) / names[0]
    return None


def _is_own_run(run: Path, job: Job, now: float) -> bool:
    """Tell the job's present run from an earlier one that some ranks never joined."""
    if run.stem != job.name:
        return False
    if any(_read(run / str(rank)).get("agent", job.agent) != job.agent for rank in job.neighbours):
        return False
    is_old = job.repeats and now - run.stat().st_mtime > _SILENCE_SECONDS
    return not is_old or _recording_host(run, now) is not None


def _write_claim(file: Path, job: Job) -> None:
    pid = os.getpid()
    holder = {"host": os.uname().nodename, "pids": _pid_space(), "pid": pid, "born": birth(pid)}
    with file.open("x") as opened:
        json.dump({**holder, "agent": job.agent}, opened)


def _read(file: Path) -> dict[str, str]:
    try:
        return {**json.loads(file.read_bytes())}
    except (FileNotFoundError, ValueError, TypeError):
        return {}  # Free, or being written.


def _recording_host(run: Path, now: float) -> str | None:
    """Return the host of a launcher that still records, if there is one."""
    names = set(_names(run))
    for name in names:
        if name.isdecimal() and name + _ENDED not in names:
            holder = _read(run / name)
            with suppress(FileNotFoundError):  # It gave up its claim.
                if _is_alive(holder, now - (run / name).stat().st_mtime):
                    return holder.get("host", "another host")
    return None


def _is_alive(holder: dict[str, str], silence: float) -> bool:
    if holder.get("born") and holder.get("pids") == _pid_space():
        return birth(int(holder["pid"])) == holder["born"]
    return silence < _SILENCE_SECONDS


def _pid_space() -> str:
    """Name the processes whose pids, and whose entries in /proc, mean the same as ours."""
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    namespace = Path("/proc/self/ns/pid").readlink()
    return f"{boot} {namespace} {Path('/proc').stat().st_dev} {os.getuid()}"
