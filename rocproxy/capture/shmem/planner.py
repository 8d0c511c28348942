"""Answers the shim's requests for patches, while a program runs with `--shmem-api`.

Only the shim learns which file holds rocSHMEM: the command may be mpirun, or Python. This module
runs before the traced program starts, so at first it uses the standard library only.
"""

import os
import socket
import threading
from contextlib import suppress
from pathlib import Path

from rocproxy.errors import TraceError

_PATIENCE_SECONDS = 10


class Planner:
    """Listens in a spool folder, which is private to the user, until `close`."""

    def __init__(self, spool: Path) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        # Through a descriptor, because a socket's path is limited to about 100 bytes.
        folder = os.open(spool, os.O_PATH)
        try:
            self._socket.bind(f"/proc/self/fd/{folder}/planner")
        except OSError as error:
            self._socket.close()
            raise TraceError(
                f"--shmem-api cannot make a socket in {spool}: {error.strerror}. "
                "Name a folder on this machine's own storage with --spool."
            ) from error
        finally:
            os.close(folder)
        self._socket.listen()
        self._thread = threading.Thread(target=self._serve, name="rocproxy-planner", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Stop listening."""
        self._socket.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._socket.close()

    def _serve(self) -> None:
        with suppress(OSError):  # which is how `close` ends the loop
            while True:
                connection, _ = self._socket.accept()
                with connection, suppress(OSError):  # a process that died needs no answer
                    connection.settimeout(_PATIENCE_SECONDS)
                    _answer(connection)


def _answer(connection: socket.socket) -> None:
    import numpy as np

    from rocproxy.capture.shmem.patches import plan
    from rocproxy.capture.spool.shmem import SHMEM_PLAN_REQUEST

    with connection.makefile("rb") as stream:
        request = stream.read(SHMEM_PLAN_REQUEST.itemsize)
    if len(request) == SHMEM_PLAN_REQUEST.itemsize:
        base, stubs, thunk, path = np.frombuffer(request, SHMEM_PLAN_REQUEST)[0].item()
        connection.sendall(plan(Path(os.fsdecode(path)), base, stubs, thunk).encode())
