// Finds the steps of --range and --steps among a program's ranges. A step is an occurrence of the
// range, numbered from 0 in its process. rocproxy/trace/steps/ reads a trace by the same rules.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

#include "base/settings.h"

namespace rocproxy::markers {

// The number of a step plus one, or kNoStep for any other range.
using Step = uint64_t;
inline constexpr Step kNoStep = 0;

inline bool has_steps() noexcept { return settings().step_range[0] != '\0'; }

// For a range whose path is not the beginning of the wanted one.
inline constexpr uint32_t kOffPath = UINT32_MAX;

struct Match {
  bool is_step;
  uint32_t rest;  // where the name of a range inside this one would begin in the wanted path
};

// `from` is the `rest` of the range around this one, or 0 if there is none.
inline Match match_step(const char* name, uint32_t from) noexcept {
  const std::string_view wanted = settings().step_range;
  const std::string_view own = name != nullptr ? name : "";
  if (own == wanted) return {true, kOffPath};
  if (from > wanted.size()) return {false, kOffPath};
  std::string_view rest = wanted;
  rest.remove_prefix(from);
  if (rest == own) return {true, kOffPath};
  const bool goes_on = rest.starts_with(own) && rest[own.size()] == '/';
  return {false, goes_on ? static_cast<uint32_t>(from + own.size() + 1) : kOffPath};
}

inline bool is_chosen(Step step) noexcept {
  return step > settings().first_step && step <= settings().end_step;
}

}  // namespace rocproxy::markers
