"""Launch a kernel through HSA alone: rocproxy trace --sim -- python producer.py fill.hsaco"""

import struct
import sys

from rocproxy import hsa

if len(sys.argv) != 2:
    sys.exit(
        "Usage: producer.py CODE_OBJECT. Build one for your GPU with\n"
        "  clang -target amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -O2 fill.cl -o fill.hsaco"
    )

with hsa.Runtime() as runtime:
    gpu = runtime.gpus[0]
    fill = gpu.load(sys.argv[1]).kernel("fill")
    kernarg = runtime.create_kernarg(struct.pack("Qi", gpu.pool().allocate(256).address, 42))
    queue, done = gpu.create_queue(), runtime.create_signal()
    queue.submit(hsa.dispatch(fill, grid=64, workgroup=64, kernarg=kernarg, completion=done))
    done.wait(timeout=60)
