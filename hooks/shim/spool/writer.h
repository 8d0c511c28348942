// Appends to a series of chunks. One thread at a time may use a writer.
#pragma once

#include "base/atomic.h"
#include "spool/file.h"

namespace rocproxy::spool {

class Writer {
 public:
  [[nodiscard]] size_t room() const noexcept { return end_ - cursor_; }
  [[nodiscard]] bool has_room(size_t bytes) const noexcept { return room() >= bytes; }

  // The next `bytes` of the chunk, which must have room. They count once they are committed.
  std::byte* take(size_t bytes) noexcept {
    std::byte* taken = cursor_;
    cursor_ += bytes;
    return taken;
  }

  // Shows the collector all that was taken, which must be whole records by now.
  void commit() noexcept {
    if (chunk_.entry != nullptr) publish();
  }

  // Like `commit`, for bytes that were taken through a copy of this writer. A copy stays in
  // registers, while this writer's fields would be read again after each store to a record.
  void commit_as(const Writer& copy) noexcept {
    cursor_ = copy.cursor_;
    copy.publish();
  }

  // Shows the collector what was taken and can still change. There must be a chunk.
  void show_pending() const noexcept {
    // Release: as in `publish`.
    shared(chunk_.entry->pending).store(static_cast<uint32_t>(cursor_ - chunk_.bytes), kRelease);
  }

  // The last `bytes` that were taken, or null if they are committed.
  [[nodiscard]] std::byte* last_uncommitted(size_t bytes) const noexcept {
    if (chunk_.entry == nullptr) return nullptr;
    const uint32_t committed = shared(chunk_.entry->committed).load(kRelaxed);  // our own store
    return cursor_ > chunk_.bytes + committed ? cursor_ - bytes : nullptr;
  }

  // Closes the current chunk and opens another. False if the spool has no room.
  bool advance(const Chunk& label, uint32_t bytes = kChunkBytes) noexcept;
  void close() noexcept;

 private:
  void publish() const noexcept {
    // Release: pairs with the collector's read of the mark, which comes before its read of the
    // bytes.
    shared(chunk_.entry->committed).store(static_cast<uint32_t>(cursor_ - chunk_.bytes), kRelease);
  }

  std::byte* cursor_ = nullptr;
  std::byte* end_ = nullptr;
  OpenChunk chunk_{};
  int64_t retry_at_ = 0;
};

}  // namespace rocproxy::spool
