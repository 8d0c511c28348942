// Makes the HIP calls that the variable SCRIPT lists, as words of the form NAME[=NUMBER][*TIMES].
//
// Lines run in order. Neighbouring lines that begin with `&` run side by side, on new threads.
// A thread uses stream 1 until `on=N` picks another, and 0 is the null stream.
// With -DEDITED the program does the same, but its lambdas have other numbers, and its lines too.
#include <dlfcn.h>
#include <hip/hip_ext.h>
#include <hip/hip_runtime.h>
#include <unistd.h>

#include <functional>
#include <map>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include "hip_program.h"

#ifdef EDITED
#line 500
#endif

__global__ void produce(float* data) { data[threadIdx.x] = 1; }
__global__ void consume(float* data) { data[threadIdx.x] += 1; }
__global__ void repack(float* data) { data[threadIdx.x] *= 2; }
__global__ void probe(float* data) { data[threadIdx.x] = 0; }

template <int kTile>
__global__ void tiled(float* data) {
  data[threadIdx.x] = kTile;
}

template <class Operation>
__global__ void apply(float* data, Operation operation) {
  operation(data);
}

namespace {

__global__ void hidden(float* data) { data[threadIdx.x] = 3; }

constexpr size_t kCapacity = 4 << 20;
constexpr size_t kCopyBytes = 256 << 10;
constexpr size_t kRows = 30;
constexpr int kMostStreams = 9;

hipStream_t streams[kMostStreams];
hipEvent_t events[kMostStreams];
hipGraphExec_t replay;
float *device, *other_device, *pinned;
std::vector<char> pageable(kCapacity);
thread_local int current = 1;

using Actions = std::map<std::string, std::function<void(size_t)>>;

hipStream_t stream() { return streams[current]; }

void launch(void (*kernel)(float*), size_t groups, size_t size = 64) {
  hipLaunchKernelGGL(kernel, groups ? groups : 4, size, 0, stream(), device);
  CHECK(hipGetLastError());
}

void launch_lambda(size_t which) {
#ifdef EDITED
  [[maybe_unused]] const auto unused = [] __device__(float* data) { *data = 0; };
#endif
  const auto add = [] __device__(float* data) { *data += 2; };
  const auto halve = [] __device__(float* data) { *data /= 2; };
  if (which == 1) apply<<<4, 64, 0, stream()>>>(device, add);
  if (which == 2) apply<<<4, 64, 0, stream()>>>(device, halve);
  CHECK(hipGetLastError());
}

void launch_unordered(size_t) {
  hipExtLaunchKernelGGL(consume, dim3(4), dim3(64), 0, stream(), nullptr, nullptr,
                        hipExtAnyOrderLaunch, device);
  CHECK(hipGetLastError());
}

void copy(void* to, const void* from, size_t bytes, hipMemcpyKind kind) {
  CHECK(hipMemcpyAsync(to, from, bytes ? bytes : kCopyBytes, kind, stream()));
}

void copy_rows(size_t width) {
  CHECK(hipMemcpy2DAsync(device, width, pinned, width, width, kRows, hipMemcpyHostToDevice,
                         stream()));
}

void allocate(size_t) {
  void* memory;
  CHECK(hipMalloc(&memory, 4096));
}

void allocate_and_free(size_t) {
  void* memory;
  CHECK(hipMalloc(&memory, 4096));
  CHECK(hipFree(memory));
}

void allocate_pinned(size_t) {
  void* memory;
  CHECK(hipHostMalloc(&memory, 4096));
}

// HIP makes a stream's queue at its first use, and ROCr 6.3 cannot make two at once.
void create_streams(size_t count) {
  for (current = count; current > 0; --current) {
    CHECK(hipStreamCreate(&streams[current]));
    CHECK(hipEventCreateWithFlags(&events[current], hipEventDisableTiming));
    launch(produce, 0);
    CHECK(hipEventRecord(events[current], stream()));
    CHECK(hipStreamSynchronize(stream()));
  }
  current = 1;
}

void instantiate(size_t) {
  hipGraph_t graph;
  CHECK(hipStreamEndCapture(stream(), &graph));
  CHECK(hipGraphInstantiate(&replay, graph, nullptr, nullptr, 0));
}

void add_callback(size_t) {
  CHECK(hipStreamAddCallback(
      stream(), [](hipStream_t, hipError_t, void*) {}, nullptr, 0));
}

void stall(size_t) {
  std::printf("%d\n", getpid());
  std::fflush(stdout);
  sleep(60);
}

const auto push = reinterpret_cast<int (*)(const char*)>(dlsym(RTLD_DEFAULT, "roctxRangePushA"));
const auto pop = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "roctxRangePop"));
const auto pause_trace = reinterpret_cast<int (*)(long)>(dlsym(RTLD_DEFAULT, "roctxProfilerPause"));
const auto resume = reinterpret_cast<int (*)(long)>(dlsym(RTLD_DEFAULT, "roctxProfilerResume"));

