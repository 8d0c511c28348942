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
#include <span>

#include "base/atomic.h"
#include "base/clock.h"
#include "base/guest.h"
#include "base/sandbox.h"
#include "base/settings.h"
#include "children/endings.h"
#include "children/spool_folder.h"
#include "cpu.h"
#include "spool/room.h"

namespace rocproxy::spool {
namespace {

// The first whole chunks stay mapped, because faulting pages in costs as much as the rest of the
// submit path. Those after them are the backlog: they are needed only while the collector lags, and
// are mapped while they are open.
constexpr uint32_t kPoolChunks = 64;
// How many chunks past the end of the file the service thread keeps ready: enough for a million
// packets a second between two of its visits.
constexpr uint32_t kSpareChunks = 4;
constexpr uint32_t kNoChunk = UINT32_MAX;
// Older headers lack these.
constexpr int kPopulateWrite = 23;  // MADV_POPULATE_WRITE
constexpr long kCloseRange = 436;   // SYS_close_range
constexpr unsigned kCloseRangeUnshare = 2;

// A range of the file, and where it is mapped.
struct Extent {
  uint64_t offset;
  std::byte* bytes;  // null if refused
};

using Path = char[PATH_MAX + 64];

struct File {
  Mutex mutex;
  Header* header = nullptr;                   // set once, before any writer exists
  LaunchCounters* launch_counters = nullptr;  // set instead, if the file could not be made
  QueueState* queues = nullptr;               // set once, for the first queue
  Chunk* table[kTablePieces] = {};
  uint64_t end = 0;          // where the next extent goes
  uint64_t chunk_bytes = 0;  // of all chunks and spares, which is what the limit counts
  uint64_t sequence = 0;
  OpenChunk pool[kPoolChunks] = {};
  uint32_t pool_size = 0;
  // The backlog's closed chunks, linked by `next_closed` in the order of their closing. That is
  // close to the order in which the collector frees them.
  uint32_t first_closed = kNoChunk;
  uint32_t last_closed = kNoChunk;
  Extent spares[kSpareChunks] = {};  // oldest first
  uint32_t spare_count = 0;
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
    const PreserveErrno preserve_errno;
    if (number_ >= 0) close(number_);
  }

  [[nodiscard]] bool lock() const { return flock(number_, LOCK_EX | LOCK_NB) == 0; }

