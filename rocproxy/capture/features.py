"""What is recorded beyond packets and copies, and the variables that tell the shim so.

This module runs before the traced program starts, so it uses the standard library only.
"""

import os
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from rocproxy.errors import RocproxyError

_MOST_SECONDS = 10**9


@dataclass(frozen=True, kw_only=True)
class Features:
    """The optional parts of a recording. `rocproxy.run` describes each field."""

    calls: bool = True
    timing: bool = False
    stacks: bool = False
    user_code: tuple[str, ...] = ()  # as `checked_user_code` gives them
    shmem_api: bool = False
    shmem: bool = True
    plugins: tuple[str, ...] = ()  # as `plugins.checked` gives them
    delay: float | None = None
    duration: float | None = None
    keep_last: int | None = None

    def __post_init__(self) -> None:
        if self.delay is not None and not 0 <= self.delay <= _MOST_SECONDS:
            raise RocproxyError(
                f"--delay must be 0 to {_MOST_SECONDS:,} seconds, not {self.delay}."
            )
        if self.duration is not None and not 0 < self.duration <= _MOST_SECONDS:
            raise RocproxyError(
                f"--duration must be above 0 and at most {_MOST_SECONDS:,} seconds, "
                f"not {self.duration}."
            )
        if self.user_code and not self.stacks:
            raise RocproxyError("--user-code chooses among call sites, so it needs --stacks.")
        if self.shmem_api and not self.shmem:
            raise RocproxyError("--shmem-api and --no-shmem contradict each other. Give only one.")
        if self.keep_last is not None and (type(self.keep_last) is not int or self.keep_last < 1):
            raise RocproxyError(f"--keep-last must be a whole number from 1, not {self.keep_last}.")

    def variables(self) -> dict[str, str]:
        """Return all of the shim's switches, so that none is inherited from an outer run.

        The delay counts from this call.
        """
        opens = time.clock_gettime_ns(time.CLOCK_BOOTTIME) + round((self.delay or 0) * 1e9)
        closes = opens + round(self.duration * 1e9) if self.duration else 0
        return {
            "ROCPROXY_RECORD_FROM": str(opens if self.delay else 0),
            "ROCPROXY_RECORD_UNTIL": str(closes),
            "ROCPROXY_PLUGINS": "\n".join(self.plugins),
            "ROCPROXY_CALLS": str(int(self.calls)),
            "ROCPROXY_TIMING": str(int(self.timing)),
            "ROCPROXY_SHMEM_API": str(int(self.shmem_api)),
            "ROCPROXY_STACKS": str(int(self.stacks)),
            "ROCPROXY_SHMEM": str(int(self.shmem)),
        }

    def as_json(self) -> dict[str, Any]:
        """Return the fields that differ from their defaults, for the launch's record."""
        usual = asdict(Features())
        return {name: value for name, value in asdict(self).items() if value != usual[name]}


def checked_user_code(paths: Sequence[str | os.PathLike[str]]) -> tuple[str, ...]:
    """Return the real paths of these files and folders, which must exist."""
    if isinstance(paths, str | bytes | os.PathLike):
        raise RocproxyError(f"user_code must be a list such as ['src'], not {paths!r}.")
    for path in paths:
        if not os.access(path, os.F_OK):
            raise RocproxyError(
                f"--user-code takes a file or a folder, and there is none at {os.fspath(path)!r}."
            )
    return tuple(os.path.realpath(path) for path in paths)
