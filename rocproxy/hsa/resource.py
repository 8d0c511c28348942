"""Lifetimes: what the runtime hands out is released once, and never used afterwards."""

from collections.abc import Callable
from typing import Protocol, Self

from rocproxy.hsa.library import HsaError, Library

# The runtime keeps pointers to our callbacks and code objects even if the caller drops them.
_open_sessions: set["Session"] = set()


class HasHandle(Protocol):
    """Anything that the runtime knows by a handle."""

    @property
    def handle(self) -> int: ...


class Session:
    """One initialisation of the runtime, and the resources that are open in it."""

    def __init__(self, library: Library) -> None:
        library.hsa_init()
        self._library: Library | None = library
        self.resources: dict[Resource, None] = {}  # a set, in order of creation
        _open_sessions.add(self)

    @property
    def api(self) -> Library:
        """The runtime's functions."""
        if self._library is None:
            raise HsaError("The HSA runtime has been closed. Use it inside its `with` block.")
        return self._library

    def close(self) -> None:
        """Release every resource, then shut the runtime down."""
        if self._library is None:
            return
        # Newest first, but queues before all: packets in flight may use any of the others.
        for resource in sorted(self.resources, key=lambda r: r.uses_others)[::-1]:
            resource.close()
        library, self._library = self._library, None
        library.hsa_shut_down()
        _open_sessions.remove(self)


class Resource:
    """Something to release: by `close`, by its own `with` block, or with the runtime."""

    uses_others = False

    def __init__(self, session: Session, handle: int, release: Callable[[int], object]) -> None:
        self._session = session
        self._api = session.api
        self._handle = handle
        self._release = release
        session.resources[self] = None

    @property
    def closed(self) -> bool:
        """Whether it has been released."""
        return self not in self._session.resources

    @property
    def handle(self) -> int:
        """The runtime's handle or address for it."""
        if self.closed:
            raise HsaError(f"This {type(self).__name__} has been closed.")
        return self._handle

    def close(self) -> None:
        """Release it. Closing it again does nothing."""
        if not self.closed:
            del self._session.resources[self]
            self._release(self._handle)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()
