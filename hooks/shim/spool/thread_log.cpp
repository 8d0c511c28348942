#include "spool/thread_log.h"

#include <utility>

#include "base/guest.h"

namespace rocproxy::spool {
namespace {

struct Unused {
  Mutex mutex;
  ThreadLog* first = nullptr;
};

constinit Unused unused;
pthread_key_t thread_end;
bool has_thread_end = false;

void give_back(void* /*unused*/) {
  const Lock lock(unused.mutex);
  if (ThreadLog* log = std::exchange(this_thread.log, nullptr)) {
    // A thread that has ended is no longer polling, nor in the call in which it was cancelled.
    log->writer(ChunkKind::kCalls).commit();
    log->inner_calls.commit();
    log->next_unused = std::exchange(unused.first, log);
  }
}

ThreadLog* take_log() {
  const Lock lock(unused.mutex);
  if (!lock) return nullptr;
  if (!has_thread_end) has_thread_end = pthread_key_create(&thread_end, give_back) == 0;
  if (has_thread_end) pthread_setspecific(thread_end, &unused);  // any value but null
  if (unused.first != nullptr) return std::exchange(unused.first, unused.first->next_unused);
  ThreadLog* log = try_allocate<ThreadLog>(1).release();
  return log != nullptr ? std::construct_at(log) : nullptr;
}

}  // namespace

Writer* detail::make_room(ChunkKind kind, size_t bytes) noexcept {
  if (this_thread.log == nullptr) this_thread.log = take_log();
  if (this_thread.log == nullptr) return nullptr;
  Writer& writer = this_thread.log->writer(kind);
  if (writer.has_room(bytes)) return &writer;
  // Most threads write little, so each begins with a small chunk.
  bool& has_written = this_thread.log->has_written[static_cast<size_t>(kind)];
  const bool is_small = !has_written && bytes <= kSmallChunkBytes;
  Chunk label{};
  label.kind = kind;
  if (!writer.advance(label, is_small ? kSmallChunkBytes : kChunkBytes)) return nullptr;
  has_written = true;
  return &writer;
}

void forget_thread_logs() { unused = {}; }

}  // namespace rocproxy::spool
