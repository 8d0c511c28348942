"""Launches whose program is about to start in a folder that is not yet their trace.

    TRACE/.pending/RUN/LAUNCH.json

While such a file names another run than the manifest does, the folder does not open. So an old
trace is never taken for the run that was to replace it, wherever that run's launcher is killed.

This module runs before the traced program starts, so it uses the standard library only.
"""

import os
import shutil
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from rocproxy.trace.files import store
from rocproxy.trace.ranks import birth
from rocproxy.trace.records import from_json


class _Pending(NamedTuple):
    manifest: store.Manifest
    launch: store.Launch
    pid: int  # the launcher's
    born: str | None


def add(trace: Path, manifest: store.Manifest, launch: store.Launch) -> Path:
    """Record a launch as pending, and return the file to `remove` once it no longer is."""
    file = trace / store.PENDING / manifest.run / f"{launch.id}.json"
    # Another rank's `remove` takes the folders away for as long as they are empty.
    holder = file.with_name(f".{launch.id}")
    store.make_folders(holder)
    try:
        launcher = {"pid": os.getpid(), "born": birth(os.getpid())}
        store.write_json(file, {"manifest": asdict(manifest), "launch": asdict(launch), **launcher})
    finally:
        holder.rmdir()
    return file


def remove(file: Path) -> None:
    """Undo `add`."""
    with suppress(OSError):
        file.unlink()
        for folder in file.parents[:2]:
            folder.rmdir()


def forget_other_runs(trace: Path, run: str) -> None:
    """Remove what the killed launchers of earlier runs left pending."""
    for folder in (trace / store.PENDING).glob("*"):
        if folder.name != run:
            shutil.rmtree(folder, ignore_errors=True)


def replace_trace(trace: Path, manifest: store.Manifest) -> None:
    """Delete what the folder holds of earlier runs, and make it the trace of a new one."""
    store.remove_tables(trace)
    forget_other_runs(trace, manifest.run)
    store.write_manifest(trace, manifest)


def adopt_orphans(trace: Path) -> None:
    """Finish what this host's launchers left pending when they were killed."""
    found = {file: _read(file) for file in store.pending_files(trace)}
    if not found:
        return
    run = max(found.values(), key=lambda one: one.manifest.created_ns).manifest.run
    for file, one in found.items():
        is_ours = one.manifest.run == run and one.launch.host == os.uname().nodename
        if is_ours and birth(one.pid) != one.born:
            with store.creating(trace):
                if store.run_of(trace) != run:
                    replace_trace(trace, one.manifest)
            store.write_launch(trace, one.launch)
            remove(file)


def _read(file: Path) -> _Pending:
    with store.reading(file):
        content = store.read_json(file)
        pending = _Pending(
            from_json(store.Manifest, content.get("manifest")),
            from_json(store.Launch, content.get("launch")),
            from_json(int, content.get("pid")),
            content.get("born"),
        )
        # The id names a folder that recovery writes to and removes.
        if pending.launch.id != file.stem:
            raise ValueError("its id is not the name of the file")
        return pending
