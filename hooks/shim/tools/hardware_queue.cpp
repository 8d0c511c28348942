// No call of the runtime returns this queue, but three pointers lead to it:
//
//   intercept descriptor -> its C++ object -> the wrapped queue's object -> hardware descriptor
//
// Their places differ between releases, so each likely word is tried. The result is certain, since
// only the descriptor that we seek has the same id and a doorbell that points back at it.
#include "tools/hardware_queue.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <ctime>

#include "base/guest.h"
#include "cpu.h"
#include "tools/doorbell.h"

namespace rocproxy::tools {
namespace {

constexpr size_t kWord = sizeof(uintptr_t);
// The object's pointer follows the descriptor, of which there are two versions.
constexpr size_t kDescriptorBytes[] = {256, 2304};
// Both pointers are among the first members of their objects.
constexpr size_t kSearchedBytes = 24 * kWord;

// The word at any address, or 0 if there is none. A futex wait that times out at once has the
// kernel try the address, needs no file descriptor, and is allowed wherever threads are.
[[gnu::no_sanitize("address", "thread")]] uintptr_t word_at(uintptr_t address) {
  constexpr uint32_t kUnlikelyValue = 0x9e3779b9;
  const timespec no_time{};
  if (address < cpu::kPageBytes || address % kWord != 0) return 0;
  const long result = syscall(SYS_futex, address, FUTEX_WAIT_PRIVATE, kUnlikelyValue, &no_time);
  if (result != 0 && errno != EAGAIN && errno != ETIMEDOUT) return 0;
  return *reinterpret_cast<const volatile uintptr_t*>(address);
}

bool is_descriptor(uintptr_t address, uint64_t id) {
  const uintptr_t doorbell = word_at(address + offsetof(hsa::Queue, doorbell));
  const auto fields = reinterpret_cast<uintptr_t>(hsa::fields_of({doorbell}));
  return fields != 0 && word_at(fields + offsetof(Doorbell, queue)) == address &&
         is_doorbell_kind(static_cast<int64_t>(word_at(fields))) &&
         word_at(address + offsetof(hsa::Queue, id)) == id;
}

hsa::AmdQueue* descriptor_of(uintptr_t object, uint64_t id) {
  for (size_t at = 0; object != 0 && at < kSearchedBytes; at += kWord) {
    const uintptr_t address = word_at(object + at);
    if (address != 0 && address % cpu::kPageBytes == 0 && is_descriptor(address, id)) {
      return reinterpret_cast<hsa::AmdQueue*>(address);
    }
  }
  return nullptr;
}

}  // namespace

hsa::AmdQueue* hardware_queue_behind(const hsa::Queue& intercept) {
  const PreserveErrno preserve_errno;
  for (const size_t bytes : kDescriptorBytes) {
    const uintptr_t object = word_at(reinterpret_cast<uintptr_t>(&intercept) + bytes);
    for (size_t at = 0; object != 0 && at < kSearchedBytes; at += kWord) {
      if (hsa::AmdQueue* found = descriptor_of(word_at(object + at), intercept.id)) return found;
    }
  }
  return nullptr;
}

}  // namespace rocproxy::tools
