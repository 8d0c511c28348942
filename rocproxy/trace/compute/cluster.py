"""Runs tasks on a Dask cluster. Only `workers` imports this, since Dask is optional."""

import pickle
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from operator import call
from typing import Any

from distributed import Client, KilledWorker

from rocproxy.errors import RocproxyError

CONNECT_SECONDS = 10
WORKER_SECONDS = 120  # a cluster that adapts starts its first worker only once there is a task
_TASKS_A_THREAD = 3


@contextmanager
def connected(
    work: Callable[[Any], Any], scheduler: str
) -> Iterator[tuple[Callable[[Any], Any], int]]:
    """Yield a function from a task to the future of `work(task)`, and how many to have at once."""
    with _connect(scheduler) as client:
        # As bytes, so that the scheduler needs no rocproxy; and once, since it can be large.
        shared = client.submit(pickle.loads, pickle.dumps(work), pure=False)

        def submit(task: Any) -> Any:
            its_own = client.submit(pickle.loads, pickle.dumps(task), pure=False)
            return client.submit(call, shared, its_own, pure=False)

        try:
            client.wait_for_workers(1, WORKER_SECONDS)
            yield submit, _TASKS_A_THREAD * max(sum(client.nthreads().values()), 1)
        except ImportError as error:
            raise RocproxyError(
                f"A worker of the Dask cluster at {scheduler} failed: {error}. Install the same "
                "rocproxy on every worker."
            ) from error
        except (OSError, CancelledError, KilledWorker) as error:
            raise RocproxyError(
                f"The Dask cluster at {scheduler} did not do the work: {error}"
            ) from error


def _connect(scheduler: str) -> Any:
    advice = "Give the address that `dask scheduler` prints, such as tcp://head:8786."
    if not scheduler:  # Dask would start a cluster of its own.
        raise RocproxyError(f"The scheduler's address is empty. {advice}")
    try:
        return Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError, TypeError) as error:
        raise RocproxyError(
            f"Cannot reach a Dask scheduler at {scheduler}: {error}. {advice}"
        ) from error
