"""Launches a kernel from many kinds of Python frame, and reports what Python says of each stack.

The arguments are a code object and a folder for files. Each launch has a grid of its own. The
folder gets `stacks.json`, with each launch's scene, its grid, and its frames from the innermost.
"""

import asyncio
import ctypes
import functools
import gc
import importlib
import json
import os
import sys
import threading
from pathlib import Path

hip = ctypes.CDLL("libamdhip64.so.5")
launch = hip.hipModuleLaunchKernel
module, kernel, memory = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
assert hip.hipMalloc(ctypes.byref(memory), ctypes.c_size_t(4)) == 0
assert hip.hipModuleLoad(ctypes.byref(module), os.fsencode(sys.argv[1])) == 0
assert hip.hipModuleGetFunction(ctypes.byref(kernel), module, b"touch") == 0
parameters = (ctypes.c_void_p * 1)(ctypes.addressof(memory))
reported = []


def report(scene, frames):
    """Return a new grid."""
    reported.append([scene, len(reported) + 1, frames])
    return len(reported)


def arguments(scene):
    """Report the caller's stack, and return the arguments of a launch on the same line."""
    frames, frame = [], sys._getframe(1)
    while frame:
        frames.append([frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name])
        frame = frame.f_back
    return kernel, report(scene, frames), 1, 1, 1, 1, 1, 0, None, parameters, None


def forward(scene):
    launch(*arguments(scene))


class Layer:
    def __init__(self):
        forward("constructor")

    def __del__(self):
        forward("destructor")


def generate():
    yield launch(*arguments("generator"))


async def wait_and_launch():
    await asyncio.sleep(0)
    launch(*arguments("coroutine"))


def recurse(depth):
    return recurse(depth - 1) if depth else forward("deep")


def compare(_left, _right):
    forward("callback")
    return 0


def through_native_code():
    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, callback)


def reuse_addresses():
    """Run code objects that differ in one thing only, each freed before the next is made."""
    seen = []
    gc.freeze()
    for number in range(24):
        file = f"made{number // 8}.py"
        name = f"step{number // 4 % 2}"
        gap = "\n" * (number % 4)
        scope = {"launch": launch, "arguments": arguments}
        exec(compile(f"def {name}():\n{gap}    launch(*arguments('reused'))", file, "exec"), scope)
        seen.append(id(scope[name].__code__))
        scope[name]()
        scope.clear()
        gc.collect()  # without the GIL, only this frees a code object
    assert len(set(seen)) < len(seen), "no address recurred"


def use_installed_package():
    packages = Path(sys.argv[2], "site-packages")
    packages.mkdir()
    (packages / "arrays.py").write_text(
        "def add(launch, arguments):\n"
        "    launch(*arguments('package'))\n"
        "    exec('launch(*arguments(\"package\"))')\n"
    )
    sys.path.append(str(packages))
    importlib.import_module("arrays").add(launch, arguments)


def use_other_interpreter():
    name = "_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters"
    interpreters = importlib.import_module(name)
    if sys.version_info >= (3, 13):
        other = interpreters.create("legacy")
    else:
        other = interpreters.create(isolated=False)
    grid = report("interpreter", [["other.py", 5, "inner"], ["other.py", 6, "<module>"]])
    source = f"""from ctypes import CDLL, c_void_p as pointer
launch = CDLL("libamdhip64.so.5").hipModuleLaunchKernel
kernel, parameters = pointer({kernel.value}), pointer({ctypes.addressof(parameters)})
def inner():
    launch(kernel, {grid}, 1, 1, 1, 1, 1, 0, None, parameters, None)
inner()
"""
    assert interpreters.run_string(other, f"exec(compile({source!r}, 'other.py', 'exec'))") is None
    forward("beside an interpreter")
    interpreters.destroy(other)


forward("function")
ctypes.PyDLL("libamdhip64.so.5").hipModuleLaunchKernel(*arguments("with the GIL"))
for _ in range(40):  # until the interpreter has specialised the calls
    Layer()
list(generate())
asyncio.run(wait_and_launch())
recurse(300)
through_native_code()
reuse_addresses()
for text in ("größe", "前向", "𠀀"):
    exec(compile(f"def {text}(): launch(*arguments('text'))\n{text}()", f"{text}.py", "exec"))
use_installed_package()
thread = threading.Thread(target=functools.partial(forward, "thread"))
thread.start()
thread.join()
use_other_interpreter()
assert hip.hipDeviceSynchronize() == 0
Path(sys.argv[2], "stacks.json").write_text(json.dumps(reported))
