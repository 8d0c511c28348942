"""Lets rocproxy stand in for a program: signals go down to it, and its ending comes back up.

The program stays in our process group, so that the terminal and job control treat it as usual.
A signal sent to that group reaches it directly, and only one sent to rocproxy alone must be
passed on. The kernel does not say which of the two a signal was. So a third member of the group,
the witness, blocks every signal and tells us whether the same sender signalled it too.
"""

import os
import resource
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import NoReturn

from rocproxy.runner.program import Process, start

# A fault of our own still ends us: the kernel overrides the mask for those.
_TAKEN = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP, signal.SIGTTIN, signal.SIGTTOU}

# The wait covers schedulers that signal the processes of a job one by one.
_WITNESS = """
import os, _signal
while asked := os.read(0, 1):
    seen = _signal.sigtimedwait(asked, 0.05)
    os.write(1, b"%d\\n" % (seen.si_pid if seen else -1))
"""


class SignalRelay:
    """Takes this process's signals for the rest of its life, and passes them to one program.

    Make it on the main thread before any other thread, so that all of them inherit its mask.
    """

    def __init__(self) -> None:
        self._mask = signal.pthread_sigmask(signal.SIG_BLOCK, _TAKEN)
        # With SIGCHLD ignored, the kernel would discard the program's exit status.
        self._ignores_children = signal.signal(signal.SIGCHLD, signal.SIG_DFL) == signal.SIG_IGN
        self._too_early: set[int] = set()  # Came before there was a program in the group.
        # Not a fork of ours: `pkill -f rocproxy` must not look like a signal to the group.
        self._witness = subprocess.Popen(
            [os.path.realpath(sys.executable), "-I", "-S", "-c", _WITNESS],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
        )

    def start(self, command: Sequence[str], env: Mapping[str, str]) -> Process:
        """Start the program, with the signal mask and dispositions that rocproxy was given."""
        self._too_early = signal.sigpending()
        return start(command, env, before_exec=self._restore)

    def _restore(self) -> None:
        if self._ignores_children:
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)

    def wait(self, program: Process) -> int:
        """Pass signals on until the program ends, and return its `returncode`."""
        while (returncode := program.poll()) is None:
            received = signal.sigwaitinfo(_TAKEN)
            if received.si_signo == signal.SIGCHLD:
                continue
            if not self._has_reached(program, received):
                os.kill(program.pid, received.si_signo)
            if received.si_signo == signal.SIGTSTP:
                _stop_until_continued()
        return returncode

    def close(self) -> None:
        """Dismiss the witness."""
        with self._witness:
            self._witness.kill()

    def _has_reached(self, program: Process, received: signal.struct_siginfo) -> bool:
        number, sender = received.si_signo, received.si_pid
        to_group = self._witnessed_sender(number) == sender
        if number in self._too_early:
            self._too_early.remove(number)
            return False
        if sender in (program.pid, os.getpid()):
            return True  # The program signalled its parent, or a write of ours caused it.
        if to_group and number < signal.SIGRTMIN and signal.sigtimedwait([number], 0):
            # timeout(1) signals its child and then the group, which a program sees as one.
            self._witnessed_sender(number)
        return to_group and os.getpgid(program.pid) == os.getpgrp()

    def _witnessed_sender(self, number: int) -> int | None:
        assert self._witness.stdin and self._witness.stdout
        try:
            self._witness.stdin.write(bytes([number]))
            return int(self._witness.stdout.readline())
        except (BrokenPipeError, ValueError):
            # The witness was killed, so every signal is passed on, even if it comes twice.
            return None


def _stop_until_continued() -> None:
    """Stop as Ctrl-Z asks, because the shell watches us and not the program."""
    if signal.SIGCONT not in signal.sigpending():
        signal.raise_signal(signal.SIGTSTP)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTSTP])
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTSTP])


def end_like(returncode: int) -> NoReturn:
    """End this process at once, with the status or of the signal that `returncode` stands for."""
    if returncode >= 0:
        os._exit(returncode)
    number = -returncode
    # A core of ours could overwrite the program's. A limit of 1 also stops a core that is piped
    # to a crash reporter, which 0 does not.
    _, hard = resource.getrlimit(resource.RLIMIT_CORE)
    resource.setrlimit(resource.RLIMIT_CORE, (1 if hard else 0, hard))
    if number in _TAKEN:
        signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
    os.kill(os.getpid(), number)
    os._exit(128 + number)  # A container's first process cannot signal itself to death.
