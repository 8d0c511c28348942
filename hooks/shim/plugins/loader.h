// The plugins that the launcher named. They are loaded once, and never unloaded.
#pragma once

#include <cstdint>
#include <span>

#include "rocproxy/plugin.h"

namespace rocproxy::plugins {

// Before the hooks are chosen. One that cannot be used is reported and left out.
void load();

// Names them in this process's spool, unless that is done already.
void announce();

// In a forked child, which keeps the plugins but not the spool.
void forget();

// In the order in which they are called.
std::span<const rocproxy_plugin_info> loaded() noexcept;
inline bool are_active() noexcept { return !loaded().empty(); }

// The most packets that one of the program's can become.
uint32_t expansion() noexcept;

enum class Mistake : uint32_t { kInvalidPacket, kTooManyInjected };

// Tells the trace, once for each plugin and mistake.
[[gnu::cold]] void report(uint32_t position, Mistake mistake) noexcept;

}  // namespace rocproxy::plugins
