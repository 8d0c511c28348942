"""rocproxy.range, mark, pause and resume."""

import subprocess
import sys

import pytest

import rocproxy

PROGRAM = """
import asyncio, sys, rocproxy

@rocproxy.range("step")
def step(depth):
    return step(depth - 1) if depth else 42

@rocproxy.range("request")
async def request():
    await asyncio.sleep(0)

async def serve():
    await asyncio.gather(request(), request())

try:
    with rocproxy.range("outer"):
        rocproxy.mark("a\\0b \\udcff")
        print(step(1), step.__name__)
        raise KeyError
except KeyError:
    asyncio.run(serve())
rocproxy.pause()
rocproxy.mark("unseen")
rocproxy.resume()
with rocproxy.range("job", all_threads=True):
    print(sorted({"numpy", "pandas", "pyarrow"} & sys.modules.keys()))
"""


def test_untraced_they_do_nothing_and_load_nothing_heavy():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "42 step\n[]\n", "")


def test_traced_they_are_recorded(tmp_path):
    trace = rocproxy.run([sys.executable, "-c", PROGRAM], output=tmp_path / "trace")
    assert trace.ranges[["kind", "path"]].to_numpy().tolist() == [
        ["push", "outer"],
        ["mark", "outer/a\\x00b \\udcff"],
        ["push", "outer/step"],
        ["push", "outer/step/step"],
        ["start", "request"],
        ["start", "request"],
        ["start", "job"],
    ]
    assert not trace.ranges["open"].any()
    assert [str(problem) for problem in trace.problems] == [
        "As requested, the trace leaves out 1 range."
    ]


def test_a_decorator_without_a_name_is_refused():
    with pytest.raises(TypeError, match="must be a str, not builtin_function"):
        rocproxy.range(print)