  // Like `map`, for a range that may take more of the disk.
  [[nodiscard]] void* map_if_room(uint64_t offset, size_t bytes, Need need) const {
    return number_ >= 0 && has_room(number_, bytes, need) ? map(offset, bytes) : nullptr;
  }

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

// The functions below that return a pointer, an extent or a chunk set errno when they fail.

Header* create_header(const char* draft) {
  const Descriptor descriptor(draft, O_CREAT | O_EXCL);
  auto* header = static_cast<Header*>(descriptor.map_if_room(0, cpu::kPageBytes, Need::kBasic));
  if (header == nullptr) return nullptr;
  header->magic = kMagic;
  header->version = kVersion;
  header->pid = getpid();
  file.end = cpu::kPageBytes;
  // The mapping keeps the lock after the descriptor is closed.
  if (descriptor.lock() && children::publish_draft(draft, file.path) == 0) return header;
  munmap(header, cpu::kPageBytes);
  return nullptr;
}

Extent map_extent(uint64_t offset, size_t bytes, Need need) {
  void* memory = Descriptor(file.path, 0).map_if_room(offset, bytes, need);
  // One call instead of 64 faults, from Linux 5.14.
  if (memory != nullptr && bytes == kChunkBytes) madvise(memory, bytes, kPopulateWrite);
  return {offset, static_cast<std::byte*>(memory)};
}

Extent extend_file(size_t bytes, Need need) {
  const Extent extent = map_extent(file.end, bytes, need);
  if (extent.bytes != nullptr) file.end += bytes;
  return extent;
}

// Where a chunk's entry is in the table.
struct Place {
  uint32_t piece;
  uint32_t index;
  uint32_t piece_chunks;
};

Place place_of(uint32_t number) {
  Place place{0, number, kFirstTableChunks};
  while (place.index >= place.piece_chunks) {
    place = {place.piece + 1, place.index - place.piece_chunks, place.piece_chunks * kTableGrowth};
  }
  return place;
}

Chunk& chunk_entry(uint32_t number) {
  const Place place = place_of(number);
  return file.table[place.piece][place.index];
}

// The first entry that was never used.
Chunk* next_entry() {
  const Place place = place_of(file.header->used_chunks);
  if (place.piece == kTablePieces) {
    errno = EFBIG;
    return nullptr;
  }
  if (file.table[place.piece] == nullptr) {
    const Extent extent = extend_file(place.piece_chunks * sizeof(Chunk), Need::kBasic);
    if (extent.bytes == nullptr) return nullptr;
    file.table[place.piece] = reinterpret_cast<Chunk*>(extent.bytes);
    file.header->table_offsets[place.piece] = extent.offset;
  }
  return &file.table[place.piece][place.index];
}

bool is_free(Chunk& entry) {
  // Acquire: pairs with the collector's store of kFree, which follows its last read.
  return shared(entry.state).load(kAcquire) == ChunkState::kFree;
}

// The limit is counted in whole chunks, so that a few small ones do not cost one of those.
bool is_within_limit(uint32_t more) {
  return (file.chunk_bytes + more) / kChunkBytes <= settings().spool_limit / kChunkBytes;
}

Need need_of_next_chunk() {
  return file.pool_size + file.spare_count < kPoolChunks ? Need::kBasic : Need::kBacklog;
}

Extent extent_for_chunk(uint32_t bytes) {
  if (bytes == kChunkBytes && file.spare_count > 0) {
    const Extent spare = file.spares[0];
    std::shift_left(file.spares, file.spares + file.spare_count--, 1);
    return spare;
  }
  if (!is_within_limit(bytes)) {
    errno = EFBIG;
    return {};
  }
  const Extent extent =
      extend_file(bytes, bytes == kChunkBytes ? need_of_next_chunk() : Need::kBasic);
  if (extent.bytes != nullptr) {
    file.chunk_bytes += bytes;
    file.spare_refused = false;
  }
  return extent;
}

OpenChunk new_chunk(uint32_t bytes) {
  Chunk* entry = next_entry();
  const Extent extent = entry != nullptr ? extent_for_chunk(bytes) : Extent{};
  if (extent.bytes == nullptr) return {};
  entry->offset = extent.offset;
  entry->bytes = bytes;
  const OpenChunk chunk{entry, extent.bytes, file.header->used_chunks};
  if (bytes == kChunkBytes && file.pool_size < kPoolChunks) {
    entry->pooled = 1;
    file.pool[file.pool_size++] = chunk;
  }
  return chunk;
}

// Maps a drained chunk of the backlog again, if there is one among the `most` that closed first.
OpenChunk reuse_backlog(uint32_t most) {
  uint32_t before = kNoChunk;
  for (uint32_t number = file.first_closed; number != kNoChunk && most > 0; --most) {
    Chunk& entry = chunk_entry(number);
    if (is_free(entry)) {
      // The collector may have given its space back to the disk.
      std::byte* bytes = map_extent(entry.offset, kChunkBytes, Need::kBacklog).bytes;
      if (bytes == nullptr) return {};
      uint32_t& link = before == kNoChunk ? file.first_closed : chunk_entry(before).next_closed;
      link = entry.next_closed;
      if (file.last_closed == number) file.last_closed = before;
      return {&entry, bytes, number};
    }
    before = number;
    number = entry.next_closed;
  }
  return {};
}

// A drained chunk if there is one, else a new one.
OpenChunk whole_chunk() {
  for (const OpenChunk& chunk : std::span(file.pool, file.pool_size)) {
    if (is_free(*chunk.entry)) return chunk;
  }
  // A long backlog must not make each choice slow, so look at all of it only as a last resort.
  OpenChunk chunk = reuse_backlog(kPoolChunks);
  if (chunk.entry == nullptr) chunk = new_chunk(kChunkBytes);
  if (chunk.entry == nullptr && (errno == EFBIG || errno == EDQUOT)) {
    chunk = reuse_backlog(UINT32_MAX);
  }
  return chunk;
}

struct WantedSpare {
  uint64_t offset;
  Need need;
};

// The next spare to make, unless there are enough or the disk has refused one.
std::optional<WantedSpare> wanted_spare() {
  const Lock lock(file.mutex);
  // A process that has only started the runtime has one whole chunk, for its events.
  const bool is_at_work = file.queues != nullptr || file.pool_size > 1;
  if (file.header == nullptr || !is_at_work || file.spare_refused ||
      file.spare_count == kSpareChunks || !is_within_limit(kChunkBytes)) {
    return std::nullopt;
  }
  return WantedSpare{file.end, need_of_next_chunk()};
}

// Adds the queue table to the file. Without room for it, the queues' counts go unread.
QueueState* create_queue_table() {
  if (file.header == nullptr) return unread_queues;
  const Extent extent = extend_file(sizeof unread_queues, Need::kBasic);
  if (extent.bytes == nullptr) {
    file.header->loss_errno = errno;
    count_lost_event();
    return unread_queues;
  }
  // Release: a collector that reads the offset finds the table in the file.
  shared(file.header->queues_offset).store(extent.offset, kRelease);
  return reinterpret_cast<QueueState*>(extent.bytes);
}

}  // namespace

void open_file() {
  const Lock lock(file.mutex);
  if (!lock) return;
  // The pid alone is not enough: exec keeps it, and containers repeat it.
  const int64_t now = clock::nanoseconds();
  const char* folder = settings().spool_folder;
  Path draft;
  std::snprintf(draft, sizeof draft, "%.*s/%d-%" PRId64 ".draft", PATH_MAX, folder, getpid(), now);
  std::snprintf(file.path, sizeof file.path, "%.*s/%d-%" PRId64 ".spool", PATH_MAX, folder,
                getpid(), now);
  file.header = create_header(draft);
  children::announce_process(file.path, file.header != nullptr);
  if (file.header != nullptr) return endings::watch(*file.header);

  const int error = errno;
  children::remove_draft(draft);
  file.launch_counters = open_launch_counters();
  if (file.launch_counters != nullptr) {
    // Relaxed, like all counters here: they order nothing.
    shared(file.launch_counters->spool_errno).store(error, kRelaxed);
    shared(file.launch_counters->unrecorded_processes).fetch_add(1, kRelaxed);
  }
}

void forget_file() { file = {}; }

LaunchCounters* open_launch_counters() {
  Path path;
  std::snprintf(path, sizeof path, "%.*s/tally", PATH_MAX, settings().spool_folder);
  return static_cast<LaunchCounters*>(Descriptor(path, 0).map(0, sizeof(LaunchCounters)));
}

OpenChunk open_chunk(const Chunk& label, uint32_t bytes) {
  const Lock lock(file.mutex);
  if (!lock || file.header == nullptr) return {};
  Header& header = *file.header;
  const OpenChunk chunk = bytes == kChunkBytes ? whole_chunk() : new_chunk(bytes);
  if (chunk.entry == nullptr) {
    header.loss_errno = errno;
    return {};
  }
  Chunk& entry = *chunk.entry;
  entry.kind = label.kind;
  entry.committed = entry.pending = 0;
  entry.queue = label.queue;
  entry.sequence = ++file.sequence;
  entry.first_index = label.first_index;
  entry.first_doorbell = label.first_doorbell;
  // Release: a collector that counts this chunk finds it in the file, and one that sees it open
  // finds its label.
  shared(header.used_chunks).store(std::max(header.used_chunks, chunk.number + 1), kRelease);
  shared(entry.state).store(ChunkState::kOpen, kRelease);
  return chunk;
}

void close_chunk(const OpenChunk& chunk) {
  Chunk& entry = *chunk.entry;
  if (entry.pooled == 0) munmap(chunk.bytes, entry.bytes);
  // Release: a collector that sees it closed sees its last commit mark.
  shared(entry.state).store(ChunkState::kClosed, kRelease);
  // A small chunk is used only once.
  if (entry.pooled != 0 || entry.bytes != kChunkBytes) return;
  const Lock lock(file.mutex);
  if (!lock) return;
  entry.next_closed = kNoChunk;
  uint32_t& link =
      file.last_closed == kNoChunk ? file.first_closed : chunk_entry(file.last_closed).next_closed;
  link = file.last_closed = chunk.number;
}

namespace {

void* make_spares(void* /*unused*/) {
  // A file that this thread opens, however briefly, could change the descriptors that the program's
  // own calls get. So from Linux 5.9 the thread has a descriptor table of its own.
  if (!sandbox::may_be_filtered_in_background()) {
    syscall(kCloseRange, 0, UINT_MAX, kCloseRangeUnshare);
  }
  for (uint32_t made = 0; made < kSpareChunks; ++made) {
    const std::optional<WantedSpare> wanted = wanted_spare();
    if (!wanted) break;
    // Without the lock, which a producer may need meanwhile.
    const Extent spare = map_extent(wanted->offset, kChunkBytes, wanted->need);
    const Lock lock(file.mutex);
    if (spare.bytes == nullptr) {
      file.spare_refused = true;
      break;
    }
    if (spare.offset != file.end) {
      munmap(spare.bytes, kChunkBytes);  // a producer got there first
    } else {
      file.spares[file.spare_count++] = spare;
      file.end += kChunkBytes;
      file.chunk_bytes += kChunkBytes;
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
  // Acquire: pairs with the store below, on another thread.
  if (QueueState* queues = shared(file.queues).load(kAcquire)) return queues[slot];
  const Lock lock(file.mutex);
  if (!lock) return unread_queues[slot];
  if (file.queues != nullptr) return file.queues[slot];
  QueueState* queues = create_queue_table();
  shared(file.queues).store(queues, kRelease);
  return queues[slot];
}

// Relaxed, here and below: counters, which order nothing.
void count_lost_packet() {
  if (file.header != nullptr) shared(file.header->lost_packets).fetch_add(1, kRelaxed);
  if (file.launch_counters != nullptr)
    shared(file.launch_counters->unrecorded_packets).fetch_add(1, kRelaxed);
}

void count_lost_event() {
  if (file.header != nullptr) shared(file.header->lost_events).fetch_add(1, kRelaxed);
}

void count_lost_call() {
  if (file.header != nullptr) shared(file.header->lost_calls).fetch_add(1, kRelaxed);
}

uint64_t& call_counter() {
  static uint64_t unread = 0;
  return file.header != nullptr ? file.header->calls : unread;
}

void note_exit(int status) {
  if (file.header == nullptr) return;
  file.header->exit_status = status & 0xff;
  // Release: a collector that reads the ending finds the status.
  shared(file.header->ending).store(Ending::kExited, kRelease);
}

}  // namespace rocproxy::spool
