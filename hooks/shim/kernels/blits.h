// Tells what HIP's and OpenCL's own copy and fill kernels move, from their arguments.
//
// The arguments differ between releases, and nothing says which layout a kernel has. But each
// layout states the size twice, or has a grid that follows from it. A layout is believed only if
// those agree, so a release that rocproxy does not know gets no size and never a wrong one.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/atomic.h"
#include "base/hash.h"
#include "rocproxy/spool.h"

namespace rocproxy::blits {

namespace detail {
inline constexpr unsigned kTableBits = 11;
// Open addressing. An entry is a kernel's address, with its kind in the low bits, or 0. Relaxed
// throughout: the program orders the load of a kernel before the header of its dispatch.
extern std::atomic<uint64_t> table[size_t{1} << kTableBits];
}  // namespace detail

// Takes note of any kernel that is loaded, since its address may have been a blit kernel's.
void note_kernel(uint64_t object, std::string_view symbol) noexcept;

// False for nearly every other kernel. This is all that their dispatches pay.
inline bool may_be_blit(uint64_t object) noexcept {
  return detail::table[hash(object, detail::kTableBits)].load(kRelaxed) != 0;
}

struct Moved {
  uint64_t bytes;
  spool::Direction direction;  // kNone for a fill, or if the memory does not tell
};

// What the packet moves, if it is a dispatch of such a kernel. The GPU must not have seen it yet.
std::optional<Moved> moved_by(const spool::PacketRecord& record) noexcept;

}  // namespace rocproxy::blits
