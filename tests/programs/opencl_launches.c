// Compiles a kernel through OpenCL and launches it 12 times. Prints what came back from the GPU.
#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) check((call), #call)

enum { kCount = 1024 };

static void check(cl_int status, const char* call) {
  if (status == CL_SUCCESS) return;
  fprintf(stderr, "%s failed with status %d\n", call, status);
  exit(1);
}

static cl_kernel compile(cl_context context) {
  const char* source = "kernel void mark(global int* out) { out[get_global_id(0)] = 1; }";
  cl_int status;
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
  CHECK(status);
  CHECK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
  cl_kernel kernel = clCreateKernel(program, "mark", &status);
  CHECK(status);
  return kernel;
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

  static int sent[kCount], received[kCount];
  for (int i = 0; i < kCount; ++i) sent[i] = i;
  cl_mem kept = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof sent, NULL, &status);
  CHECK(status);
  cl_mem scratch = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof sent, NULL, &status);
  CHECK(status);
  CHECK(clEnqueueWriteBuffer(queue, kept, CL_TRUE, 0, sizeof sent, sent, 0, NULL, NULL));

  // The kernel writes only to `scratch`, so the output is the same on any GPU.
  cl_kernel kernel = compile(context);
  CHECK(clSetKernelArg(kernel, 0, sizeof scratch, &scratch));
  for (size_t groups = 1; groups <= 12; ++groups) {
    const size_t workgroup = 64, grid = groups * workgroup;
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &grid, &workgroup, 0, NULL, NULL));
  }
  CHECK(clEnqueueReadBuffer(queue, kept, CL_TRUE, 0, sizeof sent, received, 0, NULL, NULL));
  CHECK(clFinish(queue));

  long sum = 0;
  for (int i = 0; i < kCount; ++i) sum += received[i];
  printf("%ld\n", sum);
}
