"""The folder that a run's trace goes to."""

import os
import re
import shutil
import time
from contextlib import suppress
from itertools import count, takewhile
from pathlib import Path

from rocproxy.errors import TraceError
from rocproxy.trace.store import Manifest, create_trace, is_trace

DEFAULT_FOLDER = Path("traces")


class Output:
    """A trace folder that is reserved before the program starts, and given up if it cannot."""

    def __init__(self, requested: Path | None, command: list[str], force: bool) -> None:
        self._manifest = Manifest(command)
        self.path = (requested or DEFAULT_FOLDER / _default_name(command[0])).absolute()
        self._made = list(takewhile(lambda folder: not os.path.lexists(folder), self.path.parents))
        if requested is None:
            self.path = _claim_numbered(self.path)
        if requested is None or not os.path.lexists(self.path):
            self._made.insert(0, self.path)
        # The old trace stays until the program has started, so that a typing error loses nothing.
        self._replaces = force and is_trace(self.path) and os.access(self.path, os.W_OK)
        if not self._replaces:
            create_trace(self.path, self._manifest, force)

    def commit(self) -> None:
        """Make the folder this run's own, now that the program has started."""
        if self._replaces:
            create_trace(self.path, self._manifest, force=True)

    def abandon(self) -> None:
        """Leave the file system as it was before the reservation."""
        if self._replaces:
            return
        for entry in self.path.iterdir():
            if entry.is_dir():
                shutil.rmtree(entry)
            else:
                entry.unlink()
        with suppress(OSError):  # Another run has put its trace there meanwhile.
            for folder in self._made:
                folder.rmdir()


def _default_name(program: str) -> str:
    # Only what can be pasted into a shell unquoted, and neither hides nor looks like an option.
    name = re.sub(r"[^A-Za-z0-9_.+-]+", "_", Path(program).name).lstrip(".-")[:64]
    return f"{name or 'program'}-{time.strftime('%Y%m%d-%H%M%S')}"


def _claim_numbered(path: Path) -> Path:
    """Make the folder `path`, or `path-2`, `path-3`, ... if other runs got there first."""
    try:
        path.parent.mkdir(exist_ok=True)
        numbers, claimed = count(2), path
        while True:
            with suppress(FileExistsError):
                claimed.mkdir()
                return claimed
            claimed = path.with_name(f"{path.name}-{next(numbers)}")
    except OSError as error:
        raise TraceError(
            f"Cannot create a trace under {path.parent}: {error.strerror}. Choose a folder that "
            "you can write to with -o."
        ) from error
