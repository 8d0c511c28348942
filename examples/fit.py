"""A training loop with a mistake for rocproxy to find: every step reads the loss back.

    rocproxy trace --sim --stacks -- python examples/fit.py [TARGET]

It calls HIP through ctypes, so it needs no framework. It compiles its kernels with clang, for
gfx90a unless you name your GPU's TARGET. docs/tutorial.md goes through it.
"""

import shutil
import subprocess
import sys
import tempfile
from ctypes import CDLL, addressof, byref, c_float, c_size_t, c_void_p

import rocproxy

KERNELS = b"""
#define I __builtin_amdgcn_workitem_id_x()
typedef __global struct { float loss, weights[64], errors[64]; } Model;

__kernel void forward(Model* model) { model->errors[I] = model->weights[I] - 1; }
__kernel void measure(Model* model) {
  float sum = 0;
  for (int i = 0; i < 64; i++) sum += model->errors[i] * model->errors[i];
  if (I == 0) model->loss = sum;
}
__kernel void update(Model* model) { model->weights[I] -= 0.02f * model->errors[I]; }
"""
MODEL_BYTES = c_size_t(4 * (1 + 64 + 64))

hip = CDLL("libamdhip64.so")
module, model, loss = c_void_p(), c_void_p(), c_float()


def step() -> None:
    """Move the weights a little towards 1."""
    launch(forward)
    launch(measure)
    check(hip.hipMemcpyDtoH(byref(loss), model, c_size_t(4)))  # like loss.item()
    launch(update)


def check(status: int) -> None:
    """Exit if a HIP call failed."""
    if status:
        sys.exit(f"HIP failed with status {status}. With no GPU, use `rocproxy trace --sim`.")


def launch(kernel: c_void_p) -> None:
    """Run a kernel on the model, with one work-item for each weight."""
    arguments = (c_void_p * 1)(addressof(model))
    check(hip.hipModuleLaunchKernel(kernel, 1, 1, 1, 64, 1, 1, 0, None, arguments, None))


def load_kernels(target: str, *names: bytes) -> list[c_void_p]:
    """Compile KERNELS, and return those with the given names."""
    clang = next(filter(shutil.which, ["amdclang", "clang-15", "clang"]), None)
    if clang is None:
        sys.exit("This example needs amdclang or clang in PATH.")
    flags = ["-O2", "-target", "amdgcn-amd-amdhsa", f"-mcpu={target}", "-nogpulib", "-xcl", "-"]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([clang, *flags, "-o", f"{folder}/fit.hsaco"], input=KERNELS, check=True)
        check(hip.hipModuleLoad(byref(module), f"{folder}/fit.hsaco".encode()))
    kernels = [c_void_p() for _ in names]
    for kernel, name in zip(kernels, names, strict=True):
        check(hip.hipModuleGetFunction(byref(kernel), module, name))
    return kernels


check(hip.hipMalloc(byref(model), MODEL_BYTES))
check(hip.hipMemset(model, 0, MODEL_BYTES))
target = sys.argv[1] if len(sys.argv) > 1 else "gfx90a"
forward, measure, update = load_kernels(target, b"forward", b"measure", b"update")
for _ in range(100):
    with rocproxy.range("step"):
        step()
check(hip.hipMemcpyDtoH(byref(loss), model, c_size_t(4)))
print(f"Final loss: {loss.value:.3f}")
