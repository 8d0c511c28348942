"""A signal reaches the traced program once, however it was sent."""

import fcntl
import os
import signal
import subprocess
import sys
import termios
from contextlib import contextmanager, suppress
from signal import SIGCONT, SIGHUP, SIGINT, SIGRTMAX, SIGRTMIN, SIGTERM, SIGTSTP, SIGUSR1

import pytest
from support.launch import ROCPROXY

import rocproxy

# Prints each signal that it gets, up to SIGRTMAX: pending signals are taken lowest first, so that
# one flushes out any duplicate.
LISTENER = """
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
print("ready", flush=True)
while (number := signal.sigwait(signal.valid_signals())) != signal.SIGRTMAX:
    print(int(number), flush=True)
"""


@pytest.fixture
def traced(tmp_path):
    @contextmanager
    def start(*program, **options):
        command = [ROCPROXY, "trace", "-q", "-o", tmp_path / "trace", "--", *program]
        options = options or {"process_group": 0}
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
            try:
                assert process.stdout.readline() == "ready\n"
                yield process
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    return start


def next_signal(process):
    return int(process.stdout.readline())


def assert_no_more_signals(process):
    process.send_signal(SIGRTMAX)
    assert process.stdout.read() == ""
    assert process.wait() == 0


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["to rocproxy", "to the group"])
def test_each_signal_arrives_once(traced, tmp_path, send):
    with traced(sys.executable, "-c", LISTENER) as process:
        for number in (SIGHUP, SIGINT, SIGUSR1, SIGTERM, SIGRTMIN):
            send(process.pid, number)
            assert next_signal(process) == number
        assert_no_more_signals(process)
    assert rocproxy.load(tmp_path / "trace").complete


def test_a_signal_to_the_group_does_not_hide_a_later_one_to_rocproxy(traced):
    with traced(sys.executable, "-c", LISTENER) as process:
        for send, number in ((os.killpg, SIGUSR1), (os.kill, SIGTERM), (os.kill, SIGUSR1)):
            send(process.pid, number)
            assert next_signal(process) == number
        assert_no_more_signals(process)


def test_a_program_that_makes_its_own_group_still_gets_the_jobs_signals(traced):
    with traced(sys.executable, "-c", f"import os; os.setpgrp(){LISTENER}") as process:
        os.killpg(process.pid, SIGTERM)
        assert next_signal(process) == SIGTERM
        assert_no_more_signals(process)


def test_ctrl_c_on_a_terminal_arrives_once(traced):
    keyboard, terminal = os.openpty()
    options = {
        "stdin": terminal,
        "start_new_session": True,
        "preexec_fn": lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    }
    with traced(sys.executable, "-c", LISTENER, **options) as process:
        os.write(keyboard, b"\x03")
        assert next_signal(process) == SIGINT
        assert_no_more_signals(process)
    os.close(keyboard)
    os.close(terminal)


def test_rocproxy_stops_and_continues_with_the_program(traced):
    with traced(sys.executable, "-c", LISTENER) as process:
        process.send_signal(SIGTSTP)
        assert next_signal(process) == SIGTSTP
        assert os.waitid(os.P_PID, process.pid, os.WSTOPPED).si_status == SIGTSTP
        process.send_signal(SIGCONT)
        assert next_signal(process) == SIGCONT
        assert_no_more_signals(process)


def test_the_trace_is_finished_when_the_group_is_told_to_end(traced, tmp_path):
    with traced("sh", "-c", "(trap '' TERM; echo ready; exec sleep 600) & wait") as process:
        os.killpg(process.pid, SIGTERM)
        assert process.wait() == -SIGTERM  # although the grandchild lives on
    assert rocproxy.load(tmp_path / "trace").returncode == -SIGTERM
