#include "queues/jitter.h"

namespace rocproxy::sim {
namespace {

// Delays are common at first, so that a short program meets them, and then rare, so that a long
// one ends.
constexpr uint64_t kEarlyChoices = 256;
constexpr uint64_t kMeanJump = 8;

}  // namespace

Jitter::Jitter(std::optional<uint64_t> seed, uint32_t queue) {
  if (!seed) return;
  std::seed_seq sequence{*seed, *seed >> 32, uint64_t{queue}};
  random_.emplace(sequence);
}

Jitter::Choice Jitter::for_packet() {
  if (!random_) return {};
  ++choices_;
  return {.stall = draw({16, 2048, 2000}),
          .overrun = draw({2, 128, 200}),
          .keeps_slot = (*random_)() % kMeanJump != 0};
}

Ticks Jitter::for_copy() {
  ++choices_;
  return draw({1, 16, 2000});
}

Ticks Jitter::draw(const Delay& delay) {
  const uint64_t odds = choices_ <= kEarlyChoices ? delay.early_odds : delay.late_odds;
  if (!random_ || (*random_)() % odds != 0) return 0;
  return 1 + (*random_)() % (delay.longest_us * 1000 / kTickNs);
}

}  // namespace rocproxy::sim
