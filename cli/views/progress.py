"""A line that shows, on a terminal, that long work is moving."""

import os
import time
from contextlib import suppress

_DELAY_SECONDS = 0.7
_STDERR = 2


class Progress:
    """Appears only once the work has proved slow, and is wiped when the block ends."""

    def __init__(self, label: str, total: int = 0) -> None:
        self._label, self._total = label, total
        self._start = time.monotonic()
        self._enabled = os.isatty(_STDERR) and os.environ.get("TERM") != "dumb"
        self._shown = False

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        self.wipe()

    def update(self, done: int = 0) -> None:
        """Show the share that is done or, with no total, the time that has passed."""
        seconds = time.monotonic() - self._start
        if self._enabled and seconds > _DELAY_SECONDS:
            state = f"{done / self._total:.0%}" if self._total else f"{seconds:.0f} s"
            self._draw(f"{self._label}: {state}")

    def share(self, done: float) -> None:
        """Show that `done`, from 0 to 1, of the work is done."""
        self._total = 100
        self.update(int(100 * done))

    def wipe(self) -> None:
        """Make room for other output."""
        if self._shown:
            self._draw("")

    def _draw(self, line: str) -> None:
        self._shown = bool(line)
        with suppress(OSError):  # The terminal may have hung up.
            os.write(_STDERR, f"\r{line}\x1b[K".encode())
