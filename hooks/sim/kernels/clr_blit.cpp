#include "kernels/clr_blit.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>

namespace rocproxy::sim {
namespace {

// Reads an argument, widening a number that is narrower than T.
template <class T = uint64_t>
T argument(const ClrLaunch& launch, size_t position) {
  const Parameter& parameter = launch.parameters[position];
  const auto bytes = launch.memory.bytes(launch.dispatch.kernarg_address + parameter.offset,
                                         std::min<uint64_t>(parameter.size, sizeof(T)));
  T value{};
  std::memcpy(&value, bytes.data(), bytes.size());
  return value;
}

// Reads consecutive arguments, for a structured binding to name.
template <size_t kCount>
std::array<uint64_t, kCount> arguments(const ClrLaunch& launch, size_t first = 0) {
  std::array<uint64_t, kCount> values{};
  for (size_t i = 0; i < kCount; ++i) values.at(i) = argument(launch, first + i);
  return values;
}

// ---- Copies ----

bool copy_words(const ClrLaunch& launch) {
  const auto [from, to, from_offset, to_offset, words_plus_one, rest] = arguments<6>(launch);
  launch.memory.copy(to + to_offset, from + from_offset, (words_plus_one - 1) * 4 + rest);
  return true;
}

bool copy_with_offsets(const ClrLaunch& launch) {
  const auto [from, to, from_offset, to_offset, size] = arguments<5>(launch);
  launch.memory.copy(to + to_offset, from + from_offset, size);
  return true;
}

bool copy_bytes(const ClrLaunch& launch) {
  const auto [from, to, size] = arguments<3>(launch);
  launch.memory.copy(to, from, size);
  return true;
}

bool copy_elements(const ClrLaunch& launch) {
  const auto [from, to, from_index, to_index, count, element] = arguments<6>(launch);
  launch.memory.copy(to + to_index * element, from + from_index * element, count * element);
  return true;
}

template <bool kInElements>
bool copy_rectangle(const ClrLaunch& launch) {
  struct Layout {
    uint64_t row, slice, start;
  };
  struct Size {
    uint64_t width, height, depth, element;
  };
  const auto [from, to] = arguments<2>(launch);
  const auto size = argument<Size>(launch, 4);
  const uint64_t unit = kInElements ? size.element : 1;
  const auto pitched = [=](uint64_t buffer, const Layout& layout) {
    return Memory::Pitched{buffer + layout.start * unit, layout.row * unit, layout.slice * unit};
  };
  launch.memory.copy_box(pitched(to, argument<Layout>(launch, 3)),
                         pitched(from, argument<Layout>(launch, 2)),
                         {size.width * unit, size.height, size.depth});
  return true;
}

// ---- Fills ----

struct TypedBuffer {
  uint64_t address;
  uint64_t element;  // in bytes
};

// These kernels begin with pointers to elements of 1, 2, 4... bytes, of which one is set.
TypedBuffer typed_buffer(const ClrLaunch& launch, size_t pointers) {
  size_t position = 0;
  while (position + 1 < pointers && argument(launch, position) == 0) ++position;
  return {argument(launch, position), uint64_t{1} << position};
}

bool fill_counted(const ClrLaunch& launch) {
  const auto [buffer, element] = typed_buffer(launch, 4);
  const auto [pattern, length, offset, count] = arguments<4>(launch, 4);
  // Each work-item writes the pattern once.
  const uint64_t repeats = std::min<uint64_t>(count, launch.dispatch.grid_size[0]);
  launch.memory.fill(buffer + offset * element, repeats * length * element,
                     launch.memory.bytes(pattern, length * element));
  return true;
}

bool fill_typed_range(const ClrLaunch& launch) {
  const auto [buffer, element] = typed_buffer(launch, 5);
  const auto [pattern, length, offset, end] = arguments<4>(launch, 5);
  const uint64_t start = buffer + offset * element;
  launch.memory.fill(start, end - start, launch.memory.bytes(pattern, length * element));
  return true;
}

bool fill_range(const ClrLaunch& launch) {
  const auto [start, pattern, length, element, end] = arguments<5>(launch);
  launch.memory.fill(start, end - start, launch.memory.bytes(pattern, length * element));
  return true;
}

bool fill_rows(const ClrLaunch& launch) {
  const auto [buffer, element] = typed_buffer(launch, 4);
  const auto [pattern, length, offset, width, height, pitch] = arguments<6>(launch, 4);
  for (uint64_t y = 0; y < height; ++y) {
    launch.memory.fill(buffer + (offset + y * pitch) * element, width * element,
                       launch.memory.bytes(pattern, length * element));
  }
  return true;
}

// ---- hipStreamWriteValue and hipStreamWaitValue: one of two pointers is set ----

template <class Word>
std::atomic_ref<Word> word_at(const ClrLaunch& launch, uint64_t address) {
  return std::atomic_ref(launch.memory.at<Word>(address));
}

bool write_value(const ClrLaunch& launch) {
  const auto [narrow, wide, value] = arguments<3>(launch);
  // Release: for the host thread or the wait_value() that polls this word.
  if (narrow != 0) {
    word_at<uint32_t>(launch, narrow)
        .store(static_cast<uint32_t>(value), std::memory_order_release);
  } else {
    word_at<uint64_t>(launch, wide).store(value, std::memory_order_release);
  }
  return true;
}

// Older releases pass either width through the wide pointer, with a size.
bool write_sized_value(const ClrLaunch& launch) {
  const auto [narrow, wide, value, size] = arguments<4>(launch);
  if (narrow != 0 || size == sizeof(uint64_t)) return write_value(launch);
  // Release: as in write_value().
  word_at<uint32_t>(launch, wide).store(static_cast<uint32_t>(value), std::memory_order_release);
  return true;
}

bool wait_value(const ClrLaunch& launch) {
  enum Comparison : uint64_t { kAtLeast, kEqual, kAnd, kNor };
  const auto [narrow, wide, value, comparison, mask] = arguments<5>(launch);
  // Acquire: pairs with the host's store, or with write_value().
  const uint64_t word = narrow != 0
                            ? word_at<uint32_t>(launch, narrow).load(std::memory_order_acquire)
                            : word_at<uint64_t>(launch, wide).load(std::memory_order_acquire);
  const uint64_t bits = narrow != 0 ? mask & UINT32_MAX : mask;
  switch (comparison) {
    case kAtLeast:
      return (word & bits) >= value;
    case kEqual:
      return (word & bits) == value;
    case kAnd:
      return (word & bits & value) != 0;
    default:
      return (~(word | value) & bits) != 0;
  }
}

// Prepares state that only the program's kernels would use, and they compute nothing.
bool nothing_to_do(const ClrLaunch& /*launch*/) { return true; }

struct Signature {
  std::string_view name;
  size_t parameters;
  ClrBlit run;
};

constexpr auto kSignatures = std::to_array<Signature>({
    {"copyBuffer", 6, copy_words},         // up to HIP 6.0
    {"copyBuffer", 9, copy_with_offsets},  // 6.1
    {"copyBuffer", 7, copy_bytes},         // 6.3 and 6.4
    {"copyBuffer", 8, copy_bytes},         // 7.2
    {"copyBufferAligned", 6, copy_elements},
    {"copyBufferRect", 5, copy_rectangle<false>},
    {"copyBufferRectAligned", 5, copy_rectangle<true>},
    {"fillBufferAligned", 8, fill_counted},       // up to 6.0
    {"fillBufferAligned", 10, fill_typed_range},  // 6.1
    {"fillBufferAligned", 6, fill_range},         // 6.3 and 6.4
    {"fillBufferAligned", 7, fill_range},         // 7.2
    {"fillBufferAligned2D", 10, fill_rows},
    {"streamOpsWrite", 4, write_sized_value},
    {"streamOpsWrite", 3, write_value},
    {"streamOpsWait", 5, wait_value},
    {"initHeap", 4, nothing_to_do},
    {"gwsInit", 1, nothing_to_do},
});

}  // namespace

ClrBlit find_clr_blit(std::string_view name, size_t parameters) {
  const auto* found = std::ranges::find_if(kSignatures, [&](const Signature& signature) {
    return signature.name == name && signature.parameters == parameters;
  });
  return found == kSignatures.end() ? nullptr : found->run;
}

}  // namespace rocproxy::sim
