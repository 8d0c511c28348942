// Runs each function on the host and on the GPU with the same inputs, and each kernel beside a loop
// that does the same. It prints each name with the number of results that differ.
#include <hip/hip_fp16.h>

#include <cmath>
#include <cstdint>
#include <cstring>
#include <vector>

#include "hip_program.h"

#pragma clang fp contract(off)  // the host would round a product that the GPU fuses

#define BOTH __host__ __device__
#define CALLED __host__ __device__ __attribute__((noinline))

constexpr int kGroup = 192;
constexpr int kCount = 1000;  // so the last wave is not full
using Word = unsigned long long;
using Words = std::vector<Word>;

template <typename To, typename From>
BOTH To bits(From from) {
  To to{};
  __builtin_memcpy(&to, &from, sizeof to < sizeof from ? sizeof to : sizeof from);
  return to;
}

BOTH Word mix(Word hash, Word value) { return (hash ^ hash >> 29) * 0x9e3779b97f4a7c15 + value; }
BOTH Word mix(Word hash, float value) { return mix(hash, value != value ? 0 : bits<Word>(value)); }
BOTH Word mix(Word hash, double value) { return mix(hash, value != value ? 0 : bits<Word>(value)); }

template <typename T>
BOTH Word integers(Word x, Word y) {
  const T a = x, b = y, divisor = b == 0 || b == T(-1) ? 7 : b;
  Word hash = 0;
  const T results[] = {T(a / divisor), T(a % divisor),
                       T(a / 10),      T(Word(a) * b),
                       T(a >> y % 8),  T(Word(a) << y % 64),
                       a < b ? a : b,  T(Word(a) - b),
                       T(~a & b),      T(__builtin_clzll(x | 1) + __builtin_popcountll(y))};
  for (const T result : results) hash = mix(hash, Word(result));
  return hash;
}

BOTH Word wide_integers(Word x, Word y) {
  const auto product = static_cast<unsigned __int128>(x) * y;
  return Word(product >> y % 128) + Word(product >> 64);
}

// Any bit pattern is an input, so denormals, infinities and NaNs are too.
template <typename T>
BOTH Word floats(Word x, Word y) {
  const T a = bits<T>(x), b = bits<T>(y), c = T(int64_t(x)), d = T(y);
  Word hash = a < b;
  const T results[] = {a + b,
                       a * b,
                       a / b,
                       c / d,
                       std::fma(c, d, -c * d),
                       std::rint(a),
                       std::floor(b),
                       T(float(a)),
                       std::fmod(c, d + 1),
                       T(int(x)),
                       T(int64_t(c / 3)),
                       std::ldexp(a, int(y % 64) - 32)};
  for (const T result : results) hash = mix(hash, result);
  return hash;
}

// The host has no arithmetic on halves, so each result is rounded from a float.
BOTH float rounded_to_half(float value) {
  const float unit = std::ldexp(1.0f, std::fmax(std::logb(value), -14.0f) - 10);
  return std::rint(value / unit) * unit;
}

BOTH Word halves(Word x, Word y) {
  const float a = rounded_to_half(int(x % 4001) / 97.0f), b = rounded_to_half(y % 999 / 64.0f + 1);
#ifdef __HIP_DEVICE_COMPILE__
  const __half2 sums = __hadd2(__floats2half2_rn(a, b), __floats2half2_rn(b, -a));
  const float results[] = {__low2float(sums), __high2float(sums),
                           __half2float(__hmul(__float2half(a), __float2half(b)))};
#else
  const float results[] = {rounded_to_half(a + b), rounded_to_half(b - a), rounded_to_half(a * b)};
#endif
  return mix(mix(mix(0, results[0]), results[1]), results[2]);
}

struct Mixed {
  char letter;
  double weight;
  short counts[5];
};

CALLED Mixed shifted(Mixed from, const int& by) {
  for (short& count : from.counts) count += from.letter++ * by;
  from.weight *= by;
  return from;
}

BOTH Word structures(Word x, Word y) {
  const Mixed made = shifted({char(x % 100), double(y), {1, 2, short(y), 4, short(x)}}, y % 50);
  return mix(mix(made.letter, made.weight), Word(made.counts[x % 5]));
}

