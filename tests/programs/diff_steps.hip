// 200 steps of two kernels. With an argument, each step has a third.
#include <hip/hip_runtime.h>

__global__ void forward() {}
__global__ void clip() {}
__global__ void backward() {}

int main(int argc, char**) {
  for (int step = 0; step < 200; ++step) {
    forward<<<4, 64>>>();
    if (argc > 1) clip<<<1, 64>>>();
    backward<<<4, 64>>>();
  }
  return hipDeviceSynchronize() == hipSuccess ? 0 : 1;
}
