// findings SCENE...: patterns that a rule of the findings must report, and near misses of them.
//
// Each scene runs in a process of its own, whose RANK is the scene's position.
#include <sys/wait.h>
#include <unistd.h>

#include <functional>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "hip_program.h"

__global__ void produce(float* data) { data[threadIdx.x] = 1; }
__global__ void refine(float* data) { data[threadIdx.x] *= 2; }
__global__ void consume(float* data) { data[threadIdx.x] += 1; }
__global__ void spill(float* data) {
  volatile float local[1000];
  for (int i = 0; i < 1000; ++i) local[i] = data[i];
  data[0] = local[threadIdx.x];
}

namespace {

constexpr int kSteps = 60;
constexpr size_t kBytes = 1 << 20;

// A stream, and the memory that it works on.
struct Lane {
  Lane() {
    CHECK(hipStreamCreate(&stream));
    CHECK(hipMalloc(&device, 2 * kBytes));
    CHECK(hipHostMalloc(&pinned, kBytes));
    CHECK(hipEventCreate(&event));
  }

  void launch(void (*kernel)(float*) = produce, int blocks = 1, int threads = 64) const {
    hipLaunchKernelGGL(kernel, blocks, threads, 0, stream, device);
    CHECK(hipGetLastError());
  }
  void step(int blocks = 1) const {
    for (const auto kernel : {produce, refine, refine, refine, consume}) launch(kernel, blocks);
  }
  void upload(size_t bytes) const {
    CHECK(hipMemcpyAsync(device, pinned, bytes, hipMemcpyHostToDevice, stream));
  }
  void download() const { CHECK(hipMemcpy(pinned, device, kBytes, hipMemcpyDeviceToHost)); }
  void read_value() const {
    float value;
    CHECK(hipMemcpyAsync(&value, device, sizeof value, hipMemcpyDeviceToHost, stream));
    sync();
  }
  void upload_pageable() const {
    static const std::vector<char> data(kBytes / 4);
    CHECK(hipMemcpyAsync(device, data.data(), data.size(), hipMemcpyHostToDevice, stream));
  }
  void upload_rows(size_t width) const {
    CHECK(
        hipMemcpy2DAsync(device, width, pinned, width, width, 100, hipMemcpyHostToDevice, stream));
  }
  void move(size_t bytes) const {
    CHECK(hipMemcpyAsync(device + kBytes / 4, device, bytes, hipMemcpyDeviceToDevice, stream));
  }
  void record() const { CHECK(hipEventRecord(event, stream)); }
  void sync() const { CHECK(hipStreamSynchronize(stream)); }

