#include "base/machine.h"

#include <charconv>
#include <cstdlib>
#include <string_view>

#include "base/notice.h"

namespace rocproxy::sim {
namespace {

template <class Number>
bool parse(std::string_view text, Number& number, int base = 10) {
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, number, base);
  return result.ec == std::errc{} && result.ptr == end;
}

// "gfx", the major version, then one hexadecimal digit each for the minor version and stepping.
bool parse_arch(std::string_view text, Arch& arch) {
  constexpr std::string_view kPrefix = "gfx";
  if (!text.starts_with(kPrefix) || text.size() < kPrefix.size() + 3) return false;
  text.remove_prefix(kPrefix.size());
  const size_t minor_at = text.size() - 2;
  return parse(text.substr(0, minor_at), arch.major) &&
         parse(text.substr(minor_at, 1), arch.minor, 16) &&
         parse(text.substr(minor_at + 1), arch.stepping, 16);
}

template <class Number>
bool parse_between(std::string_view text, Number& number, Number lowest, Number highest) {
  return parse(text, number) && number >= lowest && number <= highest;
}

bool parse_switch(std::string_view text, bool& is_on) {
  is_on = text == "1";
  return is_on || text.empty();
}

// Hands a variable, if it is set, to `accept`.
template <class Accept>
bool read(const char* name, const char* expected, Accept accept) {
  const char* text = std::getenv(name);
  if (text == nullptr || accept(text)) return true;
  notice("%s=%s is not %s, so there is no GPU.", name, text, expected);
  return false;
}

}  // namespace

std::optional<Machine> Machine::from_environment() {
  Machine machine;
  uint64_t kernel_ns = 0;
  const bool valid =
      read("ROCPROXY_SIM_ARCH", "a target such as gfx90a",
           [&](auto text) { return parse_arch(text, machine.arch); }) &&
      read("ROCPROXY_SIM_GPUS", "a number from 1 to 8",
           [&](auto text) { return parse_between(text, machine.gpus, 1U, kMaxGpus); }) &&
      read("ROCPROXY_SIM_CUS", "a number from 1 to 320",
           [&](auto text) {
             return parse_between(text, machine.compute_units, 1U, kMaxComputeUnits);
           }) &&
      read("ROCPROXY_SIM_MEMORY", "a number of bytes from 2^28 to 2^39",
           [&](auto text) {
             return parse_between(text, machine.vram_bytes, kMinVramBytes, kMaxVramBytes);
           }) &&
      read("ROCPROXY_SIM_COMPUTE", "1 or empty",
           [&](auto text) { return parse_switch(text, machine.compute); }) &&
      read("ROCPROXY_SIM_PLAIN_CPU", "1 or empty",
           [&](auto text) { return parse_switch(text, machine.plain_cpu); }) &&
      read("ROCPROXY_SIM_KERNEL_NS", "a whole number of nanoseconds",
           [&](auto text) { return parse(text, kernel_ns); }) &&
      read("ROCPROXY_SIM_HARSH", "a whole number",
           [&](auto text) { return *text == 0 || parse(text, machine.harsh_seed.emplace()); }) &&
      read("ROCPROXY_SIM_EAGER", "1 or empty",
           [&](auto text) { return parse_switch(text, machine.eager); }) &&
      read("ROCPROXY_SIM_FAULT_AT", "a whole number",
           [&](auto text) { return *text == 0 || parse(text, machine.fault_at); }) &&
      read("ROCPROXY_SIM_KERNEL_LOG", "a folder",
           [&](auto text) {
             machine.kernel_log_folder = text;
             return true;
           }) &&
      read("ROCPROXY_SIM_LOG", "a folder", [&](auto text) {
        machine.log_folder = text;
        return true;
      });
  if (!valid) return std::nullopt;
  machine.kernel_ticks = (kernel_ns + kTickNs - 1) / kTickNs;
  return machine;
}

}  // namespace rocproxy::sim
