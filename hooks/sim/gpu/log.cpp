#include "gpu/log.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstring>
#include <utility>

#include "base/file_limit.h"
#include "base/notice.h"

namespace rocproxy::sim {
namespace {

constexpr size_t kWindowRecords = 8192;  // a whole number of pages

}  // namespace

Log::Log(std::string folder) : folder_(std::move(folder)) {}

void Log::describe(uint32_t queue, Ticks created, const QueueSettings& settings) {
  Record record{Kind::kQueue, queue, 0, created, 0, {}};
  record.settings = settings;
  append(record);
}

void Log::consumed(uint32_t queue, uint64_t index, const aql::Packet& packet, Ticks start,
                   Ticks end) {
  append({Kind::kPacket, queue, index, start, end, {packet}});
}

void Log::append(const Record& record) {
  if (enabled() && (used_ < window_.size() || extend())) write(record);
}

void Log::write(const Record& record) {
  Record& slot = window_[used_++];
  Record unmarked = record;
  unmarked.kind = Kind{};
  slot = unmarked;
  // Release: a reader in another process that finds the kind must find the rest.
  std::atomic_ref(slot.kind).store(record.kind, std::memory_order_release);
}

bool Log::extend() {
  const bool is_first = path_.empty();
  if (is_first) {
    mkdir(folder_.c_str(), 0777);  // if it fails and matters, so does the open that follows
    // The time tells apart the programs that exec runs under one pid.
    path_ = folder_ + "/" + std::to_string(getpid()) + "-" + std::to_string(now()) + ".simlog";
  }
  if (const int error = map_next_window(); error != 0) {
    notice("cannot write %s (%s), so the log ends here.", path_.c_str(), std::strerror(error));
    folder_.clear();
    return false;
  }
  if (is_first) {
    Record record{Kind::kProcess, 0, 0, 0, 0, {}};
    record.process = {{'r', 'p', 's', 'i', 'm', 'l', 'g', '1'},
                      static_cast<uint64_t>(getpid()),
                      kTickEpoch,
                      kTickNs};
    write(record);
  }
  return true;
}

// Returns 0 or an errno value. No descriptor stays open for the program to close or inherit.
int Log::map_next_window() {
  constexpr size_t kBytes = kWindowRecords * sizeof(Record);
  if (!fits_file_limit(file_size_ + kBytes)) return EFBIG;
  const int file = open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (file < 0) return errno;
  // Reserved first, or a full disk would become SIGBUS in the program.
  int error = posix_fallocate(file, file_size_, kBytes);
  void* window = MAP_FAILED;
  if (error == 0) {
    window = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, file_size_);
    if (window == MAP_FAILED) error = errno;
  }
  close(file);
  if (error != 0) return error;

  madvise(window, kBytes, MADV_DONTFORK);
  if (!window_.empty()) munmap(window_.data(), kBytes);
  window_ = {static_cast<Record*>(window), kWindowRecords};
  used_ = 0;
  file_size_ += kBytes;
  return 0;
}

}  // namespace rocproxy::sim
