#include "plugins/loader.h"

#include <dlfcn.h>

#include <cstdio>
#include <cstring>
#include <utility>

#include "base/atomic.h"
#include "base/settings.h"
#include "spool/events.h"

namespace rocproxy::plugins {
namespace {

// Written only by `load`, before any queue exists.
rocproxy_plugin_info infos[kMaxPlugins];
uint32_t count = 0;
uint32_t max_injected = 0;

bool are_announced = false;

std::atomic<uint32_t> reported[kMaxPlugins];  // a bit for each Mistake

void write_error(const char* plugin, const char* what, const char* why) {
  char text[PATH_MAX + 1024];  // `plugin` may be a path
  std::snprintf(text, sizeof text, "%s %s: %s.", plugin, what, why);
  spool::write_fact(spool::FactKey::kPluginError, text);
}

// Returns null, or why the library is of no use.
const char* add(const char* path) {
  // Now, so that a missing symbol is an error here, and not the end of the program later.
  void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return dlerror();
  const auto* info = static_cast<const rocproxy_plugin_info*>(dlsym(library, "rocproxy_plugin"));
  if (info == nullptr) return dlerror();
  if (info->version != ROCPROXY_PLUGIN_VERSION) return "it is built for another plugin.h";
  if (info->name == nullptr || info->on_submit == nullptr) return "it lacks a name or a callback";
  if (info->max_injected > ROCPROXY_MAX_INJECTED - max_injected) {
    return "the plugins together would inject more than ROCPROXY_MAX_INJECTED packets";
  }
  max_injected += info->max_injected;
  infos[count++] = *info;
  return nullptr;
}

}  // namespace

void load() {
  for (const char* rest = settings().plugins; *rest != '\0' && count < kMaxPlugins;) {
    const size_t length = std::strcspn(rest, "\n");
    char path[PATH_MAX];
    std::snprintf(path, sizeof path, "%.*s", static_cast<int>(length), rest);
    if (const char* why = add(path)) write_error(path, "was not loaded", why);
    rest += length + (rest[length] == '\n' ? 1 : 0);
  }
}

void announce() {
  if (std::exchange(are_announced, true)) return;
  for (const auto& plugin : loaded()) spool::write_fact(spool::FactKey::kPlugin, plugin.name);
}

void forget() {
  are_announced = false;
  for (auto& mistakes : reported) mistakes.store(0, kRelaxed);  // one thread is left
}

std::span<const rocproxy_plugin_info> loaded() noexcept { return {infos, count}; }

uint32_t expansion() noexcept { return 1 + max_injected; }

void report(uint32_t position, Mistake mistake) noexcept {
  const uint32_t bit = 1U << static_cast<uint32_t>(mistake);
  if ((reported[position].fetch_or(bit, kRelaxed) & bit) != 0) return;  // it orders nothing
  write_error(infos[position].name, "had changes refused",
              mistake == Mistake::kInvalidPacket
                  ? "a packet of type INVALID would stop its queue for ever"
                  : "it injected more packets than it declares");
}

}  // namespace rocproxy::plugins
