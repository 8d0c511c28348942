// What the plugins make of one packet.
#pragma once

#include <cstdint>
#include <span>

#include "hsa/abi.h"
#include "rocproxy/plugin.h"

namespace rocproxy::plugins {

class Expansion {
 public:
  struct Item {
    hsa::Packet packet;
    uint32_t plugins;  // bit n: the n-th plugin wrote it. 0 if it is as the program wrote it
  };

  // Calls every plugin.
  Expansion(const hsa::Packet& packet, hsa::Queue* queue, uint64_t index, uint32_t tid) noexcept;

  // What the GPU is to get, in order.
  std::span<Item> items() noexcept { return {items_, count_}; }
  // The program's own packet among them, which may be changed.
  Item& own() noexcept { return items_[own_]; }

  // Commits a record for each item that the program did not write.
  void record(uint32_t queue) const noexcept;

 private:
  static bool inject(const rocproxy_submission* submission, rocproxy_place place,
                     const rocproxy_packet* extra) noexcept;
  void call(const rocproxy_plugin_info& plugin) noexcept;

  rocproxy_submission submission_;  // first, so that `inject` finds the rest from it
  Item items_[1 + ROCPROXY_MAX_INJECTED];
  uint32_t count_ = 1;
  uint32_t own_ = 0;
  uint32_t position_ = 0;   // of the plugin that is running
  uint32_t allowance_ = 0;  // how many more it may inject
};

}  // namespace rocproxy::plugins
