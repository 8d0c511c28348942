// The GPU's side of the IPC backend: it loads, stores and uses atomics on its peers' heaps.
#pragma once

#include <hip/hip_runtime.h>

#include "context.h"

namespace standin::ipc {

// Where a symmetric variable of `pe` is mapped in this process.
template <typename T>
__device__ T* on(const Context& context, int pe, T* address) {
  return (T*)(context.heaps[pe] + ((const char*)address - context.heaps[context.my_pe]));
}

// `threads` threads share the copy, and this one is number `thread`.
__device__ inline void copy(void* to, const void* from, size_t bytes, int thread, int threads) {
  const auto in_units_of = [&](auto unit) {
    using Unit = decltype(unit);
    for (size_t index = thread; index < bytes / sizeof unit; index += threads) {
      static_cast<Unit*>(to)[index] = static_cast<const Unit*>(from)[index];
    }
  };
  const bool aligned = (uintptr_t(to) | uintptr_t(from) | bytes) % sizeof(long) == 0;
  aligned ? in_units_of(long{}) : in_units_of(char{});
}

// As in rocSHMEM, a PE tells the others by a store, and spins on its own heap.
__device__ inline void barrier(const Context& context) {
  const long reached = context.arrivals[context.my_pe] + 1;
  for (int pe = 0; pe < context.pes; ++pe) {
    // Release: pairs with that PE's acquire below.
    __atomic_store_n(on(context, pe, context.arrivals + context.my_pe), reached, __ATOMIC_RELEASE);
  }
  for (int pe = 0; pe < context.pes; ++pe) {
    while (__atomic_load_n(context.arrivals + pe, __ATOMIC_ACQUIRE) < reached) {
    }
  }
}

// Carries out a command. Several threads share a put or a get, and one does anything else.
__device__ inline void send(const Context& context, const Command& command, int thread,
                            int threads) {
  const auto remote = [&](auto* address) { return on(context, command.pe, address); };
  const auto give_back = [&](long old) { *(long*)command.src = old; };
  long* const word = static_cast<long*>(command.dst);
  switch (command.kind) {
    case Kind::put:
    case Kind::put_nbi:
      return copy(remote(command.dst), command.src, command.size, thread, threads);
    case Kind::get:
    case Kind::get_nbi:
      return copy(command.dst, remote(command.src), command.size, thread, threads);
    default:
      if (thread != 0) return;
  }
  switch (long expected = command.compare; command.kind) {
    case Kind::p:
      if (command.size != sizeof(long)) break;
      return __atomic_store_n(remote(word), command.value, __ATOMIC_RELAXED);
    case Kind::amo_fop:
      if (command.op != Op::sum) break;
      return give_back(__atomic_fetch_add(remote(word), command.value, __ATOMIC_SEQ_CST));
    case Kind::amo_fcas:
      __atomic_compare_exchange_n(remote(word), &expected, command.value, false, __ATOMIC_SEQ_CST,
                                  __ATOMIC_SEQ_CST);
      return give_back(expected);
    case Kind::fence:
    case Kind::quiet:
      return __threadfence_system();  // a copy is done when it returns
    case Kind::sync:
    case Kind::barrier:
      return barrier(context);
    default:
      break;
  }
  __builtin_trap();  // this backend has only what device.h has a name for
}

}  // namespace standin::ipc
