#include "spool/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <optional>

#include "atomic.h"
#include "children/spool_folder.h"
#include "clock.h"
#include "cpu.h"
#include "endings.h"
#include "guest.h"
#include "sandbox.h"
#include "settings.h"

namespace rocproxy::spool {
namespace {

// The first chunks stay mapped, because faulting pages in costs as much as the rest of the submit
// path. Those after them exist only while the collector lags, and are mapped while they are open.
constexpr uint32_t kPoolChunks = 64;
// How many chunks past the end of the file the service thread keeps ready: enough for a million
// packets a second between two of its visits.
constexpr uint32_t kSpareChunks = 4;
constexpr uint32_t kMostChunks = 1U << 22;  // a terabyte
// Older headers lack these.
constexpr int kPopulateWrite = 23;  // MADV_POPULATE_WRITE
constexpr long kCloseRange = 436;   // SYS_close_range
constexpr unsigned kCloseRangeUnshare = 2;

struct Tables {
  Header header;
  QueueState queues[kMaxQueues];
};

using Path = char[PATH_MAX + 64];

struct File {
  Mutex mutex;
  Tables* tables = nullptr;  // set once, before any writer exists
  Tally* tally = nullptr;    // set instead, if the file could not be made
  uint64_t sequence = 0;
  uint32_t next_probe = 0;  // among the chunks after the pool
  std::byte* pool[kPoolChunks] = {};
  // The chunks from `used_chunks` up to `spares_end` are mapped already, each at its number modulo
  // the size.
  std::byte* spares[kSpareChunks] = {};
  uint32_t spares_end = 0;
  bool spare_refused = false;
  Path path = {};
};

constinit File file;
QueueState unread_queues[kMaxQueues];

// The file is opened for each use, so that the program never finds a descriptor of ours.
class Descriptor {
 public:
  Descriptor(const char* path, int flags) : number_(children::open_in_spool_folder(path, flags)) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    const Unnoticed unnoticed;
    if (number_ >= 0) close(number_);
  }

  [[nodiscard]] bool lock() const { return flock(number_, LOCK_EX | LOCK_NB) == 0; }

  // Reserves the range on disk first: a store to a page that the disk cannot hold is a SIGBUS.
  // Returns null and sets errno on failure.
  [[nodiscard]] void* map(uint64_t offset, size_t bytes) const {
    if (number_ < 0 || !reserve(offset, bytes)) return nullptr;
    void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, number_,
                        static_cast<off_t>(offset));
    if (memory == MAP_FAILED) return nullptr;
    // A child that inherited the mapping would keep the lock after this process has ended.
    madvise(memory, bytes, MADV_DONTFORK);
    return memory;
  }

 private:
  [[nodiscard]] bool reserve(uint64_t offset, size_t bytes) const {
    // Growing a file past `ulimit -f` would send the program SIGXFSZ.
    rlimit limit{};
    int error =
        getrlimit(RLIMIT_FSIZE, &limit) == 0 && offset + bytes > limit.rlim_cur ? EDQUOT : EINTR;
    while (error == EINTR) {
      error = posix_fallocate(number_, static_cast<off_t>(offset), static_cast<off_t>(bytes));
    }
    errno = error;
    return error == 0;
  }

  int number_;
};

Chunk& chunk_entry(uint32_t number) { return reinterpret_cast<Chunk*>(file.tables + 1)[number]; }

// Returns null and sets errno on failure.
Tables* create_tables(const char* draft) {
  const auto max_chunks =
      static_cast<uint32_t>(std::min<uint64_t>(settings().spool_limit / kChunkBytes, kMostChunks));
  const size_t bytes =
      (sizeof(Tables) + max_chunks * sizeof(Chunk) + cpu::kPageBytes - 1) & -cpu::kPageBytes;
  const Descriptor descriptor(draft, O_CREAT | O_EXCL);
  auto* tables = static_cast<Tables*>(descriptor.map(0, bytes));
  if (tables == nullptr) return nullptr;
  tables->header.magic = kMagic;
  tables->header.version = kVersion;
  tables->header.pid = getpid();
  tables->header.max_chunks = max_chunks;
  tables->header.data_offset = bytes;
  // The mapping keeps the lock after the descriptor is closed.
  if (descriptor.lock() && children::publish_draft(draft, file.path) == 0) return tables;
  munmap(tables, bytes);
  return nullptr;
}

bool is_free(uint32_t number) {
  // Acquire: pairs with the collector's store of kFree, which follows its last read.
  return shared(chunk_entry(number).state).load(kAcquire) == ChunkState::kFree;
}

// A drained chunk if there is one, else the one after the end of the file.
uint32_t choose_chunk() {
  const Header& header = file.tables->header;
  const uint32_t pooled = std::min(header.used_chunks, kPoolChunks);
  for (uint32_t number = 0; number < pooled; ++number) {
    if (is_free(number)) return number;
  }
  // A long backlog must not make each choice slow, so look at all of it only as a last resort.
  const uint32_t others = header.used_chunks - pooled;
  const bool can_grow = header.used_chunks < header.max_chunks && header.loss_errno == 0;
  for (uint32_t left = can_grow ? std::min(others, kPoolChunks) : others; left > 0; --left) {
    const uint32_t number = pooled + (file.next_probe++ % others);
    if (is_free(number)) return number;
  }
  return header.used_chunks;
}

// Returns null and sets errno on failure.
std::byte* map_chunk(uint32_t number) {
  const Header& header = file.tables->header;
  if (number >= header.max_chunks) {
    errno = EFBIG;
    return nullptr;
  }
  const uint64_t offset = header.data_offset + uint64_t{number} * kChunkBytes;
  auto* bytes = static_cast<std::byte*>(Descriptor(file.path, 0).map(offset, kChunkBytes));
  // One call instead of 64 faults, from Linux 5.14.
  if (bytes != nullptr) madvise(bytes, kChunkBytes, kPopulateWrite);
  return bytes;
}

