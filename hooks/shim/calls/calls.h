// Records HIP's calls, and tells each packet which call sent it.
//
// HIP's own symbols are pointed at the shim (see redirect/redirect.h), so every caller arrives
// here, however it found the function. HIP's tracer callback and its dispatch table are left to
// other profilers.
#pragma once

#include <cstdint>
#include <optional>

#include "rocproxy/spool.h"

namespace rocproxy::spool {
class Writer;
}

namespace rocproxy::calls {

// Whether the thread is in a recorded call that lies further up the stack than `frame`.
bool is_in_call(const uint64_t* frame) noexcept;

// The records of one of RCCL's calls, during which the thread may call HIP.
class OuterCall {
 public:
  struct Facts {
    const char* name;
    size_t number;  // among RCCL's functions
    spool::CallKind kind;
    const uint64_t* stream;  // null if it takes none
    std::optional<uint64_t> bytes;
    uint64_t handle;
    const uint64_t* frame;
  };

  // `details` must last until `close`.
  void open(const Facts& facts, spool::RcclRecord& details) noexcept;
  [[nodiscard]] spool::RcclRecord& details() const noexcept { return *details_; }
  void close(int result) noexcept;

 private:
  spool::CallRecord draft_{};  // stands in if the spool has no room
  spool::CallRecord* record_ = nullptr;
  spool::RcclRecord* details_ = nullptr;
  spool::Writer* writer_ = nullptr;
};

// In a forked child.
void forget() noexcept;

}  // namespace rocproxy::calls
