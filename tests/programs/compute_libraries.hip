// Calls rocPRIM and rocRAND, and prints how many results differ from the host's.
#include <hip/hip_runtime.h>

#define FQUALIFIERS inline __host__ __device__  // so that the host has the generators too
#include <rocrand/rocrand.h>
#include <rocrand/rocrand_mrg32k3a.h>
#include <rocrand/rocrand_philox4x32_10.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <rocprim/device/device_radix_sort.hpp>
#include <rocprim/device/device_reduce.hpp>
#include <rocprim/device/device_scan.hpp>
#include <vector>

#include "hip_program.h"

constexpr size_t kCount = 100'004;  // dozens of work-groups, so that a scan must look back
constexpr unsigned long long kSeed = 2024;
using Words = std::vector<unsigned>;
unsigned *in, *out;

template <typename T, typename Equal = std::equal_to<T>>
void compare(const char* name, const std::vector<T>& expected, Equal equal = {}) {
  std::vector<T> found(expected.size());
  CHECK(hipMemcpy(found.data(), out, found.size() * sizeof(T), hipMemcpyDeviceToHost));
  size_t wrong = 0;
  for (size_t i = 0; i < found.size(); ++i) wrong += !equal(found[i], expected[i]);
  std::printf("%s %zu\n", name, wrong);
}

// rocPRIM's algorithms are called twice: first to learn how much storage they need.
template <typename Algorithm>
void run(Algorithm algorithm) {
  void* storage = nullptr;
  size_t bytes = 0;
  CHECK(algorithm(storage, bytes));
  CHECK(hipMalloc(&storage, bytes));
  CHECK(algorithm(storage, bytes));
}

void primitives() {
  Words input(kCount), expected(kCount);
  std::generate(input.begin(), input.end(), mrand48);
  CHECK(hipMemcpy(in, input.data(), kCount * sizeof(unsigned), hipMemcpyHostToDevice));
  const rocprim::plus<unsigned> plus;

  run([&](void* at, size_t& bytes) { return rocprim::reduce(at, bytes, in, out, kCount, plus); });
  compare("reduce", Words{std::accumulate(input.begin(), input.end(), 0U)});
  run([&](void* at, size_t& bytes) {
    return rocprim::inclusive_scan(at, bytes, in, out, kCount, plus);
  });
  std::partial_sum(input.begin(), input.end(), expected.begin());
  compare("scan", expected);
  run([&](void* at, size_t& bytes) {
    return rocprim::radix_sort_keys(at, bytes, in, out, kCount);
  });
  std::sort(input.begin(), input.end());
  compare("sort", input);
}

template <typename Generate>
void generate(rocrand_rng_type type, Generate call) {
  rocrand_generator generator = nullptr;
  if (rocrand_create_generator(&generator, type) != ROCRAND_STATUS_SUCCESS ||
      rocrand_set_seed(generator, kSeed) != ROCRAND_STATUS_SUCCESS ||
      call(generator) != ROCRAND_STATUS_SUCCESS) {
    std::exit(1);
  }
}

void random_numbers() {
  rocrand_state_philox4x32_10 philox;
  rocrand_init(kSeed, 0, 0, &philox);
  Words words(kCount);
  for (unsigned& word : words) word = rocrand(&philox);
  generate(ROCRAND_RNG_PSEUDO_PHILOX4_32_10,
           [](auto made) { return rocrand_generate(made, out, kCount); });
  compare("philox", words);

  // Each pair of words makes two normal numbers, by the transform of Box and Muller.
  std::vector<float> normal(kCount);
  for (size_t i = 0; i < kCount; i += 2) {
    const double radius = std::sqrt(-2 * std::log((words[i] + 1.0) / 0x1p32));
    const double angle = 2 * M_PI * (words[i + 1] + 1.0) / 0x1p32;
    normal[i] = radius * std::sin(angle), normal[i + 1] = radius * std::cos(angle);
  }
  generate(ROCRAND_RNG_PSEUDO_PHILOX4_32_10, [](auto made) {
    return rocrand_generate_normal(made, reinterpret_cast<float*>(out), kCount, 0, 1);
  });
  compare("normal", normal, [](float a, float b) { return std::abs(a - b) < 1e-4f; });

  // Each work-item starts a subsequence of its own, by skipping ahead.
  words.resize(1000);
  for (size_t i = 0; i < words.size(); ++i) {
    rocrand_state_mrg32k3a state;
    rocrand_init(kSeed, i, 0, &state);
    words[i] = rocrand(&state);
  }
  generate(ROCRAND_RNG_PSEUDO_MRG32K3A,
           [](auto made) { return rocrand_generate(made, out, 1000); });
  compare("mrg32k3a", words);
}

int main() {
  CHECK(hipMalloc(&in, kCount * sizeof(unsigned)));
  CHECK(hipMalloc(&out, kCount * sizeof(unsigned)));
  primitives();
  random_numbers();
}
