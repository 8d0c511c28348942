"""python_launch.py CODE_OBJECT FRAMES: for each line on stdin, prints the CPU time of a HIP launch
in nanoseconds, over one burst. FRAMES Python frames, each of another function, lie under it."""

import ctypes
import os
import sys
import time

BURST = 256
# A frame of a library: a long path, and a function of some length that calls from its middle.
FILE = "/home/user/project/.venv/lib/python3/site-packages/library/layers/layer_{}.py"
PADDING = "    if value is None: value = [value, value + 1]\n" * 5
FUNCTION = f"def forward(value):\n{PADDING}    value = inner(value)\n{PADDING}    return value\n"

hip = ctypes.CDLL("libamdhip64.so.5")
module, kernel, memory = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
parameters = (ctypes.c_void_p * 1)(ctypes.addressof(memory))


def check(status: int) -> None:
    if status:
        sys.exit(f"HIP failed with status {status}")


def burst(_value: int) -> float:
    launch = hip.hipModuleLaunchKernel
    start = time.thread_time_ns()
    for _ in range(BURST):
        launch(kernel, 1, 1, 1, 1, 1, 1, 0, None, parameters, None)
    return (time.thread_time_ns() - start) / BURST


check(hip.hipMalloc(ctypes.byref(memory), ctypes.c_size_t(4)))
check(hip.hipModuleLoad(ctypes.byref(module), os.fsencode(sys.argv[1])))
check(hip.hipModuleGetFunction(ctypes.byref(kernel), module, b"touch"))
outermost = burst
for depth in range(int(sys.argv[2]) - 2):  # `burst` and the module are frames too
    scope = {"inner": outermost}
    exec(compile(FUNCTION, FILE.format(depth), "exec"), scope)
    outermost = scope["forward"]
for _ in sys.stdin:
    sample = outermost(0)
    check(hip.hipDeviceSynchronize())
    print(sample, flush=True)
