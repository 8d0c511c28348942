"""Reads a trace's packets as they are stored.

The collector only says how far it has written, and the reader fetches the rows from the trace. So a
slow reader costs neither the collector's time nor memory, and misses nothing.
"""

import threading
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from rocproxy.trace import reader
from rocproxy.trace.files import parts, store
from rocproxy.trace.files.parts import Position


class Follower:
    """Lets the collector's thread tell one reader how far the packets are stored."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._news: dict[int, Position] = {}
        self._ended = False
        self._trace = Path()

    def note_stored(self, trace: Path, process: int, position: Position) -> None:
        """Say that a process's packets are stored up to `position`. Never waits for the reader."""
        with self._changed:
            self._trace, self._news[process] = trace, position
            self._changed.notify()

    def end(self) -> None:
        """Say that nothing more will be stored."""
        with self._changed:
            self._ended = True
            self._changed.notify()

    def batches(self) -> Iterator[pd.DataFrame]:
        """Yield each packet once, at most a part at a time, and each queue in index order."""
        reached: dict[int, Position] = {}
        while news := self._wait():
            for process, position in news.items():
                yield from self._between(process, reached.get(process, Position()), position)
                reached[process] = position

    def _wait(self) -> dict[int, Position]:
        with self._changed:
            self._changed.wait_for(lambda: self._news or self._ended)
            news, self._news = self._news, {}
        return news

    def _between(self, process: int, old: Position, new: Position) -> Iterator[pd.DataFrame]:
        for part in range(old.full_parts, new.full_parts + 1):
            path = store.part_path(self._trace, "packets", process, part)
            first = old.tail_rows if part == old.full_parts else 0
            end = new.tail_rows if part == new.full_parts else parts.count_rows(path) or 0
            if first < end:
                yield reader.read_rows(path, "packets", first, end)
