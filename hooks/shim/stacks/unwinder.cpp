#include "stacks/unwinder.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "base/guest.h"
#include "base/hash.h"
#include "cpu.h"
#include "stacks/objects.h"

namespace rocproxy::stacks {
namespace {

// An invalid signal-mask call tests the address: the kernel reads the new mask from it before it
// refuses the operation, so nothing changes.
bool is_readable(uintptr_t address) {
  constexpr int kNoOperation = -1;
  const int saved = errno;
  syscall(SYS_rt_sigprocmask, kNoOperation, address, nullptr, sizeof(uint64_t));
  const bool readable = errno == EINVAL;
  errno = saved;
  return readable;
}

}  // namespace

Unwinder::Unwinder() noexcept {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return;
  void* start = nullptr;
  size_t bytes = 0;
  pthread_attr_getstack(&attributes, &start, &bytes);
  pthread_attr_destroy(&attributes);
  // Under `ulimit -s unlimited` the main thread's is said to reach down to the heap, which grows.
  constexpr size_t kTrustedBytes = size_t{64} << 20;
  stack_end_ = reinterpret_cast<uintptr_t>(start) + bytes;
  stack_start_ = stack_end_ - std::min(bytes, kTrustedBytes);
}

Unwinder::Walk Unwinder::walk(Registers registers, uint64_t unloads, uintptr_t entry,
                              std::span<Frame> frames) noexcept {
  // Once is enough: code that is on our stack cannot be unloaded during the walk.
  if (unloads != unloads_) [[unlikely]] {
    unloads_ = unloads;
    clear();
  }
  readable_start_ = registers.sp;
  readable_end_ = stack_end(registers.sp);
  if (readable_end_ == 0) readable_end_ = (registers.sp | (cpu::kPageBytes - 1)) + 1;

  size_t count = 0;
  Known* known = nullptr;
  while (count < frames.size() && registers.pc != 0) {
    known = find(registers.pc, known);
    if (known == nullptr) break;
    const uintptr_t bottom = registers.sp;
    const bool has_caller = step(known->rule, registers);
    if (known->address != kOwnCode) {
      frames[count++] = {known->address, has_caller ? registers.sp : 0};
    } else if (bottom <= entry && entry <= registers.sp) {
      return {count, true};
    }
    if (!has_caller) break;
  }
  return {count, false};
}

inline Unwinder::Known& Unwinder::slot_of(uintptr_t pc) noexcept {
  size_t slot = hash(pc, kSlotBits);
  while (known_[slot].pc != pc && known_[slot].pc != 0) slot = (slot + 1) % std::size(known_);
  return known_[slot];
}

inline Unwinder::Known* Unwinder::find(uintptr_t pc, Known* callee) noexcept {
  if (callee != nullptr && callee->caller != nullptr && callee->caller->pc == pc) [[likely]] {
    return callee->caller;
  }
  Known& known = slot_of(pc);
  if (known.pc != pc) return learn(pc);
  if (callee != nullptr) callee->caller = &known;
  return &known;
}

Unwinder::Known* Unwinder::learn(uintptr_t pc) noexcept {
  const PreserveErrno preserve_errno;
  const uint32_t address = describe_return_address(pc);
  if (address == 0) return nullptr;
  if (used_ == std::size(known_) / 4 * 3) clear();
  ++used_;
  return &(slot_of(pc) = {pc, address, frame_rule(pc)});
}

void Unwinder::clear() noexcept {
  std::ranges::fill(known_, Known{});
  used_ = 0;
}

inline bool Unwinder::step(const FrameRule& rule, Registers& registers) noexcept {
  using Top = FrameRule::Top;
  using CallerFp = FrameRule::CallerFp;
  uintptr_t top = (rule.top == Top::kFromSp ? registers.sp : registers.fp) + rule.top_offset;
  if (rule.top == Top::kUnknown || (rule.top == Top::kStoredAtFp && !read(top, top))) return false;
  if (top <= registers.sp || !read(top - sizeof top, registers.pc)) return false;
  registers.sp = top;
  if (rule.caller_fp == CallerFp::kUnchanged) return true;
  const uintptr_t base = rule.caller_fp == CallerFp::kStoredAtTop ? top : registers.fp;
  if (rule.caller_fp == CallerFp::kUnknown || !read(base + rule.fp_offset, registers.fp)) {
    registers.fp = 0;  // which ends the walk at the first frame that needs it
  }
  return true;
}

// A coroutine's stack has no known end, and unwind tables can be wrong: then the kernel is asked.
inline bool Unwinder::read(uintptr_t address, uintptr_t& value) noexcept {
  if (address % sizeof value != 0) return false;
  if (address < readable_start_ || address >= readable_end_) [[unlikely]] {
    if (address < cpu::kPageBytes || !is_readable(address)) return false;
    readable_start_ = address & ~(cpu::kPageBytes - 1);
    readable_end_ = readable_start_ + cpu::kPageBytes;
  }
  value = *reinterpret_cast<const uintptr_t*>(address);
  return true;
}

}  // namespace rocproxy::stacks
