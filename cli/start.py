"""The entry point of the `rocproxy` command."""

import os
import sys
from contextlib import ExitStack, suppress

from .failures import NO_VERDICT, guard_worker_pools, guarding_native_exit, guarding_verdict

# These keep libraries from reserving memory that `ulimit -v` counts: OpenBLAS for a thread on each
# core, and Arrow a whole GiB at once. The program that `check` runs does not inherit them.
_RESERVE_LITTLE = {"OPENBLAS_NUM_THREADS": "1", "ARROW_DEFAULT_MEMORY_POOL": "system"}


def start() -> None:
    """Run the command under the name that the user typed, and not under that of pip's script."""
    command = next((word for word in sys.argv[1:] if word != "--"), "")
    with guarding_verdict(command), ExitStack() as guards:
        with suppress(OSError), open("/proc/self/comm", "w") as name:  # noqa: PTH123
            name.write("rocproxy")  # for ps and killall
        if command in NO_VERDICT:
            guards.enter_context(guarding_native_exit(NO_VERDICT[command]))
            guard_worker_pools(NO_VERDICT[command])
            os.environ.update(_RESERVE_LITTLE)
        from .main import main

        main(prog_name="rocproxy")