  hipStream_t stream = nullptr;
  hipEvent_t event = nullptr;
  float* device = nullptr;
  float* pinned = nullptr;
};

using Step = std::function<void(const Lane&)>;
using Scene = std::function<void()>;

Scene loop(const Step& step, int steps = kSteps) {
  return [=] {
    const Lane lane;
    for (int i = 0; i < steps; ++i) step(lane);
  };
}

Scene records(int events) {
  return loop([=](const Lane& lane) {
    lane.launch();
    lane.launch();
    for (int i = 0; i < events; ++i) lane.record();
  });
}

void graph() {
  const Lane lane;
  hipGraph_t graph;
  hipGraphExec_t replay;
  CHECK(hipStreamBeginCapture(lane.stream, hipStreamCaptureModeGlobal));
  lane.step();
  CHECK(hipStreamEndCapture(lane.stream, &graph));
  CHECK(hipGraphInstantiate(&replay, graph, nullptr, nullptr, 0));
  for (int i = 0; i < kSteps; ++i) {
    CHECK(hipGraphLaunch(replay, lane.stream));
    lane.sync();
  }
}

void load_module() {
  hipModule_t module;
  CHECK(hipModuleLoad(&module, getenv("MODULE")));
}

// The same kernels as `steps`, in an order that never settles.
Scene shuffled(bool with_loads) {
  return [=] {
    const Lane lane;
    const std::vector kernels = {produce, refine, consume};
    for (int i = 0; i < 5 * kSteps; ++i) {
      if (with_loads && i % 5 == 4) load_module();
      lane.launch(kernels[__builtin_popcount(i) % 3]);
    }
  };
}

Scene threads(int streams, int blocks) {
  return [=] {
    const std::vector<Lane> lanes(streams);
    // HIP makes a stream's queue at its first use, and ROCr 6.3 cannot make two at once.
    for (const Lane& lane : lanes) lane.record();
    std::vector<std::thread> workers;
    for (int worker = 0; worker < 2; ++worker) {
      workers.emplace_back([&lane = lanes[worker % streams], blocks] {
        for (int i = 0; i < kSteps; ++i) lane.launch(produce, blocks);
      });
    }
    for (std::thread& worker : workers) worker.join();
  };
}

// One thread launches the first half of each step, and another the second.
void handed_over() {
  const Lane lane;
  for (int i = 0; i < 2; ++i) {
    for (int layer = 0; layer < kSteps; ++layer) lane.launch(produce);
    std::thread([&] {
      for (int layer = 0; layer < kSteps; ++layer) lane.launch(consume);
    }).join();
  }
}

// HIP has four queues for the streams.
Scene streams(int made, int used, int turn = 1) {
  return [=] {
    const std::vector<Lane> lanes(made);
    for (const Lane& lane : lanes) lane.record();
    for (int i = 0; i < used * kSteps; ++i) {
      for (const auto kernel : {produce, consume}) lanes[i / turn % used].launch(kernel);
    }
  };
}

void temporary(const Lane& lane) {
  void* memory;
  CHECK(hipMalloc(&memory, kBytes / 2));
  lane.step();
  CHECK(hipFree(memory));
}

// The set-up allocates, uploads and waits between its launches. The steps do none of that.
void busy_set_up() {
  const Lane lane;
  for (int i = 0; i < 20; ++i) {
    void* memory;
    CHECK(hipMalloc(&memory, kBytes));
    lane.upload_pageable();
    lane.launch(refine);
    lane.read_value();
  }
  for (int i = 0; i < kSteps; ++i) lane.step(1024);
}

Scene load_before(int step) {
  return [=] {
    const Lane lane;
    for (int i = 0; i < kSteps; ++i) {
      if (i == step) load_module();
      lane.step(1024);
    }
  };
}

std::map<std::string, Scene> scenes() {
  const Step launch = [](const Lane& lane) { lane.launch(); };
  return {
      {"launches", loop(launch)},
      {"more_launches", loop(launch, 2 * kSteps)},
      {"one_more_launch", loop(launch, kSteps + 1)},
      {"flushed_launches", [=] { setenv("AMD_OPT_FLUSH", "0", 1), loop(launch)(); }},
      {"small_queue", [=] { setenv("ROC_AQL_QUEUE_SIZE", "64", 1), loop(launch, 400)(); }},
      {"sync_each", loop([](const Lane& lane) { lane.launch(), lane.sync(); })},
      {"record_each", loop([](const Lane& lane) { lane.launch(), lane.record(); })},
      {"upload_each", loop([](const Lane& lane) { lane.upload(kBytes), lane.launch(); })},
      {"many_records", records(6)},
      {"few_records", records(5)},
      {"tiny_uploads", loop([](const Lane& lane) { lane.upload(64); })},
      {"large_uploads", loop([](const Lane& lane) { lane.upload(kBytes), lane.sync(); })},
      {"tiny_moves", loop([](const Lane& lane) { lane.move(64); })},
      {"large_moves", loop([](const Lane& lane) { lane.move(kBytes / 16); })},
      {"steps", loop([](const Lane& lane) { lane.step(), lane.sync(); })},
      {"device_steps", loop([](const Lane& lane) {
         lane.step();
         CHECK(hipDeviceSynchronize());
       })},
      {"copy_steps", loop([](const Lane& lane) { lane.step(), lane.download(); })},
      {"graph", graph},
      {"shuffled", shuffled(false)},
      {"shuffled_loads", shuffled(true)},
      {"shared_stream", threads(1, 1)},
      {"shared_stream_large", threads(1, 1024)},
      {"own_streams", threads(2, 1)},
      {"handed_over", handed_over},
      {"unused_streams", streams(4, 1)},
      {"many_streams", streams(8, 8)},
      {"streams_in_sequence", streams(8, 8, kSteps)},
      {"large_steps", loop([](const Lane& lane) { lane.step(1024), lane.sync(); })},
      {"value_steps", loop([](const Lane& lane) { lane.step(), lane.read_value(); })},
      {"pageable_steps", loop([](const Lane& lane) { lane.upload_pageable(), lane.step(); })},
      {"temporaries", loop(temporary)},
      {"busy_set_up", busy_set_up},
      {"odd_rows", loop([](const Lane& lane) { lane.upload_rows(1042), lane.sync(); }, 3)},
      {"even_rows", loop([](const Lane& lane) { lane.upload_rows(1044), lane.sync(); }, 3)},
      {"spills", loop([](const Lane& lane) { lane.launch(spill); })},
      {"lone_threads", loop([](const Lane& lane) { lane.launch(produce, 256, 1); })},
      {"one_thread", loop([](const Lane& lane) { lane.launch(produce, 1, 1); })},
      {"early_load", load_before(1)},
      {"late_load", load_before(kSteps / 2)},
      {"blocking_launches", [=] { setenv("AMD_SERIALIZE_KERNEL", "2", 1), loop(launch)(); }},
  };
}

}  // namespace

int main(int argc, char** argv) {
  for (int scene = 1; scene < argc; ++scene) {
    if (fork() == 0) {
      setenv("RANK", std::to_string(scene - 1).c_str(), 1);
      scenes().at(argv[scene])();
      CHECK(hipDeviceSynchronize());
      return 0;
    }
    int status = 0;
    if (wait(&status) < 0 || status != 0) return 1;
  }
}
