"""Runs tasks on this machine's cores, or on a Dask cluster, and gives their results in order."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from types import ModuleType
from typing import Any, TypeVar

from rocproxy.errors import RocproxyError

Task = TypeVar("Task")
Result = TypeVar("Result")

# Each holds a decoded part, and more would mostly wait for the interpreter's lock.
_MOST_THREADS = 4


def run(
    work: Callable[[Task], Result], tasks: Sequence[Task], scheduler: str | None = None
) -> Iterator[Result]:
    """Yield `work(task)` for each task, in order, on the cluster at `scheduler` if there is one."""
    if scheduler is not None and tasks:
        require_dask("distributed")
        from rocproxy.trace import cluster

        yield from cluster.run(work, tasks, scheduler)
    elif (threads := min(len(os.sched_getaffinity(0)), _MOST_THREADS, len(tasks))) > 1:
        pool = ThreadPoolExecutor(threads)
        try:
            yield from in_order(lambda task: pool.submit(work, task), tasks, threads + 1)
        finally:
            pool.shutdown(cancel_futures=True)
    else:
        yield from map(work, tasks)


def in_order(submit: Callable[[Task], Any], tasks: Sequence[Task], ahead: int) -> Iterator[Any]:
    """Yield the result of each task's future. At most `ahead` exist, which bounds memory."""
    futures: deque[Any] = deque()
    for task in tasks:
        futures.append(submit(task))
        if len(futures) >= ahead:
            yield futures.popleft().result()
    while futures:
        yield futures.popleft().result()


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
