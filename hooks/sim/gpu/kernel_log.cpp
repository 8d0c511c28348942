#include "gpu/kernel_log.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <string_view>
#include <utility>

#include "base/clock.h"
#include "base/file_limit.h"
#include "base/notice.h"

namespace rocproxy::sim {
namespace {

constexpr size_t kSegmentRecords = 2048;
// A dispatch is first described when it has run for this long, and then as often.
constexpr uint64_t kDescribeEveryNs = kNsPerSecond / 10;
constexpr size_t kMostPolls = 8;
// The words of an hsa_queue_t that hold `base_address` and `id`.
constexpr size_t kRingField = 1;
constexpr size_t kIdField = 4;

// In the order of compute::Fault::Kind.
constexpr std::array kFaultNames{"read",    "write",       "fetch", "misaligned",
                                 "scratch", "instruction", "trap",  "launch"};

std::string json_number(const char* name, uint64_t value) {
  return std::string("\"") + name + "\":" + std::to_string(value);
}

std::string json_text(const char* name, std::string_view value) {
  std::string field = std::string("\"") + name + "\":\"";
  for (const char letter : value) {
    const bool is_plain = letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
    field += is_plain ? letter : '?';
  }
  return field + '"';
}

std::string json_extent(const char* name, const compute::Extent& extent) {
  return std::string("\"") + name + "\":[" + std::to_string(extent[0]) + "," +
         std::to_string(extent[1]) + "," + std::to_string(extent[2]) + "]";
}

std::string json_place(const compute::Place& place) {
  std::string callers;
  for (const uint64_t caller : place.callers) {
    callers += (callers.empty() ? "" : ",") + std::to_string(caller);
  }
  return "\"place\":{" + json_number("pc", place.pc) + ",\"callers\":[" + callers + "]," +
         json_extent("workgroup", place.workgroup) + "," +
         json_extent("work_item", place.work_item) + "}";
}

std::string json_fault(const compute::Fault& fault) {
  return "\"fault\":{" + json_text("kind", kFaultNames.at(static_cast<size_t>(fault.kind))) + "," +
         json_place(fault.place) + "," + json_number("address", fault.address) + "," +
         json_text("detail", fault.detail) + "}";
}

// Nothing for this process's own memory.
std::string json_peer(const std::optional<MemoryOwner>& owner) {
  if (!owner || owner->pid == getpid()) return "";
  return ",\"peer\":{" + json_number("pid", owner->pid) + "," +
         json_number("address", owner->address) + "}";
}

std::string json_polls(const std::vector<compute::Poll>& polls, const Memory& memory) {
  std::string list;
  for (const compute::Poll& poll : std::span(polls).first(std::min(polls.size(), kMostPolls))) {
    list += (list.empty() ? "{" : ",{") + json_place(poll.place) + "," +
            json_number("address", poll.address) + "," + json_number("value", poll.value) + "," +
            json_number("waves", poll.waves) + json_peer(memory.owner_at(poll.address)) + "}";
  }
  return "\"polls\":[" + list + "]," +
         json_number("more_polls", polls.size() - std::min(polls.size(), kMostPolls));
}

}  // namespace

KernelLog::KernelLog(std::string folder) : folder_(std::move(folder)) {}

KernelLog::Entry::Entry(KernelLog& log, const Memory& memory, const aql::Queue& queue,
                        const compute::Launch& launch, uint64_t kernel_object)
    : log_(log),
      memory_(memory),
      ring_(queue.public_fields[kRingField]),
      queue_id_(queue.public_fields[kIdField]),
      index_(launch.dispatch_id),
      owner_(launch.owner),
      kernel_object_(kernel_object),
      number_(log.dispatches_++),
      worked_at_(clock_ns(CLOCK_BOOTTIME)),
      described_at_(worked_at_) {
  if (number_ == 0) {
    log.stem_ = log.folder_ + "/" + std::to_string(getpid()) + "-" + std::to_string(worked_at_);
  }
}

KernelLog::Entry::~Entry() { withdraw(); }

void KernelLog::Entry::note(compute::Execution& execution, compute::State state) {
  if (log_.folder_.empty()) return;
  if (state == compute::State::kFinished) {
    append(execution.counters());
    withdraw();
    return;
  }
  const uint64_t time = clock_ns(CLOCK_BOOTTIME);
  const bool has_faulted = state == compute::State::kFaulted;
  if (!has_faulted && time - described_at_ < kDescribeEveryNs) return;
  described_at_ = time;
  const char* activity = state == compute::State::kCallingHost ? "calling_host" : "waiting";
  if (has_faulted || execution.has_worked()) {
    activity = has_faulted ? "faulted" : "working";
    worked_at_ = time;
  }
  const std::string details =
      has_faulted ? json_fault(execution.fault()) : json_polls(execution.polls(), memory_);
  log_.lines_[number_] = "{" + json_number("ring", ring_) + "," +
                         json_number("queue_id", queue_id_) + "," + json_number("index", index_) +
                         "," + json_number("kernel_object", kernel_object_) + "," +
                         json_text("state", activity) + "," + json_number("worked", worked_at_) +
                         "," + details + "}\n";
  is_listed_ = !has_faulted;
  log_.publish();
}

// If a peer's record cannot be written, the dispatch gets none either, and so counts as lost.
void KernelLog::Entry::append(const compute::Counters& counters) {
  for (const compute::PeerAccesses& peer : counters.peers) {
    if (!log_.append({ring_, queue_id_, index_, kOfAPeer, {.peer = {owner_, peer}}})) return;
  }
  const compute::Totals& totals = counters;
  log_.append({ring_, queue_id_, index_, counters.peers.size(), {.totals = totals}});
}

void KernelLog::Entry::withdraw() {
  if (!std::exchange(is_listed_, false)) return;
  log_.lines_.erase(number_);
  log_.publish();
}

bool KernelLog::append(const Record& record) {
  if (used_ == segment_.size()) {
    if (const int error = map_next_segment(); error != 0) {
      if (!std::exchange(has_failed_, true)) {
        notice("cannot write the counters of kernels to %s (%s).", folder_.c_str(),
               std::strerror(error));
      }
      return false;
    }
  }
  Record& slot = segment_[used_++];
  Record unpublished = record;
  unpublished.ring = 0;
  slot = unpublished;
  // Release: a reader in another process that finds the ring must find the rest.
  std::atomic_ref(slot.ring).store(record.ring, std::memory_order_release);
  return true;
}

// Returns 0 or an errno value. No descriptor stays open for the program to close or inherit.
int KernelLog::map_next_segment() {
  constexpr size_t kBytes = kSegmentRecords * sizeof(Record);
  if (!fits_file_limit(kBytes)) return EFBIG;
  const std::string path = stem_ + "." + std::to_string(segments_) + ".counts";
  const int file = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (file < 0) return errno;
  // Reserved first, or a full disk would become SIGBUS in the program.
  int error = posix_fallocate(file, 0, kBytes);
  void* mapping = MAP_FAILED;
  if (error == 0) {
    mapping = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (mapping == MAP_FAILED) error = errno;
  }
  close(file);
  if (error != 0) return error;

  madvise(mapping, kBytes, MADV_DONTFORK);
  if (!segment_.empty()) munmap(segment_.data(), kBytes);
  segment_ = {static_cast<Record*>(mapping), kSegmentRecords};
  used_ = 0;
  ++segments_;
  return 0;
}

// If this fails, the last file stays, and the next call tries again.
void KernelLog::publish() {
  std::string text;
  for (const auto& [number, line] : lines_) text += line;
  if (!fits_file_limit(text.size())) return;
  const std::string draft = stem_ + ".next";
  const int file = open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (file < 0) return;
  const bool is_whole = write(file, text.data(), text.size()) == std::ssize(text);
  close(file);
  if (is_whole) std::rename(draft.c_str(), (stem_ + ".running").c_str());
}

}  // namespace rocproxy::sim
