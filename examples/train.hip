// The shape of a training loop, with named ranges and a mistake for rocproxy to find: each step
// reads the gradient norms back one layer at a time. With --gather it reads them in one copy.
//
//   rocproxy trace --sim --sim-kernel-us 1500 --timing --stacks -- ./train
//   rocproxy report -o report.html
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#define CHECK(call)                                                    \
  do {                                                                 \
    const hipError_t error = (call);                                   \
    if (error != hipSuccess) {                                         \
      std::fprintf(stderr, "%s: %s\n", #call, hipGetErrorName(error)); \
      std::exit(1);                                                    \
    }                                                                  \
  } while (false)

// Weak, so that no ROCTx library is needed: rocproxy defines them, and untraced they are null.
extern "C" __attribute__((weak)) int roctxRangePushA(const char* name);
extern "C" __attribute__((weak)) int roctxRangePop();

struct Range {
  explicit Range(const char* name) {
    if (roctxRangePushA != nullptr) roctxRangePushA(name);
  }
  ~Range() {
    if (roctxRangePop != nullptr) roctxRangePop();
  }
};

constexpr unsigned kSteps = 30;
constexpr unsigned kLayers = 3;
constexpr unsigned kValues = 1 << 20;
constexpr unsigned kBlock = 256;
constexpr unsigned kBlocks = kValues / kBlock;
constexpr size_t kBytes = kValues * sizeof(float);

__device__ unsigned item() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void normalize(float* values) { values[item()] /= 255; }

__global__ void forward(float* values, const float* weights) {
  values[item()] = fmaxf(0, values[item()] * weights[item()]);
}

__global__ void backward(const float* values, float* gradients, float* norm) {
  gradients[item()] = values[item()] - 1;
  atomicAdd(norm, gradients[item()] * gradients[item()]);
}

__global__ void descend(float* weights, const float* gradients) {
  weights[item()] -= 0.01F * gradients[item()];
}

class Trainer {
 public:
  Trainer() {
    CHECK(hipStreamCreate(&loader_));
    CHECK(hipStreamCreate(&compute_));
    CHECK(hipEventCreate(&loaded_));
    CHECK(hipHostMalloc(&batch_, kBytes));
    CHECK(hipHostMalloc(&host_norms_, kLayers * sizeof(float)));
    CHECK(hipMalloc(&values_, kBytes));
    CHECK(hipMalloc(&weights_, kLayers * kBytes));
    CHECK(hipMalloc(&gradients_, kLayers * kBytes));
    CHECK(hipMalloc(&norms_, kLayers * sizeof(float)));
    CHECK(hipMemsetAsync(weights_, 0, kLayers * kBytes, compute_));
    CHECK(hipMemsetAsync(norms_, 0, kLayers * sizeof(float), compute_));
    std::memset(batch_, 0, kBytes);
  }

  void load() {
    const Range range("load");
    CHECK(hipMemcpyAsync(values_, batch_, kBytes, hipMemcpyHostToDevice, loader_));
    normalize<<<kBlocks, kBlock, 0, loader_>>>(values_);
    CHECK(hipEventRecord(loaded_, loader_));
    CHECK(hipStreamWaitEvent(compute_, loaded_, 0));
  }

  void learn() {
    const Range range("learn");
    for (unsigned layer = 0; layer < kLayers; ++layer) {
      forward<<<kBlocks, kBlock, 0, compute_>>>(values_, weights_ + layer * kValues);
    }
    for (unsigned layer = kLayers; layer-- > 0;) {
      float* gradients = gradients_ + layer * kValues;
      backward<<<kBlocks, kBlock, 0, compute_>>>(values_, gradients, norms_ + layer);
    }
    descend<<<kLayers * kBlocks, kBlock, 0, compute_>>>(weights_, gradients_);
    CHECK(hipGetLastError());
  }

  void read_norms(unsigned at_once) {
    const Range range("read norms");
    for (unsigned layer = 0; layer < kLayers; layer += at_once) {
      CHECK(hipMemcpyAsync(host_norms_ + layer, norms_ + layer, at_once * sizeof(float),
                           hipMemcpyDeviceToHost, compute_));
      CHECK(hipStreamSynchronize(compute_));
    }
  }

 private:
  hipStream_t loader_, compute_;
  hipEvent_t loaded_;
  float *batch_, *host_norms_, *values_, *weights_, *gradients_, *norms_;
};

int main(int argc, char** argv) {
  const bool gather = argc > 1 && std::strcmp(argv[1], "--gather") == 0;
  Trainer trainer;
  for (unsigned step = 0; step < kSteps; ++step) {
    const Range range("step");
    trainer.load();
    trainer.learn();
    trainer.read_norms(gather ? kLayers : 1);
  }
  std::printf("%u steps done\n", kSteps);
}