CALLED Word fibonacci(unsigned n) { return n < 2 ? n : fibonacci(n - 1) + 3 * fibonacci(n - 2); }
BOTH Word recursion(Word x, Word) { return fibonacci(x % 7); }

CALLED Word sum(Word x, Word y) { return x + y; }
CALLED Word product(Word x, Word y) { return x * y; }
BOTH Word function_pointers(Word x, Word y) {
  Word (*volatile chosen)(Word, Word) = x % 3 ? sum : product;  // the lanes disagree
  return chosen(x, y);
}

template <int size>
BOTH Word private_array(Word x, Word y) {
  unsigned table[size];
  for (int i = 0; i < size; ++i) table[i] = i * y;
  for (Word rest = x; rest != 0; rest /= size) table[rest % size] += table[(rest + y) % size] + 1;
  return mix(table[y % size], Word(table[x % size]));
}

// The libraries differ in their last bits, so the results are compared as numbers.
template <typename T>
BOTH Word library(Word x, Word y) {
  const T a = T(x % 100000) / 10000 + T(0.01), huge = std::ldexp(a, y % (sizeof(T) * 28));
  switch (y % 12) {
    case 0:
      return bits<Word>(double(std::exp(a)));
    case 1:
      return bits<Word>(double(std::log(huge)));
    case 2:
      return bits<Word>(double(std::sin(a)));
    case 3:
      return bits<Word>(double(std::cos(huge)));
    case 4:
      return bits<Word>(double(std::pow(a, T(2.7))));
    case 5:
      return bits<Word>(double(std::sqrt(huge)));
    case 6:
      return bits<Word>(double(std::atan2(a, T(3))));
    case 7:
      return bits<Word>(double(std::tanh(a)));
    case 8:
      return bits<Word>(double(std::erf(a)));
    case 9:
      return bits<Word>(double(std::cbrt(huge)));
    case 10:
      return bits<Word>(double(std::sin(T(std::ldexp(a, x % (sizeof(T) == 4 ? 120 : 1015))))));
    default:
      return bits<Word>(double(std::log1p(a)));
  }
}

__device__ int item() { return blockIdx.x * kGroup + threadIdx.x; }

template <Word (*function)(Word, Word)>
__global__ void apply(const Word* in, Word* out) {
  if (item() < kCount) out[item()] = function(in[item()], in[item() + kCount]);
}

__global__ void shuffles(const Word* in, Word* out) {
  const Word own = in[item()];
  const Word result = __shfl_xor(own, 5) + 3 * __shfl_up(own, 2) + 5 * __shfl(own, own % 64) +
                      7 * __shfl_down(own, 3, 16) + __ballot(own % 2);
  if (item() < kCount) out[item()] = result;
}

Word shuffles_at(const Words& in, int i) {
  const int first = i - i % 64;
  Word ballot = 0;
  for (int lane = 0; lane < 64; ++lane) ballot |= in[first + lane] % 2 << lane;
  return in[i ^ 5] + 3 * in[i % 64 < 2 ? i : i - 2] + 5 * in[first + in[i] % 64] +
         7 * in[i % 16 < 13 ? i + 3 : i] + ballot;
}

__global__ void shared_memory(const Word* in, Word* out) {
  extern __shared__ Word copied[];
  __shared__ unsigned counts[4];
  if (threadIdx.x < 4) counts[threadIdx.x] = 0;
  const Word own = copied[threadIdx.x] = in[item()];
  __syncthreads();
  atomicAdd(&counts[own % 4], 1);
  if (threadIdx.x >= 128) return;  // a wave that has ended holds up no barrier
  __syncthreads();
  if (item() < kCount) out[item()] = copied[kGroup - 1 - threadIdx.x] + counts[own % 4];
}

Word shared_memory_at(const Words& in, int i) {
  const int first = i - i % kGroup;
  Word result = in[first + kGroup - 1 - i % kGroup];
  for (int n = first; n < first + kGroup; ++n) result += in[n] % 4 == in[i] % 4;
  return i % kGroup < 128 ? result : 0;
}

