// The host API. Its calls never enter the rings: they call MPI on the caller's thread.
#include <dlfcn.h>

#include <cstring>
#include <string_view>

#include "backend.h"

namespace standin {

static rocshmem::Backend* backend;
static Context* all_contexts;
static Window host;
static size_t heap_used;

void Window::open(char* heap) {
  base = heap;
  // As in rocSHMEM, only the first communicator is a copy of the program's.
  static const Window* first = this;
  CALL_MPI(Comm_dup)(first == this ? MPI_COMM_WORLD : first->comm, &comm);
  CALL_MPI(Win_create)(heap, kHeapBytes, 1, MPI_INFO_NULL, comm, &handle);
  CALL_MPI(Win_lock_all)(MPI_MODE_NOCHECK, handle);
}

void Window::close() {
  CALL_MPI(Win_unlock_all)(handle);
  CALL_MPI(Win_free)(&handle);
  CALL_MPI(Comm_free)(&comm);
}

bool supports(Kind kind) { return number_of(kind) < kFirstCollective + int{kCollectives.size()}; }

const Context* contexts() { return all_contexts; }

// Up to ROCm 6.1, a PCIe GPU has no fine-grained memory without this. HIP has not started yet.
[[gnu::constructor]] static void allow_fine_grained_memory() {
  setenv("HSA_FORCE_FINE_GRAIN_PCIE", "1", 0);
}

static void start_mpi() {
#if !STANDIN_V2
  void* library = dlopen("libmpi.so", RTLD_NOW);
  require(library != nullptr, "libmpi.so was not found");
#define STANDIN_LOAD(name) \
  mpi_table.name = reinterpret_cast<decltype(&MPI_##name)>(dlsym(library, "MPI_" #name));
  STANDIN_MPI_FUNCTIONS(STANDIN_LOAD)
#endif
  int provided;
  CALL_MPI(Init_thread)(nullptr, nullptr, MPI_THREAD_MULTIPLE, &provided);
  require(provided == MPI_THREAD_MULTIPLE, "this MPI does not support threads");
}

// Picks this PE's GPU, and starts a backend on it.
static rocshmem::Backend* start_backend() {
  MPI_Comm node;
  int pes, pes_on_node, rank_on_node, gpus;
  CALL_MPI(Comm_split_type)(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  CALL_MPI(Comm_size)(MPI_COMM_WORLD, &pes);
  CALL_MPI(Comm_size)(node, &pes_on_node);
  CALL_MPI(Comm_rank)(node, &rank_on_node);
  CALL_MPI(Comm_free)(&node);
  require_hip(hipGetDeviceCount(&gpus), "looking for GPUs");
  require_hip(hipSetDevice(rank_on_node % gpus), "choosing a GPU");
  // A host thread that spins while it waits for a kernel would take a core from the proxy.
  require_hip(hipSetDeviceFlags(hipDeviceScheduleBlockingSync), "choosing how to wait");

  const bool has_ipc = pes == pes_on_node && pes <= kMostPes;
  const char* chosen = std::getenv("ROCSHMEM_BACKEND");
  const std::string_view name = chosen != nullptr ? chosen : has_ipc ? "ipc" : "ro";
  if (name == "ro") return rocshmem::make_ro_backend();
  require(name == "ipc", "ROCSHMEM_BACKEND must be ro or ipc");
  require(has_ipc, "the IPC backend needs at most 64 PEs, all on one host");
  return rocshmem::make_ipc_backend();
}

static void make_contexts() {
  all_contexts = allocate_shared<Context>(kContexts);
  for (int number = 0; number < kContexts; ++number) {
    all_contexts[number] = backend->shared;
    all_contexts[number].number = number;
    all_contexts[number].ring = backend->ring(number);
  }
}

}  // namespace standin

namespace rocshmem {

using standin::host;

void rocshmem_init() {
  standin::start_mpi();
  standin::backend = standin::start_backend();
  standin::make_contexts();
  host.open(standin::backend->heap);
}

void rocshmem_finalize() {
  host.close();
  (void)hipHostFree(standin::all_contexts);
  delete standin::backend;
  CALL_MPI(Finalize)();
}

int rocshmem_my_pe() {
  int pe;
  CALL_MPI(Comm_rank)(host.comm, &pe);
  return pe;
}

int rocshmem_n_pes() {
  int count;
  CALL_MPI(Comm_size)(host.comm, &count);
  return count;
}

void* rocshmem_malloc(size_t bytes) {
  constexpr size_t kUsable = standin::kHeapBytes - standin::kReservedBytes;
  standin::require(bytes <= kUsable - standin::heap_used, "the heap is full");
  void* memory = std::memset(host.base + standin::heap_used, 0, bytes);
  standin::heap_used += (bytes + 63) / 64 * 64;
  CALL_MPI(Barrier)(host.comm);
  return memory;
}

void rocshmem_putmem_nbi(void* dest, const void* source, size_t bytes, int pe) {
  CALL_MPI(Put)(source, bytes, MPI_CHAR, pe, host.offset(dest), bytes, MPI_CHAR, host.handle);
}

void rocshmem_getmem_nbi(void* dest, const void* source, size_t bytes, int pe) {
  CALL_MPI(Get)(dest, bytes, MPI_CHAR, pe, host.offset(source), bytes, MPI_CHAR, host.handle);
}

void rocshmem_putmem(void* dest, const void* source, size_t bytes, int pe) {
  rocshmem_putmem_nbi(dest, source, bytes, pe);
  CALL_MPI(Win_flush_local)(pe, host.handle);
}

void rocshmem_getmem(void* dest, const void* source, size_t bytes, int pe) {
  rocshmem_getmem_nbi(dest, source, bytes, pe);
  CALL_MPI(Win_flush_local)(pe, host.handle);
}

void rocshmem_long_put(long* dest, const long* source, size_t count, int pe) {
  rocshmem_putmem(dest, source, count * sizeof(long), pe);
}

void rocshmem_long_put_nbi(long* dest, const long* source, size_t count, int pe) {
  rocshmem_putmem_nbi(dest, source, count * sizeof(long), pe);
}

void rocshmem_long_get(long* dest, const long* source, size_t count, int pe) {
  rocshmem_getmem(dest, source, count * sizeof(long), pe);
}

void rocshmem_long_get_nbi(long* dest, const long* source, size_t count, int pe) {
  rocshmem_getmem_nbi(dest, source, count * sizeof(long), pe);
}

void rocshmem_long_p(long* dest, long value, int pe) {
  rocshmem_putmem(dest, &value, sizeof value, pe);
}

void rocshmem_double_p(double* dest, double value, int pe) {
  rocshmem_putmem(dest, &value, sizeof value, pe);
}

long rocshmem_long_g(const long* source, int pe) {
  long value;
  rocshmem_getmem(&value, source, sizeof value, pe);
  return value;
}

double rocshmem_double_g(const double* source, int pe) {
  double value;
  rocshmem_getmem(&value, source, sizeof value, pe);
  return value;
}

long rocshmem_long_atomic_fetch_add(long* dest, long value, int pe) {
  long old;
  CALL_MPI(Fetch_and_op)(&value, &old, MPI_LONG, pe, host.offset(dest), MPI_SUM, host.handle);
  CALL_MPI(Win_flush_local)(pe, host.handle);
  return old;
}

void rocshmem_long_atomic_add(long* dest, long value, int pe) {
  rocshmem_long_atomic_fetch_add(dest, value, pe);
}

long rocshmem_long_atomic_compare_swap(long* dest, long expected, long value, int pe) {
  long old;
  CALL_MPI(Compare_and_swap)(&value, &expected, &old, MPI_LONG, pe, host.offset(dest), host.handle);
  CALL_MPI(Win_flush_local)(pe, host.handle);
  return old;
}

void rocshmem_fence() { CALL_MPI(Win_flush_all)(host.handle); }
void rocshmem_quiet() { CALL_MPI(Win_flush_all)(host.handle); }

void rocshmem_barrier_all() {
  rocshmem_fence();
  CALL_MPI(Barrier)(host.comm);
}

void rocshmem_sync_all() {
  CALL_MPI(Win_sync)(host.handle);
  CALL_MPI(Barrier)(host.comm);
}

void rocshmem_ctx_long_broadcast(rocshmem_ctx_t, rocshmem_team_t, long* dest, const long* source,
                                 int count, int root) {
  long* buffer = rocshmem_my_pe() == root ? const_cast<long*>(source) : dest;
  CALL_MPI(Bcast)(buffer, count * sizeof(long), MPI_CHAR, root, host.comm);
}

int rocshmem_ctx_long_sum_reduce(rocshmem_ctx_t, rocshmem_team_t, long* dest, const long* source,
                                 int count) {
  return CALL_MPI(Allreduce)(source, dest, count, MPI_LONG, MPI_SUM, host.comm);
}

// As in rocSHMEM, a PE reads its own variable with an atomic that changes nothing.
int rocshmem_long_test(long* variable, int comparison, long value) {
  const int pe = rocshmem_my_pe();
  const MPI_Aint offset = host.offset(variable);
  long now;
  CALL_MPI(Fetch_and_op)(nullptr, &now, MPI_LONG, pe, offset, MPI_NO_OP, host.handle);
  CALL_MPI(Win_flush_local)(pe, host.handle);
  return standin::compares(now, comparison, value);
}

void rocshmem_long_wait_until(long* variable, int comparison, long value) {
  standin::Patience patience;
  while (!rocshmem_long_test(variable, comparison, value)) patience.wait();
}

}  // namespace rocshmem
