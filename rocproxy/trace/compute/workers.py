"""Runs tasks on this machine's cores, or on a Dask cluster, and gives their results in order."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from importlib import import_module
from types import ModuleType
from typing import Any, TypeVar

from rocproxy.errors import RocproxyError, TraceError

Task = TypeVar("Task")
Result = TypeVar("Result")

_MOST_PROCESSES = 4  # each needs memory of its own
_FEWEST_TASKS = {"fork": 4, "spawn": 16}  # fewer are done before the processes would have started
# Only a wait that has a time limit is woken by every signal, such as the tick of a progress line.
_FOREVER = 1e9

_work: Callable[[Any], Any]  # in a worker of this machine


def run(
    work: Callable[[Task], Result], tasks: Sequence[Task], scheduler: str | None = None
) -> Iterator[Result]:
    """Yield `work(task)` for each task, in order, on the cluster at `scheduler` if there is one."""
    if scheduler is not None and tasks:
        require_dask("distributed")
        from rocproxy.trace.compute import cluster

        with cluster.connected(work, scheduler) as (submit, ahead):
            yield from _in_order(submit, tasks, ahead)
    elif (method := _start_method()) and len(tasks) >= _FEWEST_TASKS[method]:
        yield from _run_here(work, tasks, method)
    else:
        yield from map(work, tasks)


def _in_order(
    submit: Callable[[Task], Any], tasks: Sequence[Task], ahead: int, timeout: float | None = None
) -> Iterator[Any]:
    """Yield the result of each task's future. At most `ahead` exist, which bounds memory."""
    futures: deque[Any] = deque()
    for task in tasks:
        futures.append(submit(task))
        if len(futures) >= ahead:
            yield futures.popleft().result(timeout)
    while futures:
        yield futures.popleft().result(timeout)


def runs_of(items: Sequence[Task], length: int) -> list[Sequence[Task]]:
    """Cut `items` into tasks."""
    return [items[at : at + length] for at in range(0, len(items), length)]


def require_dask(module: str) -> ModuleType:
    """Import a module of the optional extra."""
    try:
        return import_module(module)
    except ImportError as error:
        raise RocproxyError(
            f"This needs Dask ({error}). Install it with `pip install 'rocproxy[dask]'`."
        ) from error


def host() -> str:
    """Return the name of the machine that a task runs on."""
    return os.uname().nodename


def _processes() -> int:
    return min(len(os.sched_getaffinity(0)), _MOST_PROCESSES)


def _start_method() -> str | None:
    """Return how processes can be started here. Threads would wait for the interpreter's lock."""
    if _processes() == 1 or multiprocessing.parent_process():
        return None
    if threading.active_count() == 1:  # Another thread could hold a lock across the fork.
        return "fork"
    # A fresh interpreter would run the user's script again, but a notebook has none.
    main = sys.modules["__main__"]
    return None if getattr(main, "__file__", None) or getattr(main, "__spec__", None) else "spawn"


def _run_here(work: Callable[[Any], Any], tasks: Sequence[Any], method: str) -> Iterator[Any]:
    count = _processes()
    pool = ProcessPoolExecutor(count, multiprocessing.get_context(method), _begin, (work,))
    try:
        yield from _in_order(lambda task: pool.submit(_do, task), tasks, 2 * count, _FOREVER)
    except BrokenProcessPool as error:
        raise TraceError(
            "A process that was reading the trace was killed, perhaps for lack of memory."
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)


def _begin(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    for ending in (signal.SIGINT, signal.SIGHUP):  # The parent answers these.
        signal.signal(ending, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
    os._exit(1)


def _do(task: Any) -> Any:
    return _work(task)