// Like `map_chunk`, but uses a mapping that exists already.
std::byte* memory_of(uint32_t number) {
  if (number < kPoolChunks && file.pool[number] != nullptr) return file.pool[number];
  const bool is_spare = number == file.tables->header.used_chunks && number < file.spares_end;
  std::byte* bytes = is_spare ? file.spares[number % kSpareChunks] : map_chunk(number);
  if (number < kPoolChunks) file.pool[number] = bytes;
  return bytes;
}

// The next chunk to make a spare of, unless there are enough or the disk has refused one.
std::optional<uint32_t> wanted_spare() {
  const Lock lock(file.mutex);
  if (file.tables == nullptr || file.spare_refused) return std::nullopt;
  const uint32_t used = file.tables->header.used_chunks;
  const uint32_t number = std::max(used, file.spares_end);
  return number < used + kSpareChunks ? std::optional(number) : std::nullopt;
}

}  // namespace

void open_file() {
  const Lock lock(file.mutex);
  if (!lock) return;
  // The pid alone is not enough: exec keeps it, and containers repeat it.
  const int64_t now = clock::nanoseconds();
  const char* folder = settings().spool_folder;
  Path draft;
  std::snprintf(draft, sizeof draft, "%s/%d-%" PRId64 ".draft", folder, getpid(), now);
  std::snprintf(file.path, sizeof file.path, "%s/%d-%" PRId64 ".spool", folder, getpid(), now);
  file.tables = create_tables(draft);
  children::announce_process(file.path, file.tables != nullptr);
  if (file.tables != nullptr) return endings::watch(file.tables->header);

  const int error = errno;
  children::remove_draft(draft);
  file.tally = open_tally();
  if (file.tally != nullptr) {
    // Relaxed, like all counters here: they order nothing.
    shared(file.tally->spool_errno).store(error, kRelaxed);
    shared(file.tally->unrecorded_processes).fetch_add(1, kRelaxed);
  }
}

void forget_file() { file = {}; }

Tally* open_tally() {
  Path path;
  std::snprintf(path, sizeof path, "%s/tally", settings().spool_folder);
  return static_cast<Tally*>(Descriptor(path, 0).map(0, sizeof(Tally)));
}

OpenChunk open_chunk(const Chunk& label) {
  const Lock lock(file.mutex);
  if (!lock || file.tables == nullptr) return {};
  Header& header = file.tables->header;
  const uint32_t number = choose_chunk();
  std::byte* bytes = memory_of(number);
  if (bytes == nullptr) {
    header.loss_errno = errno;
    return {};
  }
  Chunk& entry = chunk_entry(number);
  entry.kind = label.kind;
  entry.committed = 0;
  entry.queue = label.queue;
  entry.sequence = ++file.sequence;
  entry.first_index = label.first_index;
  entry.first_doorbell = label.first_doorbell;
  // Release: a collector that counts this chunk finds it in the file, and one that sees it open
  // finds its label.
  shared(header.used_chunks).store(std::max(header.used_chunks, number + 1), kRelease);
  shared(entry.state).store(ChunkState::kOpen, kRelease);
  return {&entry, bytes};
}

void close_chunk(const OpenChunk& chunk) {
  if (chunk.entry >= &chunk_entry(0) + kPoolChunks) munmap(chunk.bytes, kChunkBytes);
  // Release: a collector that sees it closed sees its last commit mark.
  shared(chunk.entry->state).store(ChunkState::kClosed, kRelease);
}

namespace {

void* make_spares(void* /*unused*/) {
  // A descriptor that came and went behind the program's back would change the numbers that its own
  // calls get. So this thread leaves the shared table for an empty one, from Linux 5.9.
  if (!sandbox::may_be_filtered_in_background()) {
    syscall(kCloseRange, 0, UINT_MAX, kCloseRangeUnshare);
  }
  for (uint32_t made = 0; made < kSpareChunks; ++made) {
    const std::optional<uint32_t> number = wanted_spare();
    if (!number) break;
    // Without the lock, which a producer may need meanwhile.
    std::byte* bytes = map_chunk(*number);
    const Lock lock(file.mutex);
    if (bytes == nullptr) {
      file.spare_refused = true;
      break;
    }
    if (*number < file.tables->header.used_chunks) {
      munmap(bytes, kChunkBytes);  // a producer got there first
    } else {
      file.spares[*number % kSpareChunks] = bytes;
      file.spares_end = *number + 1;
    }
  }
  return nullptr;
}

}  // namespace

bool prepare_chunks() {
  pthread_t thread{};
  return wanted_spare() && pthread_create(&thread, nullptr, make_spares, nullptr) == 0 &&
         pthread_join(thread, nullptr) == 0;
}

QueueState& queue_state(size_t slot) {
  return file.tables != nullptr ? file.tables->queues[slot] : unread_queues[slot];
}

// Relaxed, here and below: counters, which order nothing.
void count_lost_packet() {
  if (file.tables != nullptr) shared(file.tables->header.lost_packets).fetch_add(1, kRelaxed);
  if (file.tally != nullptr) shared(file.tally->unrecorded_packets).fetch_add(1, kRelaxed);
}

void count_lost_event() {
  if (file.tables != nullptr) shared(file.tables->header.lost_events).fetch_add(1, kRelaxed);
}

void note_exit(int status) {
  if (file.tables == nullptr) return;
  file.tables->header.exit_status = status & 0xff;
  // Release: a collector that reads the ending finds the status.
  shared(file.tables->header.ending).store(Ending::kExited, kRelease);
}

}  // namespace rocproxy::spool
