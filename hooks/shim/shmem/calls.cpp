#include "shmem/calls.h"

#include "markers/producer.h"
#include "spool/events.h"
#include "spool/thread_log.h"

namespace rocproxy::shmem::calls {
namespace {

// Relaxed, both: an index only has to be unique, and the PE is set while rocSHMEM starts.
std::atomic<uint64_t> count{0};
std::atomic<int32_t> this_pe{-1};

}  // namespace

uint64_t begin(spool::ShmemCallRecord& record) noexcept {
  const Producer producer = this_producer();
  if (markers::is_unrecorded(producer.context)) {
    // Relaxed: it only keeps the sentence from repeating.
    static std::atomic_flag noted;
    if (!noted.test_and_set(kRelaxed)) {
      note("Host calls made during a pause or outside the time window are left out.");
    }
    return kUnrecorded;
  }
  record.index = count.fetch_add(1, kRelaxed);
  record.ticks = producer.ticks;
  record.tid = producer.tid;
  record.context = producer.context;
  record.pe = this_pe.load(kRelaxed);
  if (spool::append(spool::ChunkKind::kShmemCalls, record)) return record.index;
  spool::count_lost_event();
  return kUnrecorded;
}

void end(uint64_t index) noexcept {
  if (index == kUnrecorded) return;
  const spool::ShmemReturnRecord record{index, clock::ticks()};
  if (!spool::append(spool::ChunkKind::kShmemReturns, record)) spool::count_lost_event();
}

void set_pe(int32_t pe) noexcept { this_pe.store(pe, kRelaxed); }

void note(const char* sentence) { spool::write_fact(spool::FactKey::kShmemNote, sentence); }

}  // namespace rocproxy::shmem::calls
