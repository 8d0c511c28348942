// The kernel that producer.py launches. Build it for your GPU:
//   clang -O2 -target amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib fill.cl -o fill.hsaco

__kernel void fill(__global int* out, int value) { out[__builtin_amdgcn_workitem_id_x()] = value; }
