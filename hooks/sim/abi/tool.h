// The API tables that ROCr hands to a tool. Every exported hsa_* function jumps through them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "abi/aql.h"

namespace rocproxy::sim::tool {

// Function pointers follow this header, up to `bytes` from its start.
struct Table {
  uint32_t major;
  uint32_t bytes;
  uint32_t step;
  uint32_t reserved;
};

struct Root {
  Table header;
  Table* core;
  Table* amd;
};

// Handles, such as agents and signals, are passed as one word.
using Handle = uint64_t;
using Status = uint32_t;
constexpr Status kSuccess = 0;

using SignalWrite = void(Handle signal, int64_t value);
using Handler = bool(int64_t value, void* argument);
using AddHandler = Status(Handle signal, aql::Condition, int64_t value, Handler*, void* argument);
using Copy = Status(void*, Handle, const void*, Handle, size_t, uint32_t, const Handle*, Handle);
using CopyOnEngine = Status(void*, Handle, const void*, Handle, size_t, uint32_t, const Handle*,
                            Handle, uint32_t, bool);
using CopyRectangle = Status(const void*, const void*, const void*, const void*, const void*,
                             Handle, uint32_t, uint32_t, const Handle*, Handle);
using CopyBatch = Status(const void*, uint32_t, uint32_t, const Handle*);

// Slots of the core table. Each function has one for each memory order.
constexpr size_t kSignalStores = 41;     // two
constexpr size_t kSignalSubtracts = 65;  // four

// Slots of the AMD table.
constexpr size_t kAddHandler = 7;
constexpr size_t kCopy = 15;
constexpr size_t kCopyOnEngine = 16;
constexpr size_t kCopyRectangle = 40;
constexpr size_t kCopyBatch = 78;

// ROCm 5.6 put kCopyOnEngine and one more slot into the middle of the table.
constexpr uint32_t kBytesWithEngines = 456;
constexpr size_t kOldCopyRectangle = kCopyRectangle - 2;

}  // namespace rocproxy::sim::tool