__global__ void atomics(const Word* in, Word* out) {
  if (item() >= kCount) return;
  const Word own = in[item()];
  atomicAdd(&out[0], own);
  atomicMax(&out[1], own);
  atomicXor(&out[2], own);
  atomicAdd(reinterpret_cast<double*>(&out[3]), own % 100);
  atomicAdd(reinterpret_cast<float*>(&out[4]), own % 100);
  atomicAdd(&out[6 + atomicAdd(&out[5], 1) / 2], 1);  // each ticket is drawn once
}

Word atomics_at(const Words& in, int i) {
  Word total = 0, largest = 0, parity = 0, small = 0;
  for (int n = 0; n < kCount; ++n) {
    total += in[n], largest = std::max(largest, in[n]), parity ^= in[n], small += in[n] % 100;
  }
  const Word first[] = {total, largest, parity, bits<Word>(double(small)), bits<Word>(float(small)),
                        kCount};
  return i < 6 ? first[i] : 2 * (i < 6 + kCount / 2);
}

// A grid of 2 x 1 x 5 work-groups of 5 x 10 x 2, in which each work-item finds its own place.
__global__ void dimensions(const Word* in, Word* out) {
  const int group = blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
  const int i = group * 100 + threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
  out[i] += in[i];
}

Words input(2 * kCount);
Word *in, *out;

template <typename Expected>
void compare(const char* name, void (*kernel)(const Word*, Word*), Expected expected,
             double error = 0, dim3 grid = (kCount + kGroup - 1) / kGroup, dim3 group = kGroup) {
  Words found(kCount);
  CHECK(hipMemset(out, 0, kCount * sizeof(Word)));
  hipLaunchKernelGGL(kernel, grid, group, kGroup * sizeof(Word), 0, in, out);
  CHECK(hipMemcpy(found.data(), out, kCount * sizeof(Word), hipMemcpyDeviceToHost));
  int wrong = 0;
  for (int i = 0; i < kCount; ++i) {
    const Word wanted = expected(input, i);
    if (found[i] == wanted) continue;
    if (std::abs(bits<double>(found[i]) / bits<double>(wanted) - 1) < error) continue;
    if (wrong++ == 0) {
      std::fprintf(stderr, "%s(%#llx, %#llx) at %d is %#llx, not %#llx\n", name, input[i],
                   input[i + kCount], i, found[i], wanted);
    }
  }
  std::printf("%s %d\n", name, wrong);
}

template <Word (*function)(Word, Word)>
void compare(const char* name, double error = 0) {
  const auto expected = [](const Words& all, int i) { return function(all[i], all[i + kCount]); };
  compare(name, apply<function>, expected, error);
}

int main() {
  Word state = 1;
  for (Word& value : input) {
    state = mix(state, Word{1});
    value = Word(int64_t(mix(state, state)) >> (state >> 40) % 3 * (state >> 50) % 64);
  }
  CHECK(hipMalloc(&in, input.size() * sizeof(Word)));
  CHECK(hipMalloc(&out, kCount * sizeof(Word)));
  CHECK(hipMemcpy(in, input.data(), input.size() * sizeof(Word), hipMemcpyHostToDevice));

  compare<integers<int8_t>>("int8");
  compare<integers<uint16_t>>("uint16");
  compare<integers<int32_t>>("int32");
  compare<integers<uint32_t>>("uint32");
  compare<integers<int64_t>>("int64");
  compare<integers<uint64_t>>("uint64");
  compare<wide_integers>("uint128");
  compare<floats<float>>("float");
  compare<floats<double>>("double");
  compare<halves>("half");
  compare<library<float>>("float_library", 6e-7);
  compare<library<double>>("double_library", 1e-15);
  compare<structures>("structures");
  compare<recursion>("recursion");
  compare<function_pointers>("function_pointers");
  compare<private_array<8>>("small_array");
  compare<private_array<150>>("large_array");
  compare("shuffles", shuffles, shuffles_at);
  compare("shared_memory", shared_memory, shared_memory_at);
  compare("atomics", atomics, atomics_at);
  const auto copied = [](const Words& all, int i) { return all[i]; };
  compare("dimensions", dimensions, copied, 0, dim3(2, 1, 5), dim3(5, 10, 2));
}
