"""A program with threads gets other cores only where that cannot run its script again."""

import subprocess
import sys

PROGRAM = """
import operator, os, threading
from rocproxy.trace.compute import workers
os.sched_getaffinity = lambda _: {0, 1}
threading.Thread(target=threading.Event().wait, daemon=True).start()
print({pid == os.getpid() for pid in workers.run(operator.call, [os.getpid] * 16)})
"""


def output(*arguments):
    return subprocess.check_output([sys.executable, *arguments], text=True, timeout=120)


def test_a_notebook_shares_the_work_among_processes():
    assert output("-c", PROGRAM) == "{False}\n"


def test_a_script_with_a_thread_does_the_work_itself_and_runs_once(tmp_path):
    (tmp_path / "script.py").write_text(PROGRAM)
    assert output(tmp_path / "script.py") == "{True}\n"
