"""Watches a launch for queues that have work and have stopped moving."""

import logging
import math
import threading
from contextlib import suppress
from pathlib import Path

from rocproxy.errors import TraceError
from rocproxy.runner.family import end_family
from rocproxy.runner.hangs import Hang, HangPolicy
from rocproxy.runner.program import Process
from rocproxy.trace import store
from rocproxy.trace.looks import Look, running_looks

_PAUSE_SECONDS = 0.25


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
