// What the emulator knows of each dispatch, in files that another process can read at any time.
//
// The files of a process begin with its pid and the time of its first dispatch, as in `71-9000`.
//   71-9000.N.counts   the N-th segment of Records. A dispatch that has finished gets one for each
//                      peer whose memory it touched, and then its own. They are written through a
//                      shared mapping, so they survive SIGKILL. A reader may delete a full segment.
//   71-9000.running    a line of JSON for each dispatch that has run for a while, or has faulted.
//                      It is replaced by renaming.
// Times are nanoseconds of CLOCK_BOOTTIME. rocproxy/capture/decode/emulator/ reads both.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <string>

#include "abi/aql.h"
#include "compute/emulator.h"
#include "gpu/memory.h"

namespace rocproxy::sim {

// Callers hold the engine's lock.
class KernelLog {
 public:
  // One dispatch, from its start until it ends or its queue is destroyed.
  class Entry {
   public:
    Entry(KernelLog& log, const Memory& memory, const aql::Queue& queue,
          const compute::Launch& launch, uint64_t kernel_object);
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry();

    // Takes the result of each `advance`, before the program can learn of it.
    void note(compute::Execution& execution, compute::State state);

   private:
    void append(const compute::Counters& counters);
    void withdraw();

    KernelLog& log_;
    const Memory& memory_;
    uint64_t ring_;
    uint64_t queue_id_;
    uint64_t index_;
    uint64_t owner_;
    uint64_t kernel_object_;
    uint64_t number_;     // among all dispatches of the process
    uint64_t worked_at_;  // when it last did more than wait
    uint64_t described_at_;
    bool is_listed_ = false;  // whether it has a line that goes when it ends
  };

  // Logs nothing if `folder` is empty.
  explicit KernelLog(std::string folder);

 private:
  static constexpr uint64_t kOfAPeer = UINT64_MAX;

  struct Peer {
    uint64_t own;  // the owner's number of the dispatch's GPU
    compute::PeerAccesses accesses;
  };

  struct Record {
    uint64_t ring;  // written last, and 0 while the record is unused
    uint64_t queue_id;
    uint64_t index;
    uint64_t peers;  // how many records of peers precede it; kOfAPeer if it is one of those
    union {
      compute::Totals totals;
      Peer peer;
    };
  };

  bool append(const Record& record);
  int map_next_segment();
  void publish();

  std::string folder_;
  std::string stem_;  // the path of the files, without their endings
  uint64_t dispatches_ = 0;
  uint64_t segments_ = 0;
  std::span<Record> segment_;
  size_t used_ = 0;  // records of the segment
  bool has_failed_ = false;
  std::map<uint64_t, std::string> lines_;  // by the dispatch's number
};

}  // namespace rocproxy::sim
