// The stand-in's device API, for hipcc. A kernel takes standin::contexts() as an argument.
#pragma once

#include "ipc_device.h"
#include "ro_device.h"

namespace standin {

// Who makes a call together: each thread for itself, all of a wave, or all of a work-group.
enum class Form { thread, wave, workgroup };

// Sends any command, by the backend that rocshmem_init chose.
template <Form form = Form::thread>
__device__ void send(const Context& context, const Command& command) {
  int thread = 0, threads = 1;
  if constexpr (form == Form::wave) {
    __threadfence();  // the other lanes may have written the source
    thread = active_lanes_before();
    threads = __popcll(active_lanes());
  } else if constexpr (form == Form::workgroup) {
    __syncthreads();
    thread = thread_in_workgroup();
    threads = blockDim.x * blockDim.y * blockDim.z;
  }
  if (context.ring == nullptr) {
    ipc::send(context, command, thread, threads);
  } else if (thread == 0) {
    ro::send(context, command);
  }
  if constexpr (form == Form::workgroup) __syncthreads();
}

// Sends a command that fetches one word, and returns the word.
__device__ inline long fetch(const Context& context, Command command) {
  long own;
  long* word = context.ring == nullptr ? &own : &context.ring->fetched[thread_in_workgroup()];
  if (command.kind == Kind::get) {
    command.dst = word;
  } else {
    command.src = word;
  }
  send(context, command);
  return *word;
}

}  // namespace standin

namespace rocshmem {

using Ctx = const standin::Context&;

#define STANDIN_MOVE(name, kind, form)                                                       \
  __device__ inline void rocshmem_ctx_##name(Ctx ctx, void* dest, const void* source,        \
                                             size_t bytes, int pe) {                         \
    if (bytes == 0) return;                                                                  \
    standin::send<standin::Form::form>(ctx, {standin::Kind::kind, pe, dest, source, bytes}); \
  }
#define STANDIN_FORMS(name, kind)       \
  STANDIN_MOVE(name, kind, thread)      \
  STANDIN_MOVE(name##_wave, kind, wave) \
  STANDIN_MOVE(name##_wg, kind, workgroup)
STANDIN_FORMS(putmem, put)
STANDIN_FORMS(putmem_nbi, put_nbi)
STANDIN_FORMS(getmem, get)
STANDIN_FORMS(getmem_nbi, get_nbi)

__device__ inline void rocshmem_ctx_long_p(Ctx ctx, long* dest, long value, int pe) {
  standin::send(ctx, {standin::Kind::p, pe, dest, nullptr, sizeof value, value});
}

__device__ inline long rocshmem_ctx_long_g(Ctx ctx, const long* source, int pe) {
  return standin::fetch(ctx, {standin::Kind::get, pe, nullptr, source, sizeof(long)});
}

__device__ inline long rocshmem_ctx_long_atomic_fetch_add(Ctx ctx, long* dest, long value, int pe) {
  return standin::fetch(ctx, {standin::Kind::amo_fop, pe, dest, nullptr, 0, value});
}

__device__ inline long rocshmem_ctx_long_atomic_compare_swap(Ctx ctx, long* dest, long expected,
                                                             long value, int pe) {
  return standin::fetch(ctx, {standin::Kind::amo_fcas, pe, dest, nullptr, 0, value, expected});
}

// Where `pe` has a symmetric variable, or null if this PE cannot load and store it.
__device__ inline void* rocshmem_ctx_ptr(Ctx ctx, void* dest, int pe) {
  return ctx.ring == nullptr ? standin::ipc::on(ctx, pe, dest) : nullptr;
}

__device__ inline void rocshmem_ctx_fence(Ctx ctx) { standin::send(ctx, {standin::Kind::fence}); }
__device__ inline void rocshmem_ctx_quiet(Ctx ctx) { standin::send(ctx, {standin::Kind::quiet}); }

__device__ inline void rocshmem_ctx_barrier_all_wg(Ctx ctx) {
  standin::send<standin::Form::workgroup>(ctx, {standin::Kind::barrier});
}

__device__ inline void rocshmem_ctx_sync_all_wg(Ctx ctx) {
  standin::send<standin::Form::workgroup>(ctx, {standin::Kind::sync});
}

__device__ inline void rocshmem_long_wait_until(long* variable, int comparison, long value) {
  // Acquire: what a peer wrote before its fence must be seen after this.
  while (!standin::compares(__atomic_load_n(variable, __ATOMIC_ACQUIRE), comparison, value)) {
  }
}

}  // namespace rocshmem
