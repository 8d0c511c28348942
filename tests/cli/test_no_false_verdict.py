"""`diff` and `check` exit with 1 only when something changed, and never for a failure of ours."""

import shutil
import sys
from pathlib import Path

import pytest
from support.launch import ROCPROXY, run_process

import rocproxy
from rocproxy import gate

TRACE = Path(__file__).parents[2] / "traces" / "format-1" / "steps"

# Runs the command as its script does, after `fault` has broken something.
BROKEN = """
import ctypes, os, sys

def throw(error):
    raise error

def on_import(name, action):
    class Finder:
        def find_spec(self, wanted, *_):
            if wanted == name:
                action()
    sys.meta_path.insert(0, Finder())

def in_worker(action):
    from rocproxy.trace.compute import workers
    from rocproxy.trace.files.listing import Part
    workers._processes, workers._FEWEST_TASKS["fork"] = lambda: 2, 1
    parent, columns = os.getpid(), Part.columns
    Part.columns = lambda *args: columns(*args) if os.getpid() == parent else action()

def on_feeding_workers(action):
    from multiprocessing.queues import Queue
    in_worker(lambda: None)
    Queue._start_thread = lambda queue: action()

def on_opening_packets(action):
    from rocproxy.trace.files import seal
    usual = seal.open_intact
    seal.open_intact = lambda path: action() if path.parent.name == "packets" else usual(path)

def on_printing(action):
    sys.stdout.write = lambda text: action()

{fault}
from rocproxy.cli.start import start
start()
"""

FAULTS = {
    "first import": ("on_import('click', lambda: throw(MemoryError()))", "Out of memory"),
    "later import": ("on_import('numpy', lambda: throw(ImportError('no map')))", "no map"),
    "end of file": ("on_import('numpy', lambda: throw(EOFError('cut')))", "EOFError: cut"),
    "native exit": ("on_import('numpy', lambda: ctypes.CDLL(None).exit(1))", "A library ended"),
    "worker's error": ("in_worker(lambda: 1 / 0)", "ZeroDivisionError: division by zero"),
    "worker's death": ("in_worker(lambda: os.kill(os.getpid(), 9))", "was killed"),
    "pool's thread": ("on_feeding_workers(lambda: throw(RuntimeError('no thread')))", "no thread"),
    "reading": (
        "import pyarrow; on_opening_packets(lambda: throw(pyarrow.ArrowMemoryError()))",
        "Out of memory",
    ),
    "printing": ("on_printing(lambda: throw(MemoryError()))", "Out of memory"),
}


@pytest.fixture(scope="module", params=["diff", "check"])
def command(request, tmp_path_factory):
    """Arguments with which the command finds no change, and its status for "no verdict"."""
    if request.param == "diff":
        return ["diff", TRACE, TRACE], 2
    file = tmp_path_factory.mktemp("gate") / "app.toml"
    gate.update(file, [rocproxy.load(TRACE)])
    return ["check", file, "--trace", TRACE], 3


@pytest.mark.parametrize(("fault", "cause"), FAULTS.values(), ids=FAULTS)
def test_a_failure_is_no_verdict_and_names_its_cause(command, fault, cause):
    arguments, status = command
    done = run_process([sys.executable, "-c", BROKEN.format(fault=fault), *arguments], check=False)
    assert done.returncode == status, done.stderr
    assert cause in " ".join((done.stdout + done.stderr).split())


def test_too_low_a_memory_limit_is_no_verdict(command):
    arguments, status = command
    assert run_process([ROCPROXY, *arguments]).stderr == ""
    for mebibytes in (40, 60, 80, 100, 160):
        script = f'ulimit -v {mebibytes * 1024}; exec "$@"'
        done = run_process(["sh", "-c", script, "sh", ROCPROXY, *arguments], check=False)
        assert done.returncode == status, done.stderr
        assert f"Memory is limited to {mebibytes} MiB." in done.stderr


def test_a_damaged_trace_is_not_called_different(run_cli, tmp_path):
    copy = shutil.copytree(TRACE, tmp_path / "copy")
    (copy / "packets" / "000000-000000.parquet").write_bytes(b"cut short")
    done = run_cli("diff", TRACE, copy)
    assert (done.returncode, done.stdout) == (2, "")
    assert "Cannot compare" in done.stderr and "000000-000000.parquet" in done.stderr


def test_a_check_without_a_verdict_leaves_no_older_report(run_cli, tmp_path):
    (tmp_path / "numpy.py").write_text("raise MemoryError")
    (tmp_path / "report.md").write_text("Holds")
    arguments = ["check", TRACE.with_suffix(".toml"), "--trace", TRACE, "--markdown", "report.md"]
    done = run_cli(*arguments, env={"PYTHONPATH": str(tmp_path)})
    assert (done.returncode, (tmp_path / "report.md").read_text()) == (3, "")
