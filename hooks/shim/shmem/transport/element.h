// The few fields of a queue element that the shim reads. The collector decodes the rest.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace rocproxy::shmem {

template <typename T, size_t Offset>
struct Field {
  T operator()(const uint8_t* element) const noexcept {
    T value;
    std::memcpy(&value, element + Offset, sizeof value);
    return value;
  }
};

// The first commands. These and the next four fields are the same in every known layout.
enum class Command : uint32_t { kPut, kP, kGet, kPutNbi, kGetNbi };

inline constexpr Field<Command, 64> command_of;
inline constexpr Field<uint32_t, 68> pe_of;
inline constexpr Field<uint64_t, 80> destination_of;
inline constexpr Field<uint32_t, 88> window_of;

inline constexpr Field<uint32_t, 92> v2_thread_of;
inline constexpr Field<uint64_t, 128> v3_status_of;

// The lower half of a put's or get's size.
inline constexpr Field<uint32_t, 128> v2_mpich_bytes_of;
inline constexpr Field<uint32_t, 136> v2_open_mpi_bytes_of;
inline constexpr Field<uint32_t, 144> v3_bytes_of;

inline bool is_put_or_get(const uint8_t* element) noexcept {
  return command_of(element) <= Command::kGetNbi;
}

}  // namespace rocproxy::shmem
