"""Signals: 64-bit values that packets and copies decrement when they finish."""

import operator
import time
from collections.abc import Iterator
from ctypes import c_uint64

from rocproxy.hsa import abi
from rocproxy.hsa.abi import Condition
from rocproxy.hsa.library import HsaTimeoutError, output
from rocproxy.hsa.resource import Resource, Session

# Python cannot deliver Ctrl-C during a call into the runtime, so no call waits for longer.
SLICE_SECONDS = 0.05

_HOLDS = {
    Condition.EQ: operator.eq,
    Condition.NE: operator.ne,
    Condition.LT: operator.lt,
    Condition.GTE: operator.ge,
}


class Signal(Resource):
    """A signal, from `Runtime.create_signal`."""

    def __init__(self, session: Session, value: int) -> None:
        api = session.api
        handle = output(abi.Handle, api.hsa_signal_create, value, 0, None)
        super().__init__(session, handle, api.hsa_signal_destroy)

    @property
    def value(self) -> int:
        """The current value. Reading it acquires, and assigning it releases."""
        return int(self._api.hsa_signal_load_scacquire(self.handle))

    @value.setter
    def value(self, value: int) -> None:
        self._api.hsa_signal_store_screlease(self.handle, value)

    def add(self, amount: int) -> None:
        """Add to the value atomically."""
        self._api.hsa_signal_add_screlease(self.handle, amount)

    def wait(
        self, condition: Condition = Condition.LT, value: int = 1, *, timeout: float | None = None
    ) -> int:
        """Sleep until the signal meets the condition, and return the value that did.

        The default waits for completion. Raises HsaTimeoutError after `timeout` seconds.
        """
        holds, handle = _HOLDS[condition], self.handle
        frequency = abi.SystemInfo.TIMESTAMP_FREQUENCY
        ticks_per_second = output(c_uint64, self._api.hsa_system_get_info, frequency)
        for seconds in slices(timeout):
            ticks = int(seconds * ticks_per_second)
            seen: int = self._api.hsa_signal_wait_scacquire(
                handle, condition, value, ticks, abi.Constant.WAIT_STATE_BLOCKED
            )
            if holds(seen, value):
                return seen
        raise HsaTimeoutError(
            f"Signal {handle:#x} is still {seen} after {timeout} s of waiting for "
            f"{Condition(condition).name} {value}."
        )


def slices(timeout: float | None) -> Iterator[float]:
    """Yield how long to wait next, at least once, until `timeout` seconds have passed."""
    deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
    while (left := deadline - time.monotonic()) > 0:
        yield min(left, SLICE_SECONDS)
    yield 0.0
