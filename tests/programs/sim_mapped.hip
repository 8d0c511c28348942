// Maps two blocks side by side, fills around their seam, and maps them again the other way round.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

#define CHECK(call)                                                  \
  if (const hipError_t error = (call); error != hipSuccess) {        \
    std::fprintf(stderr, "%s: %s\n", #call, hipGetErrorName(error)); \
    std::exit(1);                                                    \
  }

constexpr size_t kBlock = 2 << 20;
constexpr hipMemLocation kGpu{hipMemLocationTypeDevice, 0};
char* base;

void map(size_t position, hipMemGenericAllocationHandle_t block) {
  const hipMemAccessDesc access{kGpu, hipMemAccessFlagsProtReadWrite};
  CHECK(hipMemMap(base + position * kBlock, kBlock, 0, block, 0));
  CHECK(hipMemSetAccess(base + position * kBlock, kBlock, &access, 1));
}

// Prints the first and last byte of each block.
void show() {
  std::vector<char> bytes(2 * kBlock);
  for (const size_t start : {size_t{0}, kBlock}) {
    CHECK(hipMemcpy(&bytes[start], base + start, kBlock, hipMemcpyDeviceToHost));
  }
  std::printf("%d %d %d %d\n", bytes.front(), bytes[kBlock - 1], bytes[kBlock], bytes.back());
}

int main() {
  // HIP 6 reordered hipMemAllocationProp, and only HIP 6 implements these calls.
  struct {
    hipMemAllocationType type = hipMemAllocationTypePinned;
    hipMemAllocationHandleType handle_type = hipMemHandleTypeNone;
    hipMemLocation location = kGpu;
    uint64_t rest[2] = {};
  } properties;
  hipMemGenericAllocationHandle_t blocks[2];
  CHECK(hipMemAddressReserve(reinterpret_cast<void**>(&base), 2 * kBlock, 0, nullptr, 0));
  for (size_t i = 0; i < 2; ++i) {
    CHECK(
        hipMemCreate(&blocks[i], kBlock, reinterpret_cast<hipMemAllocationProp*>(&properties), 0));
    map(i, blocks[i]);
  }
  CHECK(hipMemset(base + kBlock - 64, 7, 64));
  CHECK(hipMemset(base + kBlock, 7, 64));
  show();

  for (size_t i = 0; i < 2; ++i) CHECK(hipMemUnmap(base + i * kBlock, kBlock));
  for (size_t i = 0; i < 2; ++i) map(i, blocks[1 - i]);
  std::printf("swapped ");
  show();
  for (size_t i = 0; i < 2; ++i) CHECK(hipMemUnmap(base + i * kBlock, kBlock));
  for (const auto block : blocks) CHECK(hipMemRelease(block));
  CHECK(hipMemAddressFree(base, 2 * kBlock));
}
