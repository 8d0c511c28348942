// A stand-in for rocSHMEM, which is not packaged: it has the shape that rocproxy sees, and moves
// real data. It is not rocSHMEM and holds none of its code. Kernels use device.h.
#pragma once

#include <cstddef>
#include <cstdint>

// The host API, under rocSHMEM's names.
namespace rocshmem {

struct rocshmem_ctx {
  void* context;
  void* team;
};
using rocshmem_ctx_t = rocshmem_ctx;
using rocshmem_team_t = uint64_t*;
enum rocshmem_cmps { ROCSHMEM_CMP_EQ, ROCSHMEM_CMP_NE, ROCSHMEM_CMP_GT, ROCSHMEM_CMP_GE };
inline constexpr rocshmem_ctx_t ROCSHMEM_CTX_DEFAULT{};
inline constexpr rocshmem_team_t ROCSHMEM_TEAM_WORLD{};

// ROCSHMEM_BACKEND is `ro` or `ipc`. Without it, a job on one host gets `ipc`. The PEs of a host
// take its GPUs in turn.
void rocshmem_init();
void rocshmem_finalize();
int rocshmem_my_pe();
int rocshmem_n_pes();
// Zeroed symmetric memory, which lasts until rocshmem_finalize.
void* rocshmem_malloc(size_t bytes);

void rocshmem_putmem(void* dest, const void* source, size_t bytes, int pe);
void rocshmem_putmem_nbi(void* dest, const void* source, size_t bytes, int pe);
void rocshmem_getmem(void* dest, const void* source, size_t bytes, int pe);
void rocshmem_getmem_nbi(void* dest, const void* source, size_t bytes, int pe);
void rocshmem_long_put(long* dest, const long* source, size_t count, int pe);
void rocshmem_long_put_nbi(long* dest, const long* source, size_t count, int pe);
void rocshmem_long_get(long* dest, const long* source, size_t count, int pe);
void rocshmem_long_get_nbi(long* dest, const long* source, size_t count, int pe);
void rocshmem_long_p(long* dest, long value, int pe);
long rocshmem_long_g(const long* source, int pe);
void rocshmem_double_p(double* dest, double value, int pe);
double rocshmem_double_g(const double* source, int pe);
void rocshmem_long_atomic_add(long* dest, long value, int pe);
long rocshmem_long_atomic_fetch_add(long* dest, long value, int pe);
long rocshmem_long_atomic_compare_swap(long* dest, long expected, long value, int pe);
void rocshmem_fence();
void rocshmem_quiet();
void rocshmem_barrier_all();
void rocshmem_sync_all();
void rocshmem_ctx_long_broadcast(rocshmem_ctx_t, rocshmem_team_t, long* dest, const long* source,
                                 int count, int root);
int rocshmem_ctx_long_sum_reduce(rocshmem_ctx_t, rocshmem_team_t, long* dest, const long* source,
                                 int count);
void rocshmem_long_wait_until(long* variable, int comparison, long value);
int rocshmem_long_test(long* variable, int comparison, long value);

}  // namespace rocshmem

// What kernels ask for.
namespace standin {

enum class Kind {
  put,
  p,
  get,
  put_nbi,
  get_nbi,
  amo_fop,
  amo_fcas,
  fence,
  quiet,
  finalize,
  to_all,  // 2.x
  team_reduce,
  sync,
  barrier,
  broadcast,  // 2.x
  team_broadcast,
  alltoall,
  fcollect,
  reduce_scatter,  // 3.x with 22 slots
};
inline constexpr int kKindCount = static_cast<int>(Kind::reduce_scatter) + 1;
enum class Op { sum, max, min, prod, bit_and, bit_or, bit_xor, replace };

// Atomics and collectives work on `long`, and collectives span all PEs.
struct Command {
  Kind kind;
  int pe = 0;
  void* dst = nullptr;
  const void* src = nullptr;  // of an atomic: where the old value goes
  size_t size = 0;            // bytes of a put, p or get; elements of a collective
  long value = 0;             // of a p or an atomic
  long compare = 0;
  Op op = Op::sum;
  int root = 0;
};

inline constexpr int kContexts = 32;

// Whether the layout that the library was built with has this command.
bool supports(Kind kind);
// The kContexts contexts, which a kernel takes as an argument.
struct Context;
const Context* contexts();

constexpr bool compares(long now, int comparison, long value) {
  using namespace rocshmem;
  if (comparison == ROCSHMEM_CMP_EQ) return now == value;
  if (comparison == ROCSHMEM_CMP_NE) return now != value;
  return comparison == ROCSHMEM_CMP_GT ? now > value : now >= value;
}

}  // namespace standin
