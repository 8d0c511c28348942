#include "compute/memory/atomics.h"

#include <type_traits>

#include "compute/numbers/floats.h"
#include "compute/numbers/half.h"

namespace rocproxy::sim::compute {
namespace {

struct Atomic {
  Combine combine;
  u8 bytes;
};

// The lambda takes the old value, the data and the second operand, all as T.
template <class T, class F>
constexpr Atomic atomic(F /*lambda*/) {
  using Bits = std::conditional_t<sizeof(T) == 4, u32, u64>;
  return {[](u64 old, u64 data, u64 more) -> u64 {
            const auto typed = [](u64 bits) { return std::bit_cast<T>(static_cast<Bits>(bits)); };
            return std::bit_cast<Bits>(static_cast<T>(F{}(typed(old), typed(data), typed(more))));
          },
          sizeof(T)};
}

constexpr auto kSwapIn = [](auto /*old*/, auto data, auto /*more*/) { return data; };
constexpr auto kSwapIfEqual = [](auto old, auto data, auto expected) {
  return old == expected ? data : old;
};
constexpr auto kStoreIfEqual = [](auto old, auto expected, auto data) {
  return old == expected ? data : old;
};
constexpr auto kAddTo = [](auto old, auto data, auto /*more*/) { return old + data; };
constexpr auto kTakeFrom = [](auto old, auto data, auto /*more*/) { return old - data; };
constexpr auto kTakeFromData = [](auto old, auto data, auto /*more*/) { return data - old; };
constexpr auto kKeepLesser = [](auto old, auto data, auto /*more*/) { return lesser(old, data); };
constexpr auto kKeepGreater = [](auto old, auto data, auto /*more*/) { return greater(old, data); };
constexpr auto kKeepMinimum = [](auto old, auto data, auto /*more*/) { return minimum(old, data); };
constexpr auto kKeepMaximum = [](auto old, auto data, auto /*more*/) { return maximum(old, data); };
constexpr auto kAndWith = [](auto old, auto data, auto /*more*/) { return old & data; };
constexpr auto kOrWith = [](auto old, auto data, auto /*more*/) { return old | data; };
constexpr auto kXorWith = [](auto old, auto data, auto /*more*/) { return old ^ data; };
constexpr auto kMaskAndOr = [](auto old, auto mask, auto data) { return (old & ~mask) | data; };
constexpr auto kCountUp = [](auto old, auto limit, auto /*more*/) {
  return old >= limit ? 0 : old + 1;
};
constexpr auto kCountDown = [](auto old, auto limit, auto /*more*/) {
  return old == 0 || old > limit ? limit : old - 1;
};

template <class T, class Signed = std::make_signed_t<T>>
constexpr std::array<Named<Atomic>, 13> kMemoryAtomics{{
    {"swap", atomic<T>(kSwapIn)},
    {"cmpswap", atomic<T>(kSwapIfEqual)},
    {"add", atomic<T>(kAddTo)},
    {"sub", atomic<T>(kTakeFrom)},
    {"smin", atomic<Signed>(kKeepLesser)},
    {"umin", atomic<T>(kKeepLesser)},
    {"smax", atomic<Signed>(kKeepGreater)},
    {"umax", atomic<T>(kKeepGreater)},
    {"and", atomic<T>(kAndWith)},
    {"or", atomic<T>(kOrWith)},
    {"xor", atomic<T>(kXorWith)},
    {"inc", atomic<T>(kCountUp)},
    {"dec", atomic<T>(kCountDown)},
}};

constexpr Named<Atomic> kFloatAtomics[]{
    // On gfx90a this one takes subnormals for zero in every mode.
    {"add_f32", atomic<float>([](float old, float data, float /*more*/) {
       return flushed(flushed(old) + flushed(data));
     })},
    {"pk_add_f16", atomic<u32>([](u32 old, u32 data, u32 /*more*/) {
       return to_half(from_half(old) + from_half(data)) |
              to_half(from_half(old >> 16) + from_half(data >> 16)) << 16;
     })},
    {"add_f64", atomic<double>(kAddTo)},
    {"min_f64", atomic<double>(kKeepMinimum)},
    {"max_f64", atomic<double>(kKeepMaximum)},
};

// The names end with the letter of their type.
template <class T, class Float, class Signed = std::make_signed_t<T>>
constexpr std::array<Named<Atomic>, 20> kLdsAtomics{{
    {"wrxchg_b", atomic<T>(kSwapIn)},
    {"cmpst_b", atomic<T>(kStoreIfEqual)},
    {"cmpst_f", atomic<Float>(kStoreIfEqual)},
    {"add_u", atomic<T>(kAddTo)},
    {"add_f", atomic<Float>(kAddTo)},
    {"sub_u", atomic<T>(kTakeFrom)},
    {"rsub_u", atomic<T>(kTakeFromData)},
    {"min_i", atomic<Signed>(kKeepLesser)},
    {"min_u", atomic<T>(kKeepLesser)},
    {"min_f", atomic<Float>(kKeepMinimum)},
    {"max_i", atomic<Signed>(kKeepGreater)},
    {"max_u", atomic<T>(kKeepGreater)},
    {"max_f", atomic<Float>(kKeepMaximum)},
    {"and_b", atomic<T>(kAndWith)},
    {"or_b", atomic<T>(kOrWith)},
    {"xor_b", atomic<T>(kXorWith)},
    {"mskor_b", atomic<T>(kMaskAndOr)},
    {"inc_u", atomic<T>(kCountUp)},
    {"dec_u", atomic<T>(kCountDown)},
    {"wrap_b",
     atomic<T>([](T old, T step, T reset) { return old >= step ? old - step : old + reset; })},
}};

bool choose(const Atomic* found, Instruction& made) {
  if (found == nullptr) return false;
  made.combine = found->combine;
  made.transfer = {found->bytes};
  return true;
}

}  // namespace

bool choose_memory_atomic(std::string_view name, Instruction& made) {
  if (take_suffix(name, "_x2")) return choose(find_named(kMemoryAtomics<u64>, name), made);
  return choose(find_named(kMemoryAtomics<u32>, name), made) ||
         choose(find_named(kFloatAtomics, name), made);
}

bool choose_lds_atomic(std::string_view name, Instruction& made) {
  if (take_suffix(name, "64")) return choose(find_named(kLdsAtomics<u64, double>, name), made);
  return take_suffix(name, "32") && choose(find_named(kLdsAtomics<u32, float>, name), made);
}

}  // namespace rocproxy::sim::compute
