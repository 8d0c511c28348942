"""roctx_ways SCENE LIBRARY...: reaches ROCTx in one of many ways, and prints its answers."""

import _ctypes
import ctypes
import os
import sys


def use(roctx, name):
    print(roctx.roctxRangePushA(name))
    handle = roctx.roctxRangeStartA(b"inner")
    roctx.roctxRangeStop(handle)
    print(handle, roctx.roctxRangePop())


def open_with(path, modes):
    """Load a library. ctypes itself would add RTLD_NOW."""
    dlopen = ctypes.CDLL(None).dlopen
    dlopen.restype = ctypes.c_void_p
    mode = sum(getattr(os, f"RTLD_{name}") for name in modes.split())
    return ctypes.CDLL(path, handle=dlopen(path.encode(), mode))


def by_handle(path, modes):
    use(open_with(path, modes), b"step")


def by_name():
    use(ctypes.CDLL(None), b"step")


def plugins(modes, *paths):
    loaded = [open_with(path, modes) for path in paths]
    for number, plugin in enumerate(loaded):
        print(plugin.work(b"plugin %d" % number))


def same_handles(first_path, second_path):
    first, second = ctypes.CDLL(first_path), ctypes.CDLL(second_path)
    print(first.roctxRangeStartA(b"left open"), second.roctxRangeStartA(b"stopped"))
    second.roctxRangeStop(1)


def loaded_late(path, modes):
    by_name = ctypes.CDLL(None)
    by_name.roctxMarkA(b"before")
    early = by_name.roctxRangeStartA(b"early")
    library = open_with(path, modes)
    by_name.roctxMarkA(b"after")
    by_name.roctxRangeStartA(b"left open")
    by_name.roctxRangeStop(early)
    _ctypes.dlclose(library._handle)
    by_name.roctxMarkA(b"closed")


def reloaded(*paths):
    for turn in range(40):
        library = ctypes.CDLL(paths[turn % len(paths)])
        print(library.roctxRangeStartA(b"turn %d" % turn))
        library.roctxRangeStop(1)
        _ctypes.dlclose(library._handle)


def all_at_once(*paths):
    for path in paths:
        ctypes.CDLL(path).roctxMarkA(b"here")


def paused(path):
    roctx = ctypes.CDLL(path)
    print(roctx.roctxProfilerPause(0))
    roctx.roctxMarkA(b"unseen")
    print(roctx.roctxProfilerResume(0))
    roctx.roctxMarkA(b"seen")


globals()[sys.argv[1]](*sys.argv[2:])
