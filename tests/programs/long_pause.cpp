// Drives the shim's Recorder through a pause of 2^32 packets, which no run could wait for, by
// showing it only the pause's ends. It prints the first index of each chunk that is opened.
#include <cinttypes>
#include <cstdio>

#include "../../hooks/shim/base/clock.cpp"
#include "../../hooks/shim/queue/recorder.cpp"
#include "../../hooks/shim/queue/reservations.cpp"
#include "../../hooks/shim/spool/writer.cpp"

namespace rocproxy {

std::atomic<uint32_t> kernels::detail::epoch;
std::atomic<uint64_t> blits::detail::table[size_t{1} << blits::detail::kTableBits];
std::optional<blits::Moved> blits::moved_by(const spool::PacketRecord&) noexcept { return {}; }
uint32_t markers::why_unrecorded(uint32_t) noexcept { return 0; }
void spool::count_lost_packet() {}
void spool::close_chunk(const OpenChunk&) {}

spool::OpenChunk spool::open_chunk(const Chunk& label, uint32_t bytes) {
  std::printf("%" PRIu64 "\n", label.first_index);
  return {new Chunk{}, new std::byte[bytes], 0};
}

}  // namespace rocproxy

int main() {
  using namespace rocproxy;
  static Recorder recorder;
  spool::QueueState state{};
  recorder.open(1, 64, state);
  const auto send = [](uint64_t index, uint32_t context) {
    recorder.reservations().note(index, 1, {0, 1, context}, index);
    recorder.submit({}, index, 0);
  };
  constexpr auto kPaused = static_cast<uint32_t>(spool::Unrecorded::kPaused);
  send(0, 0);
  send(1, kPaused);
  send(2, 0);
  send(3, kPaused);
  send((uint64_t{1} << 32) + 2, kPaused);
  send((uint64_t{1} << 32) + 3, 0);
}
