"""Loads HIP and the code object at argv[1] with ctypes alone, and launches a kernel 15 times."""

import ctypes
import os
import sys
from ctypes import byref, c_int, c_size_t, c_void_p

hip = ctypes.CDLL("libamdhip64.so.5")


def call(name, *args):
    if status := getattr(hip, name)(*args):
        sys.exit(f"{name} failed with status {status}")


module, kernel, scratch, kept, word = c_void_p(), c_void_p(), c_void_p(), c_void_p(), c_int()
call("hipMalloc", byref(scratch), c_size_t(4))
call("hipMalloc", byref(kept), c_size_t(4096))
call("hipMemsetD32", kept, 42, c_size_t(1024))
call("hipModuleLoad", byref(module), os.fsencode(sys.argv[1]))
call("hipModuleGetFunction", byref(kernel), module, b"touch")
arguments = (c_void_p * 1)(ctypes.addressof(scratch))
for groups in range(1, 16):
    call("hipModuleLaunchKernel", kernel, groups, 1, 1, 64, 1, 1, 0, None, arguments, None)
call("hipDeviceSynchronize")
call("hipMemcpyDtoH", byref(word), kept, c_size_t(4))
print(word.value)
