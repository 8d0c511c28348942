// The log of what the GPUs consumed, against which tests hold a trace.
//
// A process writes one file of fixed-size records through a shared mapping, so whatever was
// consumed before a SIGKILL is there. The first record describes the process; records of kind 0
// are unused. tests/support/simlog.py reads it.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <span>
#include <string>

#include "abi/aql.h"
#include "base/clock.h"
#include "base/machine.h"

namespace rocproxy::sim {

// Callers hold the engine's lock.
class Log {
 public:
  struct QueueSettings {
    uint64_t ring;
    uint32_t gpu;
    uint32_t size;
    uint16_t priority;
    uint16_t internal;
    uint32_t scratch;  // bytes for each work-item, when a packet was last launched
    CuMask cu_mask;
  };

  // Logs nothing if `folder` is empty. The file is made with the first record.
  explicit Log(std::string folder);

  [[nodiscard]] bool enabled() const { return !folder_.empty(); }

  // Numbers a queue. Unlike the driver's ids, these are never reused.
  uint32_t next_queue() { return queues_++; }
  // Supersedes any earlier description of the queue.
  void describe(uint32_t queue, Ticks created, const QueueSettings& settings);
  void consumed(uint32_t queue, uint64_t index, const aql::Packet& packet, Ticks start, Ticks end);

 private:
  enum class Kind : uint32_t { kProcess = 1, kQueue, kPacket };

  struct Process {
    std::array<char, 8> magic;
    uint64_t pid;
    uint64_t tick_epoch;
    uint64_t tick_ns;
  };

  struct Record {
    Kind kind;  // written last
    uint32_t queue;
    uint64_t index;
    Ticks start;
    Ticks end;
    union {
      aql::Packet packet;
      QueueSettings settings;
      Process process;
    };
  };
  static_assert(sizeof(Record) == 96);

  void append(const Record& record);
  void write(const Record& record);
  bool extend();
  int map_next_window();

  std::string folder_;
  std::string path_;
  uint32_t queues_ = 0;
  off_t file_size_ = 0;
  std::span<Record> window_;  // the mapped end of the file
  size_t used_ = 0;           // records of the window
};

}  // namespace rocproxy::sim
