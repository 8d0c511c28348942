// What unwinding knows of x86-64: its registers, and the shape of a call to another library.
#pragma once

#include <cstdint>
#include <cstring>
#include <span>

namespace rocproxy::stacks {

// DWARF's numbers.
inline constexpr uint64_t kFramePointer = 6;
inline constexpr uint64_t kStackPointer = 7;
inline constexpr uint64_t kReturnAddress = 16;

struct Registers {
  uintptr_t pc;  // a return address
  uintptr_t sp;
  uintptr_t fp;
};

// The registers that the running function's caller will have once it returns. Only for a function
// that is not inlined; asking for the frame's address gives it a frame pointer.
[[gnu::always_inline]] inline Registers caller_registers() noexcept {
  const auto* frame = static_cast<const uintptr_t*>(__builtin_frame_address(0));
  return {frame[1], reinterpret_cast<uintptr_t>(frame + 2), frame[0]};
}

// The imported function that the call before `pc` went to, or 0. `is_mapped(address, bytes)` says
// what may be read.
uintptr_t imported_callee(uintptr_t pc, auto is_mapped) noexcept {
  const auto has = [&](uintptr_t at, const auto& code) {
    return is_mapped(at, sizeof code - 1) &&
           std::memcmp(reinterpret_cast<const void*>(at), code, sizeof code - 1) == 0;
  };
  const auto read = [&](uintptr_t at, auto value) {
    if (is_mapped(at, sizeof value)) std::memcpy(&value, reinterpret_cast<void*>(at), sizeof value);
    return value;
  };
  const auto operand_before = [&](uintptr_t end) { return end + read(end - 4, int32_t{}); };

  if (has(pc - 6, "\xff\x15")) return read(operand_before(pc), uintptr_t{});  // call *slot(%rip)
  if (!has(pc - 5, "\xe8")) return 0;                                         // call stub
  uintptr_t stub = operand_before(pc);
  if (has(stub, "\xf3\x0f\x1e\xfa")) stub += 4;                                    // endbr64
  if (has(stub, "\xf2")) stub += 1;                                                // bnd
  return has(stub, "\xff\x25") ? read(operand_before(stub + 6), uintptr_t{}) : 0;  // jmp *slot
}

// Visits what each `lea address(%rip)` in `code` points to. Nothing is decoded, so other bytes can
// pass for one: the caller must check what it is given.
void for_each_address_taken(std::span<const uint8_t> code, auto visit) noexcept {
  constexpr size_t kBytes = 7;
  for (size_t at = 0; at + kBytes <= code.size(); ++at) {
    if ((code[at] & 0xfb) != 0x48 || code[at + 1] != 0x8d || (code[at + 2] & 0xc7) != 5) continue;
    int32_t distance = 0;
    std::memcpy(&distance, &code[at + 3], sizeof distance);
    visit(reinterpret_cast<uintptr_t>(&code[at]) + kBytes + distance);
  }
}

}  // namespace rocproxy::stacks
