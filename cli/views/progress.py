"""A line that shows, on a terminal, that long work is moving."""

import os
import signal
import stat
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from rocproxy import phases

if TYPE_CHECKING:
    from rocproxy.runner.recording import Recording

_DELAY_SECONDS = 0.7
_TICK_SECONDS = 0.2
_STDOUT, _STDERR = 1, 2


class Progress:
    """Appears only once the work has proved slow, and is wiped when the block ends."""

    def __init__(self, label: str, total: int = 0) -> None:
        self._label, self._total = label, total
        self._start = time.monotonic()
        self._enabled = _has_terminal()
        self._shown = False

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        self.wipe()

    def update(self, done: int = 0) -> None:
        """Show the share that is done or, with no total, the time that has passed."""
        if seconds := self._seconds_to_show():
            state = f"{done / self._total:.0%}" if self._total else f"{seconds:.0f} s"
            self._draw(f"{self._label}: {state}")

    def show_phase(self, phase: phases.Phase) -> None:
        """Show a phase, the share of it that is done if that is known, and the time in all."""
        if seconds := self._seconds_to_show():
            share = f"{phase.done[0]:.0%} of the {phase.done[1]}, " if phase.done else ""
            self._draw(f"{phase.name}: {share}{seconds:.0f} s")

    def share(self, done: float) -> None:
        """Show that `done`, from 0 to 1, of the work is done."""
        self._total = 100
        self.update(int(100 * done))

    def wipe(self) -> None:
        """Make room for other output."""
        if self._shown:
            self._draw("")

    def _seconds_to_show(self) -> float | None:
        seconds = time.monotonic() - self._start
        return seconds if self._enabled and seconds > _DELAY_SECONDS else None

    def _draw(self, line: str) -> None:
        self._shown = bool(line)
        with suppress(OSError):  # The terminal may have hung up.
            # A line that wraps could not be wiped. A terminal of unknown width has 0 columns.
            if columns := os.get_terminal_size(_STDERR).columns:
                line = line[: columns - 1]
            os.write(_STDERR, f"\r{line}\x1b[K".encode())


def finish_with_progress(recording: "Recording") -> Path:
    """Store the last packets of a program that has ended, and return the trace's folder."""
    with Progress("rocproxy: storing the last packets") as progress:
        return recording.finish(progress.update)


@contextmanager
def showing_phases(first: str) -> Iterator[None]:
    """Show the phases that the library goes through in the block, which must print nothing.

    A timer draws the line, so it moves even where no share is known. A thread cannot do that,
    because a process that has threads does not share its work among the cores.
    """
    if phases.is_watched() or not _has_terminal():
        phases.begin(first)
        yield
        return
    phase = phases.Phase(first)
    with Progress(first) as progress, phases.watching(phase):
        handler = signal.signal(signal.SIGALRM, lambda *_: progress.show_phase(phase))
        signal.siginterrupt(signal.SIGALRM, False)  # A read from a network disk must not fail.
        timer = signal.setitimer(signal.ITIMER_REAL, _TICK_SECONDS, _TICK_SECONDS)
        try:
            yield
        finally:
            signal.signal(signal.SIGALRM, signal.SIG_IGN)  # This discards a tick that is pending.
            signal.setitimer(signal.ITIMER_REAL, *timer)
            signal.signal(signal.SIGALRM, handler)


def showing_writing(phase: str) -> AbstractContextManager[None]:
    """Show a phase while the block prints, if it prints to a file.

    A pipe may lead to the terminal, and the timer's signal could cut a write to it short.
    """
    with suppress(OSError):  # It is closed.
        if stat.S_ISREG(os.fstat(_STDOUT).st_mode):
            return showing_phases(phase)
    return nullcontext()


def _has_terminal() -> bool:
    return os.isatty(_STDERR) and os.environ.get("TERM") != "dumb"
