#include "copies.h"

#include <algorithm>

#include "clock.h"
#include "guest.h"
#include "hsa/api.h"
#include "looks.h"
#include "process.h"
#include "settings.h"
#include "spool/events.h"
#include "spool/thread_log.h"
#include "stacks/stacks.h"
#include "timing/program_signals.h"

namespace rocproxy::copies {
namespace {

std::atomic<uint64_t> count{0};

struct End {
  const void* address;
  hsa::Agent named;  // 0 for the host
};

// The agent whose memory this is; 0 for the host's. The one that the program names is only the
// fallback, because HIP names the GPU for host memory when it wants the GPU to do the work.
uint64_t owner_of(End end) {
  hsa::PointerInfo info{};
  info.size = sizeof info;
  if (hsa::amd_pointer_info(end.address, &info, nullptr, nullptr, nullptr) != hsa::kSuccess ||
      info.type == hsa::kUnknownPointer) {
    return end.named.handle;
  }
  if (info.type == hsa::kLockedPointer) return 0;
  return info.owner.handle != 0 ? info.owner.handle : end.named.handle;
}

struct Copy {
  End source;
  End destination;
  uint64_t bytes;
  uint32_t dependency_count;
  const hsa::Signal* dependencies;
  hsa::Signal completion;
};

// Has the runtime `submit` the copy, and records it if that succeeds.
hsa::Status record(const char* hsa_call, const Copy& copy, auto submit) {
  const Producer producer = settings().stacks ? stacks::producer(hsa_call) : this_producer();
  const int64_t submitted_ns = clock::nanoseconds();
  // A copy of no bytes succeeds, and never touches its signal.
  const bool is_timed = copy.bytes != 0;
  if (is_timed) timing::program_signals::prepare_copy(copy.completion);
  const hsa::Status status = submit();
  if (status != hsa::kSuccess) return status;

  const Unnoticed unnoticed;
  spool::CopyRecord record{.index = count.fetch_add(1, kRelaxed),  // only has to be unique
                           .ticks = producer.ticks,
                           .tid = producer.tid,
                           .context = producer.context,
                           .bytes = copy.bytes,
                           .source = reinterpret_cast<uintptr_t>(copy.source.address),
                           .destination = reinterpret_cast<uintptr_t>(copy.destination.address),
                           .source_gpu = process::gpu_number({owner_of(copy.source)}),
                           .destination_gpu = process::gpu_number({owner_of(copy.destination)}),
                           .completion_signal = copy.completion.handle,
                           .dependency_count = copy.dependency_count,
                           .dependencies = {}};
  const size_t kept = std::min<size_t>(copy.dependency_count, std::size(record.dependencies));
  for (size_t i = 0; i < kept && copy.dependencies != nullptr; ++i) {
    record.dependencies[i] = copy.dependencies[i].handle;
    looks::note_copy_signal(record.dependencies[i]);
  }
  looks::note_copy_signal(record.completion_signal);
  if (!spool::append(spool::ChunkKind::kCopies, record)) spool::count_lost_event();
  if (is_timed) timing::program_signals::time_copy(copy.completion, record.index, submitted_ns);
  return status;
}

// The form that picks a copy engine has two more arguments.
template <auto& next, typename... Engine>
hsa::Status copy_bytes(void* to, hsa::Agent to_agent, const void* from, hsa::Agent from_agent,
                       size_t bytes, uint32_t waits, const hsa::Signal* awaited, hsa::Signal done,
                       Engine... engine) {
  const char* name =
      sizeof...(engine) == 0 ? "hsa_amd_memory_async_copy" : "hsa_amd_memory_async_copy_on_engine";
  return record(name, {{from, from_agent}, {to, to_agent}, bytes, waits, awaited, done}, [&] {
    return next(to, to_agent, from, from_agent, bytes, waits, awaited, done, engine...);
  });
}

hsa::Status copy_box(const hsa::PitchedPointer* to, const hsa::Extent* to_offset,
                     const hsa::PitchedPointer* from, const hsa::Extent* from_offset,
                     const hsa::Extent* box, hsa::Agent gpu, hsa::CopyDirection direction,
                     uint32_t waits, const hsa::Signal* awaited, hsa::Signal done) {
  const auto submit = [&] {
    return hsa::amd_memory_async_copy_rect(to, to_offset, from, from_offset, box, gpu, direction,
                                           waits, awaited, done);
  };
  if (to == nullptr || from == nullptr || box == nullptr) return submit();  // which refuses them
  const End source{from->base, direction == hsa::CopyDirection::kToDevice ? hsa::Agent{} : gpu};
  const End destination{to->base, direction == hsa::CopyDirection::kToHost ? hsa::Agent{} : gpu};
  const uint64_t bytes = uint64_t{box->x} * box->y * box->z;
  return record("hsa_amd_memory_async_copy_rect",
                {source, destination, bytes, waits, awaited, done}, submit);
}

// No runtime that we can test on has this call, and the layout of its requests is not known to us.
hsa::Status copy_batch(const void* requests, uint32_t size, uint32_t waits,
                       const hsa::Signal* awaited) {
  // Relaxed: it only keeps the sentence from repeating.
  static std::atomic_flag reported;
  const hsa::Status status = hsa::amd_memory_async_batch_copy(requests, size, waits, awaited);
  if (status == hsa::kSuccess && !reported.test_and_set(kRelaxed)) {
    spool::write_fact(spool::FactKey::kBlindSpot,
                      "Copies made with hsa_amd_memory_async_batch_copy are not recorded.");
  }
  return status;
}

}  // namespace

void hook() {
  hsa::amd_memory_async_batch_copy.hook(copy_batch);
  hsa::amd_memory_async_copy.hook(copy_bytes<hsa::amd_memory_async_copy>);
  hsa::amd_memory_async_copy_on_engine.hook(copy_bytes<hsa::amd_memory_async_copy_on_engine>);
  hsa::amd_memory_async_copy_rect.hook(copy_box);
}

}  // namespace rocproxy::copies
