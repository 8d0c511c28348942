// Fixed-size records that any thread may write without a lock: each thread has chunks of its own.
#pragma once

#include <cstring>

#include "base/thread.h"
#include "spool/writer.h"

namespace rocproxy::spool {

// When its thread ends, a log goes to the next new thread with its chunks still open. So the spool
// grows with the threads alive at one time, not with all that ever ran.
struct ThreadLog {
  Writer& writer(ChunkKind kind) { return writers[static_cast<size_t>(kind)]; }

  Writer writers[kChunkKinds];
  Writer inner_calls;  // for the HIP calls that are made while another is open
  bool has_written[kChunkKinds] = {};
  ThreadLog* next_unused = nullptr;
};

namespace detail {
// The calling thread's writer with room for `bytes`, or null.
[[gnu::cold]] Writer* make_room(ChunkKind kind, size_t bytes) noexcept;
}  // namespace detail

// The calling thread's writer as it is, or null if the thread has none yet.
inline Writer* current_writer(ChunkKind kind) noexcept {
  ThreadLog* log = this_thread.log;
  return log != nullptr ? &log->writer(kind) : nullptr;
}

// Like `make_room`, without a call while there is room.
inline Writer* thread_writer(ChunkKind kind, size_t bytes) noexcept {
  Writer* writer = current_writer(kind);
  if (writer == nullptr || !writer->has_room(bytes)) [[unlikely]] {
    return detail::make_room(kind, bytes);
  }
  return writer;
}

// Commits one record. False if the spool has no room for it.
template <typename Record>
[[nodiscard]] bool append(ChunkKind kind, const Record& record) noexcept {
  Writer* writer = thread_writer(kind, sizeof record);
  if (writer == nullptr) return false;
  std::memcpy(writer->take(sizeof record), &record, sizeof record);
  writer->commit();
  return true;
}

// In a forked child.
void forget_thread_logs();

}  // namespace rocproxy::spool
