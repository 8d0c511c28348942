// Host calls beside the application's own MPI, and functions that are awkward to patch. It is
// linked with the stand-in. With an argument, it ends by SIGKILL inside a call.
#define OMPI_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#include <mpi.h>

#include <csignal>
#include <cstdlib>

#include "../../examples/shmem_standin/standin.h"

namespace rocshmem {

// Four of its arguments are on the stack.
[[gnu::noipa]] void rocshmem_ctx_int_max_to_all(rocshmem_ctx_t, int* dest, const int*, int count,
                                                int start, int stride, int size, int* work,
                                                long* sync) {
  *dest = count + 10 * start + 100 * stride + 1000 * size + 10000 * *work + 100000 * *sync;
}

// Its value is on the stack, and its result in an x87 register.
[[gnu::noipa]] long double rocshmem_longdouble_atomic_swap(long double* dest, long double value,
                                                           int pe) {
  const long double old = *dest;
  *dest = value + pe;
  return old;
}

template <typename T>
[[gnu::noipa]] void rocshmem_p(rocshmem_ctx_t, T* dest, T value, int pe) {
  *dest = value + pe;
  rocshmem_fence();
}

[[gnu::noipa]] void rocshmem_short_wait_until(short*, int, short) { raise(SIGKILL); }

int rocshmem_int_g(const int* source, int pe);
int rocshmem_int_atomic_fetch(int* source, int pe);
void rocshmem_int_atomic_inc(int* dest, int pe);
void rocshmem_int_p(int* dest, int value, int pe);
void rocshmem_int_wait_until(int* variable, int comparison, int value);

}  // namespace rocshmem

asm(R"(
  .macro function name
    .globl \name
    .type \name, @function
    \name:
  .endm
  .pushsection .data
  forty: .long 40
  .text
  function _ZN8rocshmem14rocshmem_int_gEPKii  # starts with an operand that is relative to itself
    mov forty(%rip), %eax
    add (%rdi), %eax
    ret
  .size _ZN8rocshmem14rocshmem_int_gEPKii, . - _ZN8rocshmem14rocshmem_int_gEPKii
  function _ZN8rocshmem25rocshmem_int_atomic_fetchEPii  # starts with a short branch
    test %esi, %esi
    jz 1f
    mov (%rdi), %eax
    ret
  1: mov $-1, %eax
    ret
  .size _ZN8rocshmem25rocshmem_int_atomic_fetchEPii, . - _ZN8rocshmem25rocshmem_int_atomic_fetchEPii
  function _ZN8rocshmem14rocshmem_int_pEPiii  # three bytes, and no padding
    mov %esi, (%rdi)
    ret
  .size _ZN8rocshmem14rocshmem_int_pEPiii, 3
  function _ZN8rocshmem23rocshmem_int_wait_untilEPiii  # loops within its first bytes
    nop
  1: incl (%rdi)
    cmp %edx, (%rdi)
    jne 1b
    ret
  .size _ZN8rocshmem23rocshmem_int_wait_untilEPiii, . - _ZN8rocshmem23rocshmem_int_wait_untilEPiii
  function _ZN8rocshmem23rocshmem_int_atomic_incEPii  # is another function too
  function increment
    addl $1, (%rdi)
    nopl (%rax)
    ret
  .size _ZN8rocshmem23rocshmem_int_atomic_incEPii, . - _ZN8rocshmem23rocshmem_int_atomic_incEPii
  .popsection
)");

using namespace rocshmem;

static void expect(bool holds) {
  if (!holds) std::abort();
}

static void own_mpi() {
  static long exposed[8];
  long one = 1, sum = 0;
  MPI_Comm comm;
  MPI_Win window;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Win_create(exposed, sizeof exposed, 1, MPI_INFO_NULL, comm, &window);
  MPI_Win_lock_all(0, window);
  MPI_Put(&one, 1, MPI_LONG, 1 - rocshmem_my_pe(), 0, 1, MPI_LONG, window);
  MPI_Win_flush_all(window);
  MPI_Barrier(comm);
  MPI_Allreduce(exposed, &sum, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
  expect(sum == 2);
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
  MPI_Comm_free(&comm);
}

static void awkward_calls() {
  int number = 0, work = 5;
  long sync = 6;
  rocshmem_ctx_int_max_to_all({}, &number, &work, 1, 2, 3, 4, &work, &sync);
  expect(number == 654321);
  long double wide = 1.5;
  expect(rocshmem_longdouble_atomic_swap(&wide, 2.25, 7) == 1.5 && wide == 9.25);
  short narrow = 0;
  rocshmem_p<short>({}, &narrow, -9, 3);
  expect(narrow == -6);
  rocshmem_int_p(&number, 2, 0);
  expect(rocshmem_int_g(&number, 4) == 42);
  expect(rocshmem_int_atomic_fetch(&number, 0) == -1 && rocshmem_int_atomic_fetch(&number, 5) == 2);
  rocshmem_int_wait_until(&number, ROCSHMEM_CMP_EQ, 10);
  rocshmem_int_atomic_inc(&number, 0);
  expect(number == 11);
}

int main(int count, char**) {
  rocshmem_init();
  auto* inbox = static_cast<long*>(rocshmem_malloc(64));
  if (count > 1) rocshmem_short_wait_until(nullptr, ROCSHMEM_CMP_GT, 5);
  own_mpi();
  const long mine[3] = {1, 2, 3};
  rocshmem_long_put(inbox, mine, 3, 1 - rocshmem_my_pe());
  awkward_calls();
  rocshmem_sync_all();
  expect(inbox[2] == 3);
  rocshmem_finalize();
}
