// patterns PATTERN [ADDITION]: 20 steps of a common way to use HIP.
//
// Every pattern has one place in each step where two launches follow each other on a stream.
// ADDITION puts a `launch`, a `copy` or a `sync` between them.
#include <functional>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "hip_program.h"

__global__ void produce(float* data) { data[threadIdx.x] = 1; }
__global__ void consume(float* data) { data[threadIdx.x] += 1; }

namespace {

constexpr int kSteps = 20;
constexpr int kThreads = 4;
constexpr size_t kBytes = 1 << 20;

std::string addition;

// A stream, and the memory that it works on.
struct Lane {
  explicit Lane(bool own_stream = true) {
    if (own_stream) CHECK(hipStreamCreate(&stream));
    CHECK(hipMalloc(&device, kBytes));
    CHECK(hipHostMalloc(&pinned, kBytes));
  }

  void launch(void (*kernel)(float*)) const {
    hipLaunchKernelGGL(kernel, 1, 64, 0, stream, device);
    CHECK(hipGetLastError());
  }
  void upload() const {
    CHECK(hipMemcpyAsync(device, pinned, kBytes, hipMemcpyHostToDevice, stream));
  }
  void download() const {
    CHECK(hipMemcpyAsync(pinned, device, kBytes, hipMemcpyDeviceToHost, stream));
  }
  void sync() const { CHECK(hipStreamSynchronize(stream)); }

  void launch_pair() const {
    launch(produce);
    if (addition == "launch") launch(produce);
    if (addition == "copy") upload();
    if (addition == "sync") sync();
    launch(consume);
  }

  hipStream_t stream = nullptr;
  float* device = nullptr;
  float* pinned = nullptr;
};

void repeat(const std::function<void()>& step) {
  for (int i = 0; i < kSteps; ++i) step();
  CHECK(hipDeviceSynchronize());
}

void events() {
  const Lane first, second;
  hipEvent_t produced, consumed;
  CHECK(hipEventCreate(&produced));
  CHECK(hipEventCreate(&consumed));
  repeat([&] {
    first.launch_pair();
    CHECK(hipEventRecord(produced, first.stream));
    CHECK(hipStreamWaitEvent(second.stream, produced, 0));
    second.launch(consume);
    CHECK(hipEventRecord(consumed, second.stream));
    CHECK(hipStreamWaitEvent(first.stream, consumed, 0));
  });
}

void pinned_copies() {
  const Lane lane;
  repeat([&] {
    lane.upload();
    lane.launch_pair();
    lane.download();
    lane.sync();
  });
}

void graphs() {
  const Lane lane;
  hipGraph_t graph;
  hipGraphExec_t replay;
  CHECK(hipStreamBeginCapture(lane.stream, hipStreamCaptureModeGlobal));
  for (int node = 0; node < 3; ++node) lane.launch(consume);
  CHECK(hipStreamEndCapture(lane.stream, &graph));
  CHECK(hipGraphInstantiate(&replay, graph, nullptr, nullptr, 0));
  repeat([&] {
    CHECK(hipGraphLaunch(replay, lane.stream));
    lane.launch_pair();
    lane.sync();
  });
}

void threads() {
  const std::vector<Lane> lanes(kThreads);
  // HIP makes a stream's queue at its first use, and ROCr 6.3 cannot make two at once.
  for (const Lane& lane : lanes) {
    lane.launch(produce);
    lane.sync();
  }
  std::vector<std::thread> workers;
  for (const Lane& lane : lanes) {
    workers.emplace_back([&lane] {
      for (int i = 0; i < kSteps; ++i) {
        lane.launch_pair();
        lane.sync();
      }
    });
  }
  for (std::thread& worker : workers) worker.join();
}

void null_stream() {
  const Lane null(false), other;
  repeat([&] {
    null.launch(produce);
    other.launch_pair();
  });
}

void callbacks() {
  const Lane first, second;
  hipEvent_t done;
  CHECK(hipEventCreate(&done));
  repeat([&] {
    first.launch_pair();
    CHECK(hipStreamAddCallback(
        first.stream, [](hipStream_t, hipError_t, void*) {}, nullptr, 0));
    CHECK(hipEventRecord(done, first.stream));
    CHECK(hipStreamWaitEvent(second.stream, done, 0));
    second.launch(consume);
  });
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> patterns = {
      {"events", events},   {"pinned_copies", pinned_copies}, {"graphs", graphs},
      {"threads", threads}, {"null_stream", null_stream},     {"callbacks", callbacks}};
  if (argc > 2) addition = argv[2];
  patterns.at(argv[1])();
}
