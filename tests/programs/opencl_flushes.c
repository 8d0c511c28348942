// 60 launches with workgroups of one work-item. Each is flushed, and the host waits only once.
#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define CHECK(call) check((call), #call)

static void check(cl_int status, const char* call) {
  if (status == CL_SUCCESS) return;
  fprintf(stderr, "%s failed with status %d\n", call, status);
  exit(1);
}

int main(void) {
  cl_platform_id platform;
  cl_device_id gpu;
  cl_int status;
  CHECK(clGetPlatformIDs(1, &platform, NULL));
  CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &gpu, NULL));
  cl_context context = clCreateContext(NULL, 1, &gpu, NULL, NULL, &status);
  CHECK(status);
  cl_command_queue queue = clCreateCommandQueueWithProperties(context, gpu, NULL, &status);
  CHECK(status);
  const char* source = "kernel void nothing() {}";
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
  CHECK(status);
  CHECK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
  cl_kernel kernel = clCreateKernel(program, "nothing", &status);
  CHECK(status);

  const size_t grid = 4096, workgroup = 1;
  for (int i = 0; i < 60; ++i) {
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &grid, &workgroup, 0, NULL, NULL));
    CHECK(clFlush(queue));
    usleep(2000);  // so that the runtime sends each launch as a batch of its own
  }
  CHECK(clFinish(queue));
}
