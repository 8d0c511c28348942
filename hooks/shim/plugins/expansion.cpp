#include "plugins/expansion.h"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>

#include "base/clock.h"
#include "kernels/kernels.h"
#include "plugins/loader.h"
#include "spool/thread_log.h"

namespace rocproxy::plugins {

static_assert(std::is_standard_layout_v<Expansion>);

Expansion::Expansion(const hsa::Packet& packet, hsa::Queue* queue, uint64_t index,
                     uint32_t tid) noexcept
    : submission_{queue, index, tid, inject} {
  own() = {packet, 0};
  const int programs_errno = errno;
  for (const rocproxy_plugin_info& plugin : loaded()) {
    call(plugin);
    ++position_;
  }
  errno = programs_errno;
  // One plugin may have undone another's change.
  if (std::memcmp(&own().packet, &packet, sizeof packet) == 0) own().plugins = 0;
}

void Expansion::call(const rocproxy_plugin_info& plugin) noexcept {
  allowance_ = plugin.max_injected;
  alignas(hsa::Packet) auto copy = std::bit_cast<rocproxy_packet>(own().packet);
  plugin.on_submit(&submission_, &copy);
  if (!hsa::is_valid(copy.header)) {
    report(position_, Mistake::kInvalidPacket);
  } else if (std::memcmp(&copy, &own().packet, sizeof copy) != 0) {
    own() = {std::bit_cast<hsa::Packet>(copy), own().plugins | 1U << position_};
  }
}

bool Expansion::inject(const rocproxy_submission* submission, rocproxy_place place,
                       const rocproxy_packet* extra) noexcept {
  auto& self = *reinterpret_cast<Expansion*>(const_cast<rocproxy_submission*>(submission));
  const bool is_valid = extra != nullptr && hsa::is_valid(extra->header);
  if (!is_valid || self.allowance_ == 0) {
    report(self.position_, is_valid ? Mistake::kTooManyInjected : Mistake::kInvalidPacket);
    return false;
  }
  --self.allowance_;
  Item* end = self.items_ + self.count_++;
  *end = {std::bit_cast<hsa::Packet>(*extra), 1U << self.position_};
  if (place == ROCPROXY_BEFORE) std::rotate(self.items_ + self.own_++, end, end + 1);
  return true;
}

void Expansion::record(uint32_t queue) const noexcept {
  for (uint32_t at = 0; at < count_; ++at) {
    if (items_[at].plugins == 0) continue;
    spool::ChangeRecord change{.packet = {},
                               .ticks = clock::ticks(),
                               .index = submission_.index,
                               .queue = queue,
                               .offset = static_cast<int32_t>(at - own_),
                               .plugins = items_[at].plugins,
                               .code_epoch = kernels::code_epoch()};
    std::memcpy(change.packet, &items_[at].packet, sizeof change.packet);
    if (!spool::append(spool::ChunkKind::kChanges, change)) spool::count_lost_event();
  }
}

}  // namespace rocproxy::plugins
