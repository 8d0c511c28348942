"""Launch a kernel through HSA alone: rocproxy trace --sim -- python producer.py fill.hsaco"""

import struct
import sys

from rocproxy import hsa

with hsa.Runtime() as runtime:
    gpu = runtime.gpus[0]
    fill = gpu.load(sys.argv[1]).kernel("fill")
    kernarg = runtime.create_kernarg(struct.pack("Qi", gpu.pool().allocate(256).address, 42))
    queue, done = gpu.create_queue(), runtime.create_signal()
    queue.submit(hsa.dispatch(fill, grid=64, workgroup=64, kernarg=kernarg, completion=done))
    done.wait(timeout=60)