const Actions actions = {
    {"[", [](size_t) { push("step"); }},
    {"(", [](size_t) { push("layer"); }},
    {"]", [](size_t) { pop(); }},
    {")", [](size_t) { pop(); }},
    {"pause", [](size_t) { pause_trace(0); }},
    {"resume", [](size_t) { resume(0); }},
    {"streams", create_streams},
    {"on", [](size_t number) { current = number; }},
    {"produce", [](size_t groups) { launch(produce, groups); }},
    {"consume", [](size_t groups) { launch(consume, groups); }},
    {"repack", [](size_t groups) { launch(repack, groups); }},
    {"probe", [](size_t groups) { launch(probe, groups); }},
    {"hidden", [](size_t groups) { launch(hidden, groups); }},
    {"tiled", [](size_t tile) { launch(tile == 16 ? tiled<16> : tiled<32>, 0); }},
    {"consume_by", [](size_t size) { launch(consume, 256 / size, size); }},
    {"consume_unordered", launch_unordered},
    {"lambda", launch_lambda},
    {"upload", [](size_t bytes) { copy(device, pinned, bytes, hipMemcpyHostToDevice); }},
    {"download", [](size_t bytes) { copy(pinned, device, bytes, hipMemcpyDeviceToHost); }},
    {"move", [](size_t bytes) { copy(other_device, device, bytes, hipMemcpyDeviceToDevice); }},
    {"upload_pageable", [](size_t n) { copy(device, pageable.data(), n, hipMemcpyHostToDevice); }},
    {"download_pageable",
     [](size_t n) { copy(pageable.data(), device, n, hipMemcpyDeviceToHost); }},
    {"upload_rows", copy_rows},
    {"read", [](size_t n) { CHECK(hipMemcpy(pageable.data(), device, n, hipMemcpyDeviceToHost)); }},
    {"write", [](size_t n) { CHECK(hipMemcpy(device, pinned, n, hipMemcpyHostToDevice)); }},
    {"fill", [](size_t bytes) { CHECK(hipMemsetAsync(device, 0, bytes, stream())); }},
    {"malloc", allocate},
    {"malloc_free", allocate_and_free},
    {"malloc_pinned", allocate_pinned},
    {"sync", [](size_t) { CHECK(hipStreamSynchronize(stream())); }},
    {"device_sync", [](size_t) { CHECK(hipDeviceSynchronize()); }},
    {"event_sync", [](size_t) { CHECK(hipEventSynchronize(events[current])); }},
    {"record", [](size_t) { CHECK(hipEventRecord(events[current], stream())); }},
    {"wait", [](size_t number) { CHECK(hipStreamWaitEvent(stream(), events[number], 0)); }},
    {"query", [](size_t) { (void)hipEventQuery(events[current]), (void)hipGetLastError(); }},
    {"callback", add_callback},
    {"capture", [](size_t) { CHECK(hipStreamBeginCapture(stream(), hipStreamCaptureModeGlobal)); }},
    {"instantiate", instantiate},
    {"replay", [](size_t) { CHECK(hipGraphLaunch(replay, stream())); }},
    {"sleep", [](size_t microseconds) { usleep(microseconds); }},
    {"stall", stall},
    {"exit", [](size_t status) { std::exit(status); }},
};

size_t number_after(char sign, const std::string& word, size_t otherwise) {
  const size_t at = word.find(sign);
  return at == std::string::npos ? otherwise : std::stoul(word.substr(at + 1));
}

void run_line(const std::string& line) {
  std::istringstream words(line);
  for (std::string word; words >> word;) {
    const auto& action = actions.at(word.substr(0, word.find_first_of("=*")));
    for (size_t left = number_after('*', word, 1); left; --left) action(number_after('=', word, 0));
  }
}

}  // namespace

int main() {
  CHECK(hipMalloc(&device, kCapacity));
  CHECK(hipMalloc(&other_device, kCapacity));
  CHECK(hipHostMalloc(&pinned, kCapacity));
  std::istringstream script(std::getenv("SCRIPT"));
  std::vector<std::thread> threads;
  const auto join = [&threads] {
    for (std::thread& thread : threads) thread.join();
    threads.clear();
  };
  for (std::string line; std::getline(script, line);) {
    if (line[0] == '&') {
      threads.emplace_back(run_line, line.substr(1));
    } else {
      join();
      run_line(line);
    }
  }
  join();
  CHECK(hipDeviceSynchronize());
}
