#include "shmem/transport/layout_check.h"

#include <cstring>

#include "shmem/report.h"
#include "spool/events.h"

namespace rocproxy::shmem {
namespace {

using spool::ShmemLayout;
using spool::ShmemVerdict;

// The first elements are all compared: in a foreign layout, none might look like a put or get.
constexpr uint64_t kFirstElements = 64;
constexpr uint64_t kElementsPerSample = 1024;  // once there is a verdict

Direction direction_of(const uint8_t* element) {
  if (!is_put_or_get(element)) return Direction::kNone;
  const Command command = command_of(element);
  return command == Command::kGet || command == Command::kGetNbi ? Direction::kGet
                                                                 : Direction::kPut;
}

// Which of the layouts that `layout` stands for has this size; kUnknown for none of them.
ShmemLayout narrowed(ShmemLayout layout, const uint8_t* element, uint32_t bytes) {
  using enum ShmemLayout;
  const auto fits = [&](ShmemLayout one, auto bytes_of) {
    const bool is_candidate = layout == one || (layout == kV2 && one != kV3);
    return is_candidate && bytes_of(element) == bytes;
  };
  const bool open_mpi = fits(kV2OpenMpi, v2_open_mpi_bytes_of);
  const bool mpich = fits(kV2Mpich, v2_mpich_bytes_of);
  if (open_mpi) return mpich ? kV2 : kV2OpenMpi;  // a stale field can equal the size by chance
  if (mpich) return kV2Mpich;
  return fits(kV3, v3_bytes_of) ? kV3 : kUnknown;
}

}  // namespace

void LayoutCheck::start(ShmemLayout layout, uint64_t index) noexcept {
  early_end_ = index + kFirstElements;
  next_sample_ = layout == ShmemLayout::kUnknown ? UINT64_MAX : index;
  // The first put or get overrules what the MPI's name suggested.
  const bool is_v2 = layout == ShmemLayout::kV2OpenMpi || layout == ShmemLayout::kV2Mpich;
  layout_ = is_v2 ? ShmemLayout::kV2 : layout;
  // Relaxed: the two threads are started later.
  verdict_.store(ShmemVerdict::kUnchecked, kRelaxed);
  compared_.store(sampled_.load(kRelaxed), kRelaxed);
}

void LayoutCheck::sample(const uint8_t* element, uint64_t index, uint32_t queue) noexcept {
  const bool is_early = index < early_end_;
  // Relaxed: an old verdict costs one more sample, and only this thread writes `sampled_`.
  const ShmemVerdict verdict = verdict_.load(kRelaxed);
  const uint64_t count = sampled_.load(kRelaxed);
  if (!is_early && verdict != ShmemVerdict::kUnchecked) next_sample_ = index + kElementsPerSample;
  // Acquire: pairs with the store in `compare`, after which the sample is free.
  if (count - compared_.load(kAcquire) == kSamples) return;
  Sample& sample = samples_[count % kSamples];
  sample.index = index;
  sample.queue = queue;
  std::memcpy(sample.element, element, sizeof sample.element);
  sampled_.store(count + 1, kRelease);  // pairs with `wants`
}

void LayoutCheck::compare(const Reading& theirs, spool::ShmemSnapshot& snapshot) noexcept {
  const uint64_t count = compared_.load(kRelaxed);  // only this thread writes it
  const Sample sample = samples_[count % kSamples];
  compared_.store(count + 1, kRelease);  // pairs with `sample`
  const Direction direction = direction_of(sample.element);
  if (layout_ == ShmemLayout::kUnknown) return;
  if (direction == Direction::kNone && theirs.direction == Direction::kNone) return;

  const bool is_alike = direction == theirs.direction && sample.queue == theirs.queue &&
                        destination_of(sample.element) == theirs.destination &&
                        pe_of(sample.element) == theirs.pe &&
                        window_of(sample.element) == theirs.window;
  const ShmemLayout layout =
      is_alike ? narrowed(layout_, sample.element, theirs.bytes) : ShmemLayout::kUnknown;
  const bool agrees = layout != ShmemLayout::kUnknown;
  // Relaxed: counters, which order nothing.
  shared(agrees ? snapshot.agreed : snapshot.disagreed).fetch_add(1, kRelaxed);
  if (layout == ShmemLayout::kV2) return;
  conclude(layout, agrees ? ShmemVerdict::kConfirmed : ShmemVerdict::kContradicted);
}

void LayoutCheck::conclude(ShmemLayout layout, ShmemVerdict verdict) noexcept {
  if (verdict_.load(kRelaxed) == verdict) return;  // only this thread writes it
  verdict_.store(verdict, kRelaxed);               // read in `sample`
  layout_ = layout;
  spool::Shmem shmem = recognised();
  shmem.layout = layout;
  shmem.verdict = verdict;
  report(shmem);
  if (verdict == ShmemVerdict::kContradicted) {
    spool::write_fact(spool::FactKey::kBlindSpot,
                      "This rocSHMEM lays out its commands in a way that rocproxy does not know, "
                      "so they are recorded but not decoded. Upgrade rocproxy.");
  }
}

}  // namespace rocproxy::shmem
