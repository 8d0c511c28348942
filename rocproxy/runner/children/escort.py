"""Looks after a program's descendants: opens files for them, and notes those that get away.

That is a thread's job while the program runs. A descendant that lives on as another user, or among
other folders, could neither spool nor leave a note by itself. For it the job passes to a process,
`python -m rocproxy.runner.children.escort`, which ends when the last such descendant does.
"""

import json
import os
import select
import subprocess
import sys
import threading
import time
from contextlib import suppress

from rocproxy.runner.children.descendants import Descendants
from rocproxy.runner.children.file_server import Access, FileServer

# Between two checks of /proc: while processes start, and otherwise.
_SHORT_PAUSE_SECONDS, _LONG_PAUSE_SECONDS = 0.005, 0.2
_CALM_AFTER_SECONDS = 1.0
_SEARCH_SECONDS = 2.0
# However many processes there are, checking takes no more than this share of a core.
_BUSY_SHARE, _CALM_SHARE = 0.1, 0.005


class Escort:
    """Make it before the program starts, so that the socket is there when the program asks."""

    def __init__(self, access: Access) -> None:
        self._server = FileServer(access)
        self._family = Descendants([], access.spools)
        self._thread: threading.Thread | None = None
        self._stop = os.eventfd(0)

    def start(self, pid: int) -> None:
        """Begin to follow the program."""
        self._family = Descendants([pid], self._server.access.spools)
        self._thread = threading.Thread(target=self._follow, name="rocproxy-escort", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Check one last time, and stop."""
        if self._server.fileno() < 0:
            return
        if self._thread:
            os.eventfd_write(self._stop, 1)
            self._thread.join()
            with suppress(OSError):
                self._family.search()
                self._server.leave_notes(self._family.check())
                if self._family.needs_server():
                    self._hand_over()
        os.close(self._stop)
        self._server.close()

    def _follow(self) -> None:
        last_change = last_search = time.monotonic()
        while True:
            # An error, such as too many open files, costs one check.
            with suppress(OSError):
                if time.monotonic() - last_search > _SEARCH_SECONDS:
                    last_search = time.monotonic()
                    self._family.search()
            before = time.thread_time()
            with suppress(OSError):
                self._server.leave_notes(self._family.check())
            cost = time.thread_time() - before
            if not self._family.is_calm:
                last_change = time.monotonic()
            if time.monotonic() - last_change < _CALM_AFTER_SECONDS:
                pause = max(_SHORT_PAUSE_SECONDS, cost / _BUSY_SHARE)
            else:
                pause = max(_LONG_PAUSE_SECONDS, cost / _CALM_SHARE)
            if not _serve(self._server, pause, self._stop):
                return

    def _hand_over(self) -> None:
        job = [self._server.access, self._server.fileno(), [*self._family.pids]]
        subprocess.run(
            [sys.executable, "-m", __name__],
            input=json.dumps(job).encode(),  # not as an argument, which other users can read
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[self._server.fileno()],
            cwd="/",
            start_new_session=True,
            check=False,
        )


def _serve(server: FileServer, seconds: float, stop: int | None = None) -> bool:
    """Answer requests for this long. Return False as soon as `stop` is readable."""
    waiting = select.poll()
    waiting.register(server, select.POLLIN)
    if stop is not None:
        waiting.register(stop, select.POLLIN)
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0:
        for descriptor, _ in waiting.poll(left * 1000):
            if descriptor == stop:
                return False
            server.answer()
    return True


def _serve_after_launcher() -> None:
    access, descriptor, pids = json.load(sys.stdin)
    if os.fork():
        return  # The launcher waits for this process, and not for its child.
    server = FileServer(Access(*access), descriptor)
    family = Descendants(pids, server.access.spools)
    while family.needs_server():
        _serve(server, _LONG_PAUSE_SECONDS)
        family.search()


if __name__ == "__main__":
    _serve_after_launcher()
