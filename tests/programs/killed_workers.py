"""Starts a worker for each named ending, prints the names with their pids, and exits with 0."""

import ctypes
import multiprocessing
import os
import resource
import signal
import sys
from contextlib import suppress


def work(ending):
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    assert ctypes.CDLL("libhsa-runtime64.so.1").hsa_init() == 0
    if ending == "exec":
        os.execv("/bin/true", ["true"])
    if ending == "quick_exit":
        ctypes.CDLL(None).quick_exit(3)
    if ending == "failed_exec":
        with suppress(OSError):
            os.execv("/no/such/program", ["none"])
        signal.raise_signal(signal.SIGTERM)
    if ending.startswith("SIG"):
        signal.raise_signal(signal.Signals[ending])
    # multiprocessing now calls _exit


for ending in sys.argv[1:]:
    worker = multiprocessing.get_context("fork").Process(target=work, args=[ending])
    worker.start()
    worker.join()
    print(ending, worker.pid, flush=True)
