import os
import signal
import subprocess
from contextlib import ExitStack, suppress

import pytest
from support.launch import ROCPROXY, run_process
from support.runtimes import SYSTEM


@pytest.fixture
def start_traced(tmp_path):
    """Start `rocproxy trace` in a group of its own, with pipes, into tmp_path/run."""

    def end_group(process):
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)

    def start(*command, folder=tmp_path):
        options = ["-q", "-o", "run", "--spool", ".", "--sim", "--sim-log", folder / "log"]
        process = subprocess.Popen(
            [ROCPROXY, "trace", *options, "--", *command],
            cwd=folder,
            env=SYSTEM.environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
            # A shell starts background jobs, such as this suite may be, with SIGINT ignored.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        cleanup.enter_context(process)
        cleanup.callback(end_group, process)
        return process

    with ExitStack() as cleanup:
        yield start


@pytest.fixture
def shell(tmp_path, build):
    """Run a script with $trace and $app. `disk` is the size of a file system at ./small."""

    def run(script, *args, disk=None):
        command = ["sh", "-ec", script, "sh", *args]
        if disk:
            (tmp_path / "small").mkdir()
            mount = f'mount -t tmpfs -o size={disk} none small && exec "$@"'
            command = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh", *command]
        names = {"rocproxy": str(ROCPROXY), "app": str(build("producers"))}
        return run_process(command, env=SYSTEM.environment() | names, cwd=tmp_path)

    return run
