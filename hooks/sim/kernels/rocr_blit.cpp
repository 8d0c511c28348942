#include "kernels/rocr_blit.h"

#include <array>

namespace rocproxy::sim {
namespace {

// ROCr gives each kernel a page, with an empty descriptor that the code follows directly.
constexpr int64_t kEntryOffset = 256;
constexpr uint32_t kFillItemsPerUnit = 64;  // the copies have four times as much

struct FillArguments {
  uint64_t start;
  uint64_t tail_start;
  uint64_t end;
  std::array<std::byte, 4> value;
};

struct Cursor {
  uint64_t source;
  uint64_t destination;
};

// A copy runs in phases of different widths, each of which starts where the last one ends.
template <size_t kPhases>
struct CopyArguments {
  std::array<Cursor, kPhases> phases;
  Cursor end;
};
using AlignedCopy = CopyArguments<4>;
using MisalignedCopy = CopyArguments<2>;

}  // namespace

bool is_rocr_blit(const Memory& memory, uint64_t kernel_object) {
  const auto& descriptor = memory.at<aql::KernelDescriptor>(kernel_object);
  return kernel_object % kPageBytes == 0 && descriptor.group_segment_fixed_size == 0 &&
         descriptor.private_segment_fixed_size == 0 && descriptor.kernarg_size == 0 &&
         descriptor.kernel_code_entry_byte_offset == kEntryOffset;
}

// Argument blocks are reused uncleared, so only the grid and the first cursor tell the three apart.
void run_rocr_blit(const Memory& memory, const aql::Dispatch& dispatch, unsigned compute_units) {
  const uint64_t arguments = dispatch.kernarg_address;
  if (dispatch.grid_size[0] == kFillItemsPerUnit * compute_units) {
    const auto& fill = memory.at<FillArguments>(arguments);
    memory.fill(fill.start, fill.end - fill.start, fill.value);
    return;
  }
  const Cursor start = memory.at<Cursor>(arguments);
  const bool aligned = start.source % 4 == start.destination % 4;
  const Cursor end =
      aligned ? memory.at<AlignedCopy>(arguments).end : memory.at<MisalignedCopy>(arguments).end;
  memory.copy(start.destination, start.source, end.source - start.source);
}

}  // namespace rocproxy::sim
