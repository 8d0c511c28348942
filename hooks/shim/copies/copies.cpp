#include "copies/copies.h"

#include <algorithm>
#include <span>
#include <utility>

#include "base/clock.h"
#include "base/guest.h"
#include "base/settings.h"
#include "copies/batch_copies.h"
#include "hsa/api.h"
#include "process/process.h"
#include "spool/events.h"
#include "spool/thread_log.h"
#include "stacks/stacks.h"
#include "status/snapshots.h"
#include "timing/program_signals.h"

namespace rocproxy::copies {
namespace {

std::atomic<uint64_t> count{0};

// The agent whose memory this is; 0 for the host's. The one that the program names is only the
// fallback, because HIP names the GPU for host memory when it wants the GPU to do the work.
uint64_t owner_of(End end) {
  if (end.is_indirect) return end.named.handle;
  hsa::PointerInfo info{};
  info.size = sizeof info;
  if (hsa::amd_pointer_info(end.address, &info, nullptr, nullptr, nullptr) != hsa::kSuccess ||
      info.type == hsa::kUnknownPointer) {
    return end.named.handle;
  }
  if (info.type == hsa::kLockedPointer) return 0;
  return info.owner.handle != 0 ? info.owner.handle : end.named.handle;
}

// What the copies of one call have in common.
struct Call {
  Producer producer;
  int64_t submitted_ns;
  uint32_t dependency_count;
  std::span<const hsa::Signal> dependencies;  // as many as a record holds
};

Call begin_call(const char* hsa_call, uint32_t waits, const hsa::Signal* awaited) {
  constexpr size_t kMostKept = std::extent_v<decltype(spool::CopyRecord::dependencies)>;
  const Producer producer = settings().stacks ? stacks::producer(hsa_call) : this_producer();
  const size_t kept = awaited != nullptr ? std::min<size_t>(waits, kMostKept) : 0;
  return {producer, clock::nanoseconds(), waits, {awaited, kept}};
}

void note_dependencies(const Call& call) {
  for (const hsa::Signal signal : call.dependencies) snapshots::note_copy_signal(signal.handle);
}

void write_record(const Call& call, const Transfer& copy, hsa::Signal completion, bool is_timed) {
  spool::CopyRecord record{.index = count.fetch_add(1, kRelaxed),  // only has to be unique
                           .ticks = call.producer.ticks,
                           .tid = call.producer.tid,
                           .context = call.producer.context,
                           .call = call.producer.call,
                           .bytes = copy.bytes,
                           .source = reinterpret_cast<uintptr_t>(copy.source.address),
                           .destination = reinterpret_cast<uintptr_t>(copy.destination.address),
                           .source_gpu = process::gpu_number({owner_of(copy.source)}),
                           .destination_gpu = process::gpu_number({owner_of(copy.destination)}),
                           .completion_signal = completion.handle,
                           .dependency_count = call.dependency_count,
                           .dependencies = {}};
  std::ranges::transform(call.dependencies, record.dependencies, &hsa::Signal::handle);
  if (!spool::append(spool::ChunkKind::kCopies, record)) spool::count_lost_event();
  if (is_timed) timing::program_signals::time_copy(completion, record.index, call.submitted_ns);
}

// Has the runtime `submit` the copy, and records it if that succeeds.
hsa::Status record(const Call& call, const Transfer& copy, hsa::Signal completion, auto submit) {
  // A copy of no bytes succeeds, and never touches its signal.
  const bool is_timed = copy.bytes != 0;
  if (is_timed) timing::program_signals::prepare_copy(completion);
  const hsa::Status status = submit();
  if (status != hsa::kSuccess) return status;

  const PreserveErrno preserve_errno;
  note_dependencies(call);
  snapshots::note_copy_signal(completion.handle);
  write_record(call, copy, completion, is_timed);
  return status;
}

// The form that picks a copy engine has two more arguments.
template <auto& next, typename... Engine>
hsa::Status copy_bytes(void* to, hsa::Agent to_agent, const void* from, hsa::Agent from_agent,
                       size_t bytes, uint32_t waits, const hsa::Signal* awaited, hsa::Signal done,
                       Engine... engine) {
  const char* name =
      sizeof...(engine) == 0 ? "hsa_amd_memory_async_copy" : "hsa_amd_memory_async_copy_on_engine";
  return record(
      begin_call(name, waits, awaited), {{from, from_agent}, {to, to_agent}, bytes}, done,
      [&] { return next(to, to_agent, from, from_agent, bytes, waits, awaited, done, engine...); });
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
  return record(begin_call("hsa_amd_memory_async_copy_rect", waits, awaited),
                {source, destination, bytes}, done, submit);
}

// The operations at the start of a batch whose layout is known. One of another version may have
// another size, so nothing after it can be found.
std::span<const hsa::CopyOperation> readable(const hsa::CopyOperation* operations, uint32_t size) {
  // AMD changed the layout, but not its version, shortly before the table gained its next function.
  if (operations == nullptr || !hsa::amd_agent_preload.exists()) return {};
  size_t known = 0;
  while (known < size && operations[known].version == hsa::kCopyOperationVersion) ++known;
  return {operations, known};
}

// A signal has one pair of stamps, so a copy is timed only if nothing else in its batch uses it.
void prepare_signals(std::span<const hsa::CopyOperation> batch, bool is_whole) {
  const PreserveErrno preserve_errno;
  const auto buffer = try_allocate<uint64_t>(batch.size());
  const std::span handles(buffer.get(), buffer ? batch.size() : 0);
  for (size_t i = 0; i < handles.size(); ++i) handles[i] = batch[i].completion.handle;
  std::ranges::sort(handles);
  for (const hsa::CopyOperation& operation : batch) {
    const auto [first, last] =
        std::equal_range(handles.begin(), handles.end(), operation.completion.handle);
    if (is_whole && last - first == 1 && is_one_copy(operation)) {
      timing::program_signals::prepare_copy(operation.completion);
    } else {
      timing::program_signals::taint(operation.completion);
    }
  }
}

// Each operation is one fact in the trace, up to a limit, so that the trace has their number.
void report_unread(uint32_t operations, const char* sentence) {
  constexpr uint64_t kMostFacts = 1000;
  static std::atomic<uint64_t> unread{0};  // relaxed: it only counts
  const uint64_t first = operations != 0 ? unread.fetch_add(operations, kRelaxed) : 0;
  for (uint64_t i = first; i < first + operations && i <= kMostFacts; ++i) {
    spool::write_fact(spool::FactKey::kBlindSpot,
                      i < kMostFacts ? sentence : "Over 1,000 batch operations are not recorded.");
  }
}

hsa::Status copy_batch(const hsa::CopyOperation* operations, uint32_t size, uint32_t waits,
                       const hsa::Signal* awaited) {
  const Call call = begin_call("hsa_amd_memory_async_batch_copy", waits, awaited);
  const auto batch = readable(operations, size);
  if (settings().timing) prepare_signals(batch, batch.size() == size);
  const hsa::Status status = hsa::amd_memory_async_batch_copy(operations, size, waits, awaited);
  if (status != hsa::kSuccess) return status;

  // The lists are read only now, when the runtime has found them valid.
  const PreserveErrno preserve_errno;
  note_dependencies(call);
  uint64_t last_signal = 0;
  for (const hsa::CopyOperation& operation : batch) {
    if (!has_known_kind(operation)) {
      report_unread(1,
                    "hsa_amd_memory_async_batch_copy was given operations of a kind that rocproxy "
                    "does not know, and their copies are not recorded. Upgrade rocproxy.");
      continue;
    }
    const hsa::Signal done = operation.completion;
    if (std::exchange(last_signal, done.handle) != done.handle)
      snapshots::note_copy_signal(done.handle);
    for_each_transfer(operation, [&](const Transfer& copy) {
      write_record(call, copy, done, is_one_copy(operation) && copy.bytes != 0);
    });
  }
  report_unread(size - batch.size(),
                "hsa_amd_memory_async_batch_copy was given operations of a version that rocproxy "
                "does not know, and their copies are not recorded.");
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
