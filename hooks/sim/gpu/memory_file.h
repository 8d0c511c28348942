// The sparse, nameless file that holds one process's GPU memory, as that process or a peer sees it.
//
// Ranges are shared without a server, and with nothing to clean up after a crash, because Linux's
// range locks count their users. Every process that uses a shared range has a read lock on it.
// Whoever can get a write lock knows that it was the last, and gives the pages back.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/descriptor.h"

namespace rocproxy::sim {

// Callers hold the engine's lock.
class MemoryFile {
 public:
  static constexpr const char* kName = "rocproxy-sim";

  struct Range {
    uint64_t offset;
    uint64_t size;
  };
  enum class Whose : uint8_t { kOurs, kPeers };

  MemoryFile(Descriptor file, Whose whose) : file_(std::move(file)), whose_(whose) {}

  // Opens the file behind a descriptor anew, so that it has locks of its own.
  static Descriptor reopen(int fd, int flags);

  [[nodiscard]] int fd() const { return file_.get(); }
  [[nodiscard]] bool is_ours() const { return whose_ == Whose::kOurs; }

  // Adds a range to the end of our file. Offsets are never used twice.
  std::optional<Range> append(uint64_t size);
  // Locks all of our file, before a peer learns of it. Returns false if it cannot.
  bool begin_sharing();

  // Returns null on failure. A peer's range stays locked for as long as it is mapped.
  [[nodiscard]] std::byte* map(Range range) const;
  // Lets go of a range that is no longer mapped.
  void release(Range range);
  // Gives back the pages whose last user has died.
  void sweep();

 private:
  bool discard_if_unused(Range range) const;
  void discard_unused_parts(Range range) const;
  void discard(Range range) const;

  Descriptor file_;
  Whose whose_;
  uint64_t size_ = 0;  // of our file
  bool is_shared_ = false;
  std::vector<Range> lent_;  // freed here, but still used by a peer
  bool owner_has_died_ = false;
};

}  // namespace rocproxy::sim
