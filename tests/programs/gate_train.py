"""gate_train.py CODE_OBJECT FUSED_NAME: a training loop on HIP, through ctypes alone.

The variable SCRIPT holds settings of the form NAME=NUMBER. As in PyTorch, one lasting thread runs
the backward pass while the main thread waits inside the step.
"""

import ctypes
import os
import sys
from ctypes import byref, c_size_t, c_void_p
from queue import SimpleQueue
from threading import Thread

settings = dict(word.split("=") for word in os.environ["SCRIPT"].split())
hip, roctx = ctypes.CDLL("libamdhip64.so.5"), ctypes.CDLL(None)
module, stream, device, pinned = c_void_p(), c_void_p(), c_void_p(), c_void_p()
pageable = ctypes.create_string_buffer(1 << 20)
arguments = (c_void_p * 1)(ctypes.addressof(device))
requests, answers = SimpleQueue(), SimpleQueue()


def setting(name, otherwise=0):
    return int(settings.get(name, otherwise))


def check(status):
    if status:
        print(f"HIP failed with status {status}", file=sys.stderr, flush=True)
        os._exit(1)


def load(name):
    kernel = c_void_p()
    check(hip.hipModuleGetFunction(byref(kernel), module, name.encode()))
    return kernel


def launch(kernel, groups=4, size=64):
    check(hip.hipModuleLaunchKernel(kernel, groups, 1, 1, size, 1, 1, 0, stream, arguments, None))


def feed():
    source = pageable if setting("pageable") else pinned
    check(hip.hipMemcpyHtoDAsync(device, source, c_size_t(setting("batch", 256) << 10), stream))


def forward():
    size = setting("workgroup", 64)
    for _ in range(3):
        launch(layer, setting("items", 256) // size, size)
    launch(fused)


def backward():
    while requests.get():
        for _ in range(setting("gradients", 3)):
            launch(gradient)
        if setting("backward_waits"):
            check(hip.hipStreamSynchronize(stream))
        answers.put(True)


def optimize():
    if setting("allocates"):
        check(hip.hipMalloc(byref(c_void_p()), c_size_t(4096)))
    launch(fused)
    if not setting("never_waits"):
        check(hip.hipStreamSynchronize(stream))


def evaluate():
    check(hip.hipStreamSynchronize(stream))


def log_loss():
    check(hip.hipMemcpyDtoH(pageable, device, c_size_t(4)))


def step(number):
    feed()
    forward()
    requests.put(True)
    answers.get()
    optimize()
    if (period := setting("evaluate_every")) and number % period == period - 1:
        evaluate()
    if setting("logs"):
        log_loss()


check(hip.hipMalloc(byref(device), c_size_t(1 << 20)))
check(hip.hipHostMalloc(byref(pinned), c_size_t(1 << 20), 0))
check(hip.hipStreamCreate(byref(stream)))
check(hip.hipModuleLoad(byref(module), os.fsencode(sys.argv[1])))
layer, gradient, fused = map(load, ["layer", "gradient", sys.argv[2]])
worker = Thread(target=backward)
worker.start()
for _ in range(setting("warm_up", 1)):
    forward()
check(hip.hipDeviceSynchronize())
for number in range(setting("steps", 20)):
    roctx.roctxRangePushA(b"step")
    step(number)
    roctx.roctxRangePop()
    if setting("logs_between"):
        log_loss()
requests.put(False)
worker.join()
check(hip.hipDeviceSynchronize())
