// Atomic access to plain fields. The layouts that hold them are not ours to change: they are shared
// with the program, the GPU or the collector.
#pragma once

#include <atomic>

namespace rocproxy {

inline constexpr auto kRelaxed = std::memory_order_relaxed;
inline constexpr auto kAcquire = std::memory_order_acquire;
inline constexpr auto kRelease = std::memory_order_release;
inline constexpr auto kAcquireRelease = std::memory_order_acq_rel;

template <typename T>
std::atomic_ref<T> shared(T& field) noexcept {
  return std::atomic_ref<T>(field);
}

}  // namespace rocproxy
