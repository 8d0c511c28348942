"""Opens a launch's files for those of its processes that cannot do so themselves.

A process that has become another user, or that has a temporary folder of its own, cannot reach the
spool folder. It sends a datagram to an abstract socket, with a socket for the answer attached:

    request   PASSWORD VERB ARGUMENT
    answer    PROOF ERRNO, with a descriptor if the verb opens a file

Any user can write to an abstract socket, or take its name once it is closed. So both sides show a
secret, which only the program's environment holds. The shim's side is children/launcher.cpp.

This module runs before the traced program starts. It uses `_socket`, because `socket` is slow to
import.
"""

import _socket
import errno
import os
import re
from _operator import _compare_digest
from array import array
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from rocproxy.capture.spool import folder
from rocproxy.trace.files import escapes

_MOST_BYTES = 512
# Patterns stay text until they are needed, because compiling them would delay every start.
_DRAFT = r"\d+-\d+\.draft"
_SHARED_FILE = rf"\d+-\d+\.spool|{folder.COUNTERS_FILE}"


class Access(NamedTuple):
    """What a server gives out, and the secrets that guard it."""

    spools: str
    record: str  # as `escapes.record_of` gives it
    libraries: list[str]
    owner: int  # of the spool folder
    address: str
    password: str
    proof: str

    @classmethod
    def new(cls, spools: str, record: str, libraries: list[str], owner: int) -> "Access":
        """Choose an address and secrets at random."""
        address, password, proof = (os.urandom(16).hex() for _ in range(3))
        return cls(spools, record, libraries, owner, f"rocproxy-{address}", password, proof)

    @property
    def variable(self) -> str:
        """The value of ROCPROXY_LAUNCH."""
        return f"{self.address} {self.password} {self.proof} {self.record}"


class FileServer:
    """Answers the requests of one launch. Give it `descriptor` to take over another's socket."""

    def __init__(self, access: Access, descriptor: int | None = None) -> None:
        self.access = access
        self._spools = Path(access.spools)
        self._notes: list[str] = []
        self._socket = _socket.socket(_socket.AF_UNIX, _socket.SOCK_DGRAM, 0, descriptor)
        if descriptor is None:
            self._socket.bind(f"\0{access.address}")

    def fileno(self) -> int:
        """Return the descriptor that is readable when a request waits."""
        return self._socket.fileno()

    def close(self) -> None:
        """Stop answering."""
        self._socket.close()

    def leave_notes(self, names: Iterable[str]) -> None:
        """Add notes to the trace. While that is still being made, they wait for the next call."""
        self._notes.extend(names)
        while self._notes and self._is_in_trace():
            escapes.leave_note(Path(self.access.record), self._notes[-1])
            self._notes.pop()

    def answer(self) -> None:
        """Answer the request that waits. One without the password gets no answer."""
        with suppress(OSError):
            flags = _socket.MSG_DONTWAIT | _socket.MSG_CMSG_CLOEXEC
            request, attached, _, _ = self._socket.recvmsg(_MOST_BYTES, _socket.CMSG_LEN(4), flags)
            password, _, order = request.partition(b" ")
            for descriptor in array("i", b"".join(data for _, _, data in attached)):
                try:
                    if _compare_digest(password, self.access.password.encode()):
                        self._answer(os.fsdecode(order), descriptor)
                finally:
                    os.close(descriptor)

    def _answer(self, order: str, answer_to: int) -> None:
        verb, _, name = order.partition(" ")
        try:
            opened, code = self._carry_out(verb, name), 0
        except OSError as error:
            opened, code = None, error.errno or errno.EIO
        rights = []
        if opened is not None:
            rights.append((_socket.SOL_SOCKET, _socket.SCM_RIGHTS, array("i", [opened])))
        try:
            with closing(_socket.socket(fileno=os.dup(answer_to))) as asker:
                flags = _socket.MSG_DONTWAIT | _socket.MSG_NOSIGNAL
                asker.sendmsg([f"{self.access.proof} {code}".encode()], rights, flags)
        finally:
            if opened is not None:
                os.close(opened)

    def _carry_out(self, verb: str, name: str) -> int | None:
        libraries = {Path(library).name: library for library in self.access.libraries}
        match verb:
            case "create" if re.fullmatch(_DRAFT, name):
                if self._is_in_trace():
                    self._spools.mkdir(mode=0o700, exist_ok=True)  # for a process that is late
                return os.open(self._file(name), os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
            case "publish" if re.fullmatch(_DRAFT, name):
                self._file(name).rename(self._file(name).with_suffix(".spool"))
            case "remove" if re.fullmatch(_DRAFT, name):
                self._file(name).unlink()
            case "open" if re.fullmatch(_SHARED_FILE, name):
                return os.open(self._file(name), os.O_RDWR)
            case "is_collecting":
                self._file(folder.COLLECTING_NAME).stat()
            case "lend" if name in libraries:
                return os.open(libraries[name], os.O_RDONLY)
            case "note" if re.fullmatch(escapes.NOTE, name):
                self.leave_notes([name])
            case _:
                raise OSError(errno.EINVAL, "not a request that is served")
        return None

    def _is_in_trace(self) -> bool:
        return Path(f"{self.access.record}.json").exists()

    def _file(self, name: str) -> Path:
        # Once the folder is removed, anybody can make one of the same name.
        if self._spools.lstat().st_uid != self.access.owner:
            raise PermissionError(errno.EACCES, "the spool folder is another user's")
        return self._spools / name
