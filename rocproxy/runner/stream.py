"""A traced program that runs in the background while its packets are read."""

import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import Self

import pandas as pd

from rocproxy.runner.recording import Recording
from rocproxy.runner.waiting import end, wait_for_trace
from rocproxy.trace import Trace, load
from rocproxy.trace.follower import Follower


class PacketStream:
    """Yields DataFrames of a running program's packets, with the columns of `Trace.packets`.

    The program never waits for the reader. Leaving the loop early leaves it running and recorded;
    leaving a `with` block stops it.
    """

    def __init__(self, start: Callable[..., Recording], timeout: float | None) -> None:
        self._follower = Follower()
        self._recording = start(on_stored=self._follower.note_stored)
        self._batches = self._follower.batches()
        self._failure: Exception | None = None
        # Not a daemon: the trace gets finished even if the caller's script ends first.
        self._waiter = threading.Thread(target=self._wait, args=[timeout], name="rocproxy-wait")
        self._waiter.start()

    def __iter__(self) -> Iterator[pd.DataFrame]:
        return self

    def __next__(self) -> pd.DataFrame:
        batch = next(self._batches, None)
        if batch is None:
            self._finished()
            raise StopIteration
        return batch

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: object, traceback: TracebackType | None
    ) -> None:
        self.stop()

    def wait(self) -> Trace:
        """Wait for the program to end, and return its whole trace. Raises as `run` does."""
        return load(self._finished())

    def pause(self) -> None:
        """Stop recording the program's processes, which run on. For a job, see `pause_trace`."""
        self._set_paused(True)

    def resume(self) -> None:
        """Record them again."""
        self._set_paused(False)

    def stop(self) -> None:
        """End the program if it still runs, as a timeout would, and finish its trace."""
        end(self._recording.program)
        self._waiter.join()

    def feed(self, on_submit: Callable[[pd.DataFrame], object]) -> Trace:
        """Pass every batch to `on_submit`, and return the trace.

        If that raises, it gets no more. The program runs to its end, and then the error is raised.
        """
        with self:
            for batch in self:
                try:
                    on_submit(batch)
                except Exception as error:
                    self._waiter.join()
                    error.add_note(f"The program ran on. Its trace is in {self._recording.path}.")
                    raise
        return self.wait()

    def _set_paused(self, paused: bool) -> None:
        with suppress(FileNotFoundError):  # The program has ended, and its spool folder is gone.
            self._recording.switch.set(paused)

    def _wait(self, timeout: float | None) -> None:
        try:
            wait_for_trace(self._recording, timeout)
        except Exception as error:
            self._failure = error
        finally:
            self._follower.end()

    def _finished(self) -> Path:
        self._waiter.join()
        if self._failure:
            raise self._failure
        return self._recording.path
