// The descriptor that stands for a dma-buf: a socket, in which one message waits for ever.
//
// The message names the memory and carries its file, which so outlives the exporter. The file
// travels as an O_PATH descriptor, which only its own user can open. That matters, because the file
// holds all of a process's GPU memory, and ROCr hands a dma-buf to whoever asks at its socket.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "base/descriptor.h"

namespace rocproxy::sim {

// What identifies an exported allocation in every process.
struct SharedName {
  uint64_t key;  // of its file
  uint64_t offset;
  bool operator<(const SharedName& other) const {
    return std::pair(key, offset) < std::pair(other.key, other.offset);
  }
};

struct Dmabuf {
  Descriptor exported;
  Descriptor watch;  // the socket's other end, which hangs up once every copy has been closed

  // Sets errno if it fails.
  static std::optional<Dmabuf> make(SharedName name, int file, bool close_on_exec);
};

struct DmabufContents {
  SharedName name;
  Descriptor path;  // not open if the exporter had no /proc

  // Returns nothing if `fd` is not a simulated dma-buf.
  static std::optional<DmabufContents> read(int fd);
};

}  // namespace rocproxy::sim
