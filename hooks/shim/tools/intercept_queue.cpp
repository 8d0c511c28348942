#include "tools/intercept_queue.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/guest.h"
#include "base/settings.h"
#include "plugins/loader.h"

namespace rocproxy::tools {
namespace {

constexpr uint32_t kVendorType = 0;
constexpr uint32_t kDispatchType = 2;
constexpr uint32_t kExtendedDispatchFormat = 3;
constexpr uint32_t kMarkerFormat = 0xfe;

uint32_t type_of(uint32_t first_word) { return first_word & 0xff; }

bool has_vendor_format(const hsa::Packet& packet, uint32_t format) {
  return type_of(packet.first_word) == kVendorType && (packet.first_word >> 16 & 0xff) == format;
}

bool is_dispatch(const hsa::Packet& packet) {
  return type_of(packet.first_word) == kDispatchType ||
         has_vendor_format(packet, kExtendedDispatchFormat);
}

bool have_same_body(const hsa::Packet& one, const hsa::Packet& other, size_t tail_words) {
  return std::ranges::equal(one.head, other.head) &&
         std::equal(one.tail, one.tail + tail_words, other.tail);
}

uint64_t completion_of(hsa::Packet packet) { return hsa::completion_signal(packet); }

// Acquire: each pairs with the release of whoever raises the index.
uint64_t written_to(hsa::AmdQueue& queue) { return shared(queue.write_index).load(kAcquire); }
uint64_t read_from(hsa::AmdQueue& queue) { return shared(queue.read_index).load(kAcquire); }

}  // namespace

bool InterceptQueue::open(hsa::Queue& intercept, hsa::AmdQueue& hardware, bool is_lowest) noexcept {
  slots_ = try_allocate<Slot>(intercept.size).release();
  intercept_ = reinterpret_cast<hsa::AmdQueue*>(&intercept);
  hardware_ = &hardware;
  mask_ = intercept.size - 1;
  is_lowest_ = is_lowest;
  is_timed_ = false;
  next_ = read_from(*intercept_);
  end_ = 0;
  // Relaxed: the queue is published after this.
  placed_.store(next_, kRelaxed);
  read_.store(next_, kRelaxed);
  return slots_ != nullptr;
}

void InterceptQueue::start_timing(hsa::Agent gpu, uint32_t queue) noexcept {
  timer_.open(gpu, &intercept_->queue, queue);
  is_timed_ = true;
}

void InterceptQueue::close() noexcept {
  timer_.close();
  std::free(std::exchange(slots_, nullptr));
  std::free(std::exchange(copies_, nullptr));
  most_copies_ = 0;
}

void InterceptQueue::pass_on(std::span<const hsa::Packet> packets, uint64_t first,
                             PacketWriter write) noexcept {
  const uint64_t written = written_to(*hardware_);
  const bool may_overflow =
      written + packets.size() >= read_from(*hardware_) + hardware_->queue.size;
  end_ = is_lowest_ ? std::max(end_, written) : written;
  // A packet that the profiler changed too much to recognise counts as consumed when the last
  // packet that the profiler sent is.
  while (next_ < first) place_next(std::max<uint64_t>(end_, 1) - 1);

  const uint64_t first_placed = next_;
  hsa::Packet* copies = is_timed_ ? copy_of(packets) : nullptr;
  const bool follows_signals = settings().timing;
  for (size_t at = 0; at < packets.size(); ++at) {
    const hsa::Packet& packet = packets[at];
    const bool is_ours = is_next(packet);
    if (is_ours && copies != nullptr) {
      time_next(copies[at]);
    } else if (follows_signals && completion_of(packet) != 0) {
      timing::program_signals::taint({completion_of(packet)});
    }
    if (is_ours) place_next(end_);
    if (!has_vendor_format(packet, kMarkerFormat)) ++end_;  // the runtime takes markers out
  }
  // In one call: if the ring is full, the runtime could let a second call overtake the first.
  if (copies != nullptr) packets = {copies, packets.size()};
  write(packets.data(), packets.size());
  allow_for_additions(packets, first_placed, written, may_overflow);
  placed_.store(next_, kRelease);  // pairs with `read_index`
}

// Whether this is the packet at `next_`. A profiler may change any packet's barrier bit and
// fences, and a dispatch's completion signal and the word before it.
bool InterceptQueue::is_next(const hsa::Packet& packet) const noexcept {
  if (next_ >= written_to(*intercept_)) return false;
  hsa::Packet& sent = intercept_->queue.ring[next_ & mask_];
  // Acquire: pairs with the forwarder's release of the header, which follows the body.
  if (type_of(shared(sent.first_word).load(kAcquire)) != type_of(packet.first_word)) return false;
  return have_same_body(packet, sent, std::size(packet.tail) - (is_dispatch(packet) ? 2 : 0));
}

// Relaxed, as are all places: `placed_` publishes them.
void InterceptQueue::place_next(uint64_t place) noexcept {
  const uint64_t at = next_++ & mask_;
  const uint32_t first_word = shared(intercept_->queue.ring[at].first_word).load(kRelaxed);
  shared(slots_[at].place).store(place, kRelaxed);
  shared(slots_[at].first_word).store(first_word, kRelaxed);
}

uint32_t InterceptQueue::first_word(uint64_t index) const noexcept {
  const bool is_placed = index < placed_.load(kAcquire);  // pairs with `pass_on`
  const uint64_t at = index & mask_;
  return shared(is_placed ? slots_[at].first_word : intercept_->queue.ring[at].first_word)
      .load(kRelaxed);
}

// Null if there is no memory, and then the packets go untimed.
hsa::Packet* InterceptQueue::copy_of(std::span<const hsa::Packet> packets) noexcept {
  if (packets.size() > most_copies_) {
    const PreserveErrno preserve_errno;
    std::free(copies_);
    copies_ = try_allocate<hsa::Packet>(2 * packets.size()).release();
    most_copies_ = copies_ != nullptr ? 2 * packets.size() : 0;
  }
  if (copies_ != nullptr) std::ranges::copy(packets, copies_);
  return copies_;
}

void InterceptQueue::time_next(hsa::Packet& packet) noexcept {
  const uint64_t index = plugins::are_active() ? slots_[next_ & mask_].label : next_;
  const uint64_t signal = completion_of(packet);
  if (index == kInjected) {
    if (signal != 0) timing::program_signals::taint({signal});
    return;
  }
  // The profiler's own signal is timed as one of the program's would be.
  if (signal != 0 && signal != completion_of(intercept_->queue.ring[next_ & mask_])) {
    timing::program_signals::follow({signal});
  }
  timer_.submit(packet, index);
}

// Moves the places from `first_placed` on past the packets that were added beneath our handler.
void InterceptQueue::allow_for_additions(std::span<const hsa::Packet> packets,
                                         uint64_t first_placed, uint64_t written_before,
                                         bool may_overflow) noexcept {
  const uint64_t written = written_to(*hardware_);
  uint64_t added = 0;
  if (!is_lowest_) {
    // Where the profiler put them is unknown, so they all count as coming first.
    added = written - std::min(written, end_);
  } else if (may_overflow && written > written_before && !packets.empty()) {
    // When the ring is full, the runtime first sends a barrier that tells it to try again.
    const hsa::Packet& sent = hardware_->queue.ring[written_before & (hardware_->queue.size - 1)];
    const bool is_retry = !has_vendor_format(packets[0], kMarkerFormat) &&
                          !have_same_body(sent, packets[0], std::size(sent.tail));
    added = is_retry ? 1 : 0;
  }
  end_ += added;
  for (uint64_t index = first_placed; added != 0 && index < next_; ++index) {
    shared(slots_[index & mask_].place).fetch_add(added, kRelaxed);
  }
}

uint64_t InterceptQueue::read_index() noexcept {
  // In this order: a packet that the intercept queue has handled is placed, if it ever will be.
  // Until it is handled its slot is not free, whatever the GPU has done.
  const uint64_t handled = read_from(*intercept_);
  const uint64_t placed = std::min(placed_.load(kAcquire), handled);
  const uint64_t hardware_written = written_to(*hardware_);
  const uint64_t hardware_read = read_from(*hardware_);

  uint64_t shown = read_.load(kAcquire);  // pairs with the exchange below
  uint64_t read = shown;
  // If `read` is stale, a place may be of a later lap; that is larger, and only ends the walk
  // early.
  while (read < placed && shared(slots_[read & mask_].place).load(kRelaxed) < hardware_read) ++read;
  // The last packets may have no place, if the profiler changed them. They are consumed once the
  // ring is empty.
  if (read >= placed && hardware_read >= hardware_written) read = std::max(read, handled);
  while (shown < read && !read_.compare_exchange_weak(shown, read, kAcquireRelease)) {
  }
  return std::max(shown, read);
}

}  // namespace rocproxy::tools
