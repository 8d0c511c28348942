"""Lets long work say what it is doing. Unless a caller watches, nothing comes of that."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass
class Phase:
    """What is being done now."""

    name: str
    done: tuple[float, str] | None = None
    """The share of a pass that is done, from 0 to 1, and the plural of what it passes over."""


_watched: ContextVar[Phase | None] = ContextVar("watched", default=None)


@contextmanager
def watching(phase: Phase) -> Iterator[None]:
    """Keep `phase` up to date with the work that this thread does in the block."""
    token = _watched.set(phase)
    try:
        yield
    finally:
        _watched.reset(token)


def is_watched() -> bool:
    """Say whether this thread is inside `watching`."""
    return _watched.get() is not None


def begin(name: str) -> None:
    """Say that a phase begins. It lasts until the next one does."""
    if phase := _watched.get():
        phase.name, phase.done = name, None


def advance(done: float, total: float, things: str) -> None:
    """Say how far a pass over some `things` has come. A phase may have several passes."""
    if phase := _watched.get():
        # The share of a single thing would stay at zero until the end.
        phase.done = (done / total, things) if total > max(done, 1) else None
