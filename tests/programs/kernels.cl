// Kernels for programs that use HSA directly. The simulated GPU never runs their code.

__kernel void touch(__global int* out) { *out = 1; }

// Has 1024 bytes of LDS and 12 bytes of arguments.
__kernel void stage(__global int* out, int index) {
  volatile __local int tile[256];
  tile[index] = index;
  *out = tile[0];
}
