// The kernels of gate_train.py. FUSED is the name that a JIT compiler gave one of them, and with
// -DSPILL `layer` keeps its name and needs scratch.

__kernel void layer(__global int* out) {
#ifdef SPILL
  volatile int spilled[512];
  spilled[out[1]] = 1;
  *out = spilled[out[2]];
#else
  *out = 1;
#endif
}

__kernel void gradient(__global int* out) { *out = 2; }

__kernel void FUSED(__global int* out) { *out = 3; }
