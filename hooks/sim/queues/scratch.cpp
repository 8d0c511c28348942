#include "queues/scratch.h"

#include <atomic>
#include <bit>

#include "queues/notify.h"

namespace rocproxy::sim {
namespace {

// An extended dispatch is left out: the handlers of older runtimes cannot read one.
uint32_t bytes_per_work_item(const aql::Packet& packet) {
  if (packet.header.type != aql::Type::kDispatch) return 0;
  const auto dispatch = std::bit_cast<aql::Dispatch>(packet);
  // Bad dimensions stop the queue with an error of their own, whatever else the packet holds.
  if (dispatch.setup == 0 || dispatch.setup > aql::kDimensionsMask) return 0;
  return dispatch.private_segment_size;
}

}  // namespace

bool Scratch::is_changing(bool kernels_run) {
  switch (state_) {
    case State::kSteady:
      break;
    case State::kAsked:
      // Acquire: pairs with the handler's release, which publishes the new size.
      if (std::atomic_ref(signal().value).load(std::memory_order_acquire) == 0) {
        state_ = State::kSteady;
      }
      break;
    case State::kUsedOnce:
      if (kernels_run) break;
      tell_runtime(aql::kScratchReturned);
      state_ = State::kReturned;
      break;
    case State::kReturned:
      if (!is_lent_once()) state_ = State::kSteady;
      break;
  }
  return state_ != State::kSteady;
}

bool Scratch::suffices_for(const aql::Packet& packet) const {
  return bytes_per_work_item(packet) <= size();
}

void Scratch::ask_for_more() {
  tell_runtime(aql::kScratchInsufficient);
  state_ = State::kAsked;
}

void Scratch::note_launch(const aql::Packet& packet) {
  if (bytes_per_work_item(packet) != 0 && is_lent_once()) state_ = State::kUsedOnce;
}

bool Scratch::is_lent_once() const {
  // Acquire: pairs with the handler, which clears the bit once it has taken the memory back.
  return (std::atomic_ref(shared_.queue_properties).load(std::memory_order_acquire) &
          aql::kQueueScratchOnce) != 0;
}

aql::Signal& Scratch::signal() const {
  return hardware_.memory.at<aql::Signal>(shared_.queue_inactive_signal);
}

void Scratch::tell_runtime(int64_t code) {
  // Release: the handler, which acquires the code, must find the read index.
  notify(hardware_.events, signal(),
         [code](auto value) { value.store(code, std::memory_order_release); });
}

}  // namespace rocproxy::sim
