"""The entry point of the `rocproxy` command."""

import atexit
import gc
import os
import sys
from contextlib import ExitStack, suppress

from .failures import NO_VERDICT, guard_worker_pools, guarding_native_exit, guarding_verdict


def start() -> None:
    """Run the command under the name that the user typed, and not under that of pip's script."""
    # Python would search all of pandas for garbage as it exits, for a tenth of a command's time.
    atexit.register(gc.freeze)
    # numpy would start a thread for each core, which spins and reserves memory. The programs that
    # rocproxy runs do not inherit what is set here.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    command = next((word for word in sys.argv[1:] if word != "--"), "")
    with guarding_verdict(command), ExitStack() as guards:
        with suppress(OSError), open("/proc/self/comm", "w") as name:  # noqa: PTH123
            name.write("rocproxy")  # for ps and killall
        if command in NO_VERDICT:
            guards.enter_context(guarding_native_exit(NO_VERDICT[command]))
            guard_worker_pools(NO_VERDICT[command])
            # Arrow's own pool reserves a whole GiB at once, which `ulimit -v` counts.
            os.environ["ARROW_DEFAULT_MEMORY_POOL"] = "system"
        from .main import main

        main(prog_name="rocproxy")
