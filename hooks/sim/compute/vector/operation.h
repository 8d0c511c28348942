// Turns a lambda for one lane into an operation on whole rows. The lambda's parameters and result
// give the operands' types. Modifiers, halves and EXEC are handled around it, in operands.cpp.
#pragma once

#include <span>
#include <type_traits>
#include <utility>

#include "compute/numbers/cpu.h"
#include "compute/wave/instruction.h"

namespace rocproxy::sim::compute {

// As a last parameter: the lane's bit of VCC, or of the mask that the instruction names.
struct Carry {
  u32 all;  // all ones, or zero
  [[nodiscard]] u32 bit() const { return all & 1; }
};

// As a result: a value, and the lane's bit of a mask. A plain bool is only that bit.
template <class T>
struct Flagged {
  T value;
  bool flag;
};

// Operands that the lambda takes as bits, but whose constants and modifiers are particular.
template <Type kType>
struct Raw {
  u32 bits;
};

// A 64-bit number as it lies in its two rows. Joining them costs more than many operations do.
template <Type kType>
struct Words {
  u32 low;
  u32 high;
};

template <class T>
struct Lane {
  static constexpr Type kType = [] {
    if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? Type::kF32 : Type::kF64;
    if (sizeof(T) == 8) return std::is_signed_v<T> ? Type::kI64 : Type::kB64;
    return sizeof(T) == 4 ? Type::kB32 : Type::kB16;
  }();

  static T get(const u32* rows, size_t lane) {
    if constexpr (sizeof(T) == 8) {
      return std::bit_cast<T>(join(rows[lane], rows[kLanes + lane]));
    } else if constexpr (sizeof(T) == 4) {
      return std::bit_cast<T>(rows[lane]);
    } else {
      return static_cast<T>(rows[lane]);
    }
  }

  static void put(u32* rows, u32* /*flags*/, size_t lane, T value) {
    if constexpr (sizeof(T) == 8) {
      rows[lane] = static_cast<u32>(std::bit_cast<u64>(value));
      rows[kLanes + lane] = static_cast<u32>(std::bit_cast<u64>(value) >> 32);
    } else if constexpr (sizeof(T) == 4) {
      rows[lane] = std::bit_cast<u32>(value);
    } else {
      rows[lane] = static_cast<u16>(value);
    }
  }
};

template <Type kRawType>
struct Lane<Raw<kRawType>> {
  static constexpr Type kType = kRawType;
  static Raw<kRawType> get(const u32* rows, size_t lane) { return {rows[lane]}; }
};

template <Type kWordsType>
struct Lane<Words<kWordsType>> {
  static constexpr Type kType = kWordsType;
  static Words<kType> get(const u32* rows, size_t lane) {
    return {rows[lane], rows[kLanes + lane]};
  }
  static void put(u32* rows, u32* /*flags*/, size_t lane, Words<kType> value) {
    rows[lane] = value.low;
    rows[kLanes + lane] = value.high;
  }
};

template <>
struct Lane<Carry> {
  static constexpr Type kType = Type::kNone;
  static Carry get(const u32* rows, size_t lane) { return {rows[lane]}; }
};

template <>
struct Lane<bool> {
  static constexpr Type kType = Type::kNone;
  static void put(u32* /*rows*/, u32* flags, size_t lane, bool value) {
    flags[lane] = value ? ~0U : 0;
  }
};

template <class T>
struct Lane<Flagged<T>> {
  static constexpr Type kType = Lane<T>::kType;
  static void put(u32* rows, u32* flags, size_t lane, Flagged<T> result) {
    Lane<T>::put(rows, flags, lane, result.value);
    Lane<bool>::put(rows, flags, lane, result.flag);
  }
};

template <class T>
constexpr bool kHasFlag = std::is_same_v<T, bool>;
template <class T>
constexpr bool kHasFlag<Flagged<T>> = true;

template <class F, class R, class... Parameters>
struct Lanewise {
  static constexpr bool kTakesCarries = (std::is_same_v<Parameters, Carry> || ...);

  template <size_t... kIndices>
  [[gnu::always_inline]] static void loop(u32* result, u32* flags,
                                          const std::array<const u32*, 4> rows,
                                          std::index_sequence<kIndices...> /*indices*/) {
    for_all_lanes([=](size_t lane) {
      Lane<R>::put(result, flags, lane, F{}(Lane<Parameters>::get(rows[kIndices], lane)...));
    });
  }

  [[gnu::flatten]] static Mask run(u32* result, const u32* a, const u32* b, const u32* c,
                                   Mask carries) {
    std::array<const u32*, 4> rows{a, b, c};
    Rows<2> room;
    if constexpr (kTakesCarries) {
      expand(room.row(0), carries);
      rows[sizeof...(Parameters) - 1] = room.row(0);
    }
    loop(result, room.row(1), rows, std::index_sequence_for<Parameters...>{});
    if constexpr (kHasFlag<R>) return top_bits(room.row(1));
    return 0;
  }
};

struct VectorOperation {
  LaneFunction lanes = nullptr;
  LaneFunction saturating = nullptr;  // for an integer operation with the clamp bit
  std::array<Type, 4> sources{};
  Type result = Type::kNone;
  bool takes_carries = false;
  bool makes_mask = false;
  bool is_reversed = false;     // its first two sources change places
  bool accumulates = false;     // its destination is its third source
  bool selects_halves = false;  // op_sel applies, and a 16-bit result leaves the other half alone
};

template <class F, class R, class... Parameters>
constexpr VectorOperation describe_lanes(R (F::* /*call*/)(Parameters...) const) {
  using Loop = Lanewise<F, R, Parameters...>;
  return {Loop::run,           nullptr,    {Lane<Parameters>::kType...}, Lane<R>::kType,
          Loop::kTakesCarries, kHasFlag<R>};
}

template <class F>
constexpr VectorOperation valu(F /*lambda*/) {
  return describe_lanes(&F::operator());
}
template <class F, class Saturating>
constexpr VectorOperation valu(F lambda, Saturating saturating) {
  VectorOperation operation = valu(lambda);
  operation.saturating = valu(saturating).lanes;
  return operation;
}

constexpr VectorOperation reversed(VectorOperation operation) {
  operation.is_reversed = true;
  return operation;
}
constexpr VectorOperation accumulating(VectorOperation operation) {
  operation.accumulates = true;
  return operation;
}
constexpr VectorOperation selecting(VectorOperation operation) {
  operation.selects_halves = true;
  return operation;
}
// The same operation on halves where it has floats.
constexpr VectorOperation halved(VectorOperation operation) {
  for (Type& type : operation.sources) type = type == Type::kF32 ? Type::kF16 : type;
  if (operation.result == Type::kF32) operation.result = Type::kF16;
  return operation;
}
constexpr VectorOperation returning(Type type, VectorOperation operation) {
  operation.result = type;
  return operation;
}

// The tables. Their names lack the "v_".
using VectorTable = std::span<const Named<VectorOperation>>;
VectorTable integer_operations();
VectorTable float_operations();
VectorTable conversions();

// A compare. `condition` is set to what it takes in the place of carries.
const VectorOperation* find_compare(std::string_view name, u32& condition);

}  // namespace rocproxy::sim::compute
