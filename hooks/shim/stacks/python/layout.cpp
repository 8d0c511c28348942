#include "stacks/python/layout.h"

namespace rocproxy::stacks::python {
namespace {

constexpr Layout kFixedLayouts[] = {
    {.minor = 10,
     .thread_c_frame = 48,
     .c_frame_previous = 8,
     .current_frame = 24,
     .interpreter_threads = 8,
     .frame_previous = 24,
     .frame_code = 32,
     .frame_instruction = 96,
     .code_file = 104,
     .code_name = 112,
     .code_line_table = 120,
     .code_first_line = 40,
     .string_ascii_data = 48,
     .string_other_data = 72},
    {.minor = 11,
     .thread_c_frame = 56,
     .c_frame_previous = 16,
     .current_frame = 8,
     .interpreter_threads = 16,
     .frame_previous = 48,
     .frame_code = 32,
     .frame_instruction = 56,
     .frame_is_entry = 68,
     .code_file = 112,
     .code_name = 120,
     .code_line_table = 136,
     .code_first_line = 72,
     .code_bytecode = 184,
     .string_ascii_data = 48,
     .string_other_data = 72},
    {.minor = 12,
     .thread_c_frame = 56,
     .current_frame = 0,
     .frame_previous = 8,
     .frame_code = 0,
     .frame_instruction = 56,
     .frame_owner = 70,
     .code_file = 112,
     .code_name = 120,
     .code_line_table = 136,
     .code_first_line = 68,
     .code_bytecode = 192,
     .string_ascii_data = 40,
     .string_other_data = 56},
};

// From 3.13, `_PyRuntime` starts with `_Py_DebugOffsets`: 64-bit words, in a group for each
// structure. A group starts with the structure's size. Each minor version moves the groups.
struct DebugGroups {
  uint32_t minor, thread, frame, code, object, bytes, string;
};
constexpr DebugGroups kDebugGroups[] = {
    {13, 19, 28, 34, 44, 64, 67},
    {14, 22, 31, 39, 50, 74, 77},
    {15, 22, 39, 47, 58, 86, 89},
};

std::optional<Layout> described_layout(const DebugGroups& groups, uintptr_t runtime) {
  if (std::memcmp(reinterpret_cast<const void*>(runtime), "xdebugpy", 8) != 0) return {};
  const auto word = [&](uint32_t index) { return load(runtime + index * sizeof(uint64_t)); };
  bool fits = true;
  const auto field = [&](uint32_t group, uint32_t place) {
    constexpr uint64_t kLargestStructure = 4096;
    fits = fits && word(group + place) < word(group) && word(group) < kLargestStructure;
    return static_cast<uint32_t>(word(group + place));
  };
  Layout layout{.minor = groups.minor,
                .current_frame = field(groups.thread, 4),
                .frame_previous = field(groups.frame, 1),
                .frame_code = field(groups.frame, 2),
                .frame_instruction = field(groups.frame, 3),
                .frame_owner = field(groups.frame, 5),
                .code_file = field(groups.code, 1),
                .code_name = field(groups.code, 2),
                .code_line_table = field(groups.code, 4),
                .code_first_line = field(groups.code, 5),
                .code_bytecode = field(groups.code, 9),
                .object_type = field(groups.object, 1),
                .bytes_size = field(groups.bytes, 1),
                .bytes_data = field(groups.bytes, 2),
                .string_length = field(groups.string, 2),
                .string_state = field(groups.string, 1),
                .string_ascii_data = field(groups.string, 3)};
  layout.string_other_data = layout.string_ascii_data + 16;
  const bool is_free_threaded = word(2) != 0;
  if (is_free_threaded && groups.minor >= 14) {
    layout.frame_bytecode_copy = field(groups.frame, 7);
    layout.code_bytecode_copies = field(groups.code, 10);
    layout.string_kind_bit = 8;
  }
  return fits ? std::optional(layout) : std::nullopt;
}

// A build with other structures, such as one with Py_TRACE_REFS, has another size here.
bool matches_code_type(const Layout& layout, uintptr_t code_type) {
  constexpr uint32_t kCodeBytesIn310 = 176;
  constexpr uint32_t kBasicSizeAfterType = 24;
  const uintptr_t basic_size = load(code_type + layout.object_type + kBasicSizeAfterType);
  return basic_size == (layout.minor == 10 ? kCodeBytesIn310 : layout.code_bytecode);
}

}  // namespace

std::optional<Layout> layout_of(uint32_t version, uintptr_t runtime, uintptr_t code_type) noexcept {
  constexpr uint32_t kReleaseCandidate = 0xc0;  // alphas and betas still change their structures
  if (version >> 24 != 3 || (version & 0xff) < kReleaseCandidate) return {};
  if (runtime == 0 || code_type == 0) return {};
  const uint32_t minor = version >> 16 & 0xff;
  std::optional<Layout> layout;
  for (const Layout& fixed : kFixedLayouts) {
    if (fixed.minor == minor) layout = fixed;
  }
  for (const DebugGroups& groups : kDebugGroups) {
    if (groups.minor == minor) layout = described_layout(groups, runtime);
  }
  return layout && matches_code_type(*layout, code_type) ? layout : std::nullopt;
}

}  // namespace rocproxy::stacks::python
