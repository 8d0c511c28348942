// opencl_waits flush|finish WORKGROUP: 60 launches, each followed by that call and by other work.
#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(call) check((call), #call)

static void check(cl_int status, const char* call) {
  if (status == CL_SUCCESS) return;
  fprintf(stderr, "%s failed with status %d\n", call, status);
  exit(1);
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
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

  const size_t grid = 4096, workgroup = strtoul(argv[2], NULL, 10);
  for (int i = 0; i < 60; ++i) {
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &grid, &workgroup, 0, NULL, NULL));
    CHECK(strcmp(argv[1], "flush") == 0 ? clFlush(queue) : clFinish(queue));
    usleep(2000);
  }
  CHECK(clFinish(queue));
}
