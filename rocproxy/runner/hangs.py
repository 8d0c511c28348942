"""Watches a launch for queues that have work and have stopped moving.

This module loads before the traced program starts, so what needs pandas is imported at a hang.
"""

import logging
import math
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from rocproxy.analysis.status.model import Status
from rocproxy.errors import RocproxyError, TraceError
from rocproxy.runner.family import end_family
from rocproxy.runner.program import Process
from rocproxy.trace import store
from rocproxy.trace.looks import Look, running_looks

_PAUSE_SECONDS = 0.25


@dataclass(frozen=True)
class Hang:
    """A launch whose queues have not moved for `seconds`."""

    seconds: float
    status: Status
    kills: bool

    @property
    def headline(self) -> str:
        """What happened, and what follows."""
        outcome = "Ending the program." if self.kills else "The program is left running."
        return f"GPU work is waiting, and nothing has moved for {self.seconds:.1f} s. {outcome}"


def log_hang(hang: Hang) -> None:
    """Report a hang as a warning of the logger `rocproxy`, which by default goes to stderr."""
    from rocproxy.analysis.status.text import Report

    lines = [hang.headline, *(line.text for line in Report().lines(hang.status))]
    logging.getLogger("rocproxy").warning("%s", "\n".join(lines))


@dataclass(frozen=True)
class HangPolicy:
    """When a launch counts as hung, and what is done then."""

    after: float | None = None
    kill: bool = False
    report: Callable[[Hang], None] = log_hang

    def __post_init__(self) -> None:
        if self.after is None and self.kill:
            raise RocproxyError(
                "Killing on a hang needs to know how long to wait. Add --hang-after SECONDS "
                "(hang_after= in Python)."
            )
        if self.after is not None and not 0 < self.after < math.inf:
            raise RocproxyError(f"A hang cannot take {self.after:g} seconds. Give a time above 0.")


class Stillness:
    """Times how long a launch has had work without any movement.

    It goes by the clock of the looks, so a slow collector or a stopped program is no hang.
    """

    def __init__(self) -> None:
        self._positions: object = None
        self._since: dict[int, int] = {}
        self.is_judged = False  # until the next movement

    def seconds(self, looks: dict[int, Look]) -> float:
        """Take the latest look of each running process."""
        positions = {process: _position(look) for process, look in looks.items()}
        if positions != self._positions:
            self._positions, self.is_judged = positions, False
            self._since = {process: look.time for process, look in looks.items()}
        waiting = [process for process, look in looks.items() if look.may_have_work]
        return max((looks[one].time - self._since[one] for one in waiting), default=0) / 1e9


def _position(look: Look) -> object:
    """Return what changes when the GPU gets anywhere. More packets behind a stuck one do not."""
    consumed = {queue.queue: queue.consumed for queue in look.queues if queue.consumed}
    # A signal that is up has not always been: a series of copies can reuse one between two looks.
    values = {
        signal.handle: (signal.value, signal.spent)
        for signal in look.signals
        if signal.on_gpu and signal.is_up
    }
    return consumed, values, look.shmem and look.shmem.position, look.may_have_work


class HangWatch:
    """Applies a policy to a program, on a thread of its own, until `stop`."""

    def __init__(
        self, policy: HangPolicy, trace: Path, launch: store.Launch, program: Process
    ) -> None:
        self._policy, self._trace, self._launch, self._program = policy, trace, launch, program
        self.fatal: Hang | None = None  # the hang for which the program was ended
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="rocproxy-hangs", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Stop watching, once any killing is over."""
        self._stopped.set()
        self._thread.join()

    def _watch(self) -> None:
        stillness = Stillness()
        while not self.fatal and not self._stopped.wait(_PAUSE_SECONDS):
            # A trace that cannot be read is the collector's to report, and is no hang.
            with suppress(TraceError):
                seconds = stillness.seconds(running_looks(self._trace, self._launch.id))
                if seconds >= (self._policy.after or math.inf) and not stillness.is_judged:
                    self._judge(seconds)
                    stillness.is_judged = True

    def _judge(self, seconds: float) -> None:
        from rocproxy.analysis.status import status

        found = status(self._trace, self._launch.id)
        if not any(one.has_work and one.ending == "running" for one in found.processes):
            return
        hang = Hang(seconds, found, self._policy.kill)
        self.fatal = hang if hang.kills else None
        try:
            self._policy.report(hang)
        except Exception:
            logging.getLogger("rocproxy").exception("The report of a hang failed.")
        finally:
            if hang.kills:
                end_family(self._program, self._launch.spool)
