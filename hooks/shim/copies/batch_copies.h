// Reads the operations of hsa_amd_memory_async_batch_copy as plain copies.
#pragma once

#include "hsa/abi.h"

namespace rocproxy::copies {

struct End {
  const void* address;
  hsa::Agent named;    // 0 for the host
  bool is_indirect{};  // `address` holds a pointer, which the GPU reads when the copy runs
};

struct Transfer {
  End source;
  End destination;
  uint64_t bytes;
};

inline bool has_known_kind(const hsa::CopyOperation& operation) {
  return operation.kind <= hsa::CopyKind::kBoxes;
}

// Whether the operation is one copy, so that the times on its signal are that copy's.
inline bool is_one_copy(const hsa::CopyOperation& operation) {
  return has_known_kind(operation) && operation.kind != hsa::CopyKind::kSwap &&
         operation.entries <= 1;
}

// Item `i` of the list whose address is in `field`.
template <typename T>
const T& listed(uint64_t field, size_t i) {
  return reinterpret_cast<const T*>(field)[i];
}

// Entry `i` of the operation; for a swap, the way from its first buffer to its second.
inline Transfer entry_of(const hsa::CopyOperation& operation, size_t i) {
  using hsa::CopyKind;
  const CopyKind kind = operation.kind;
  Transfer entry{
      .source = {reinterpret_cast<const void*>(operation.source), operation.source_agent,
                 kind == CopyKind::kIndirectSource || kind == CopyKind::kIndirectBoth},
      .destination = {reinterpret_cast<const void*>(operation.destination),
                      {operation.destination_agent},
                      kind == CopyKind::kIndirectDestination || kind == CopyKind::kIndirectBoth},
      .bytes = operation.bytes};
  if (operation.entries == 0) return entry;

  entry.destination.named = listed<hsa::Agent>(operation.destination_agent, i);
  if (kind == CopyKind::kBoxes) {
    const auto& box = listed<hsa::Extent>(operation.bytes, i);
    entry.source.address = listed<hsa::BoxOrigin>(operation.source, i).memory.base;
    entry.destination.address = listed<hsa::BoxOrigin>(operation.destination, i).memory.base;
    entry.bytes = uint64_t{box.x} * box.y * box.z;
    return entry;
  }
  entry.destination.address = listed<const void*>(operation.destination, i);
  if (kind != CopyKind::kBroadcast) {
    entry.source.address = listed<const void*>(operation.source, i);
    entry.bytes = listed<size_t>(operation.bytes, i);
  }
  return entry;
}

// Calls `visit(transfer)` for each copy of an operation whose kind is known. A swap is two.
void for_each_transfer(const hsa::CopyOperation& operation, auto visit) {
  const bool has_lists = operation.entries != 0;
  for (size_t i = 0; i < (has_lists ? operation.entries : 1U); ++i) {
    const Transfer entry = entry_of(operation, i);
    visit(entry);
    if (operation.kind != hsa::CopyKind::kSwap) continue;
    visit(
        Transfer{entry.destination, entry.source, has_lists ? entry.bytes : operation.bytes_back});
  }
}

}  // namespace rocproxy::copies
