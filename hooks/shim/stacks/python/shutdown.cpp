#include "stacks/python/shutdown.h"

#include <unistd.h>

#include "base/atomic.h"
#include "base/guest.h"

namespace rocproxy::stacks::python {
namespace {

struct ArenaAllocator {  // PyObjectArenaAllocator
  void* context;
  void* (*allocate)(void* context, size_t bytes);
  void (*free)(void* context, void* memory, size_t bytes);
};

struct Shutdown {
  std::atomic<int (*)()> has_begun{nullptr};
  ArenaAllocator original{};
  alignas(64) std::atomic<uint32_t> readers{0};
  std::atomic<bool> gave_up{false};
};

constinit Shutdown shutdown;

void wait_for_readers() {
  constexpr int kMostNaps = 10'000;  // a reader that a signal handler has left never ends
  constexpr int kNapMicroseconds = 100;
  const PreserveErrno preserve_errno;
  // Pairs with the increment in Reading: either we see the reader, or it sees the shutdown.
  for (int naps = 0; shutdown.readers.fetch_add(0) != 0 && !shutdown.gave_up; ++naps) {
    if (naps == kMostNaps) shutdown.gave_up = true;
    usleep(kNapMicroseconds);
  }
}

void free_arena(void* context, void* memory, size_t bytes) {
  if (shutdown.has_begun.load()() != 0) wait_for_readers();
  shutdown.original.free(context, memory, bytes);
}

}  // namespace

void delay_shutdown_for_readers(const Interpreter& interpreter) noexcept {
  ArenaAllocator wrapped{};
  interpreter.get_arena_allocator(&wrapped);
  // The program may have wrapped our function since, and the two must not call each other.
  const bool is_known = shutdown.has_begun.load() == interpreter.is_finalizing;
  if (is_known && wrapped.free != shutdown.original.free) return;
  shutdown.original = wrapped;
  shutdown.has_begun.store(interpreter.is_finalizing);
  // A single word changes, so a thread that allocates meanwhile sees a whole allocator.
  wrapped.free = free_arena;
  interpreter.set_arena_allocator(&wrapped);
}

Reading::Reading(const Interpreter& interpreter) noexcept {
  shutdown.readers.fetch_add(1);  // pairs with `wait_for_readers`
  is_allowed_ = interpreter.is_finalizing() == 0;
}

Reading::~Reading() { shutdown.readers.fetch_sub(1, kRelease); }

void forget_readers() noexcept { shutdown.readers.store(0, kRelaxed); }

}  // namespace rocproxy::stacks::python
