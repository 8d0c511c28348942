#include "calls/rccl/libraries.h"

#include <algorithm>

#include "base/guest.h"
#include "elf/symbols.h"

namespace rocproxy::calls::rccl::libraries {
namespace {

using Question = int (*)(uint64_t communicator, int* answer);

// `end` is stored last, with release, so whoever finds an address in the code finds the rest too.
struct Copy {
  std::atomic<uintptr_t> begin;
  std::atomic<uintptr_t> end;
  std::atomic<Question> ask_rank;
  std::atomic<Question> ask_size;

  [[nodiscard]] bool holds(const void* address) const {
    const auto number = reinterpret_cast<uintptr_t>(address);
    return number < end.load(kAcquire) && number >= begin.load(kRelaxed);
  }
};

Copy known_copies[redirect::kMostLibraries];
std::atomic<bool> is_any_called{false};  // relaxed: RCCL's threads start after its first call

Question question(const elf::Symbols& symbols, const char* name) {
  const elf::Symbol* symbol = symbols.find_function(name);
  return symbol != nullptr ? reinterpret_cast<Question>(symbols.address_of(*symbol)) : nullptr;
}

}  // namespace

// Threads that come at once all do the work, and find the same.
void meet(redirect::Library library, const void* function) noexcept {
  Copy& copy = known_copies[library];
  if (copy.holds(function)) return;
  is_any_called.store(true, kRelaxed);
  elf::for_each_object([&](const elf::Object& object) {
    const auto* code = elf::segment_at(object, reinterpret_cast<uintptr_t>(function), PF_X);
    if (code == nullptr) return false;
    const elf::Symbols symbols(object);
    copy.ask_rank.store(question(symbols, "ncclCommUserRank"), kRelaxed);
    copy.ask_size.store(question(symbols, "ncclCommCount"), kRelaxed);
    copy.begin.store(object.base + code->p_vaddr, kRelaxed);
    copy.end.store(object.base + code->p_vaddr + code->p_memsz, kRelease);
    return true;
  });
}

bool hold(const void* address) noexcept {
  return is_any_called.load(kRelaxed) &&
         std::ranges::any_of(known_copies, [&](const Copy& copy) { return copy.holds(address); });
}

void ask_for_rank(redirect::Library library, Communicator& communicator) noexcept {
  const PreserveErrno preserve_errno;
  const Question ask_rank = known_copies[library].ask_rank.load(kRelaxed);
  const Question ask_size = known_copies[library].ask_size.load(kRelaxed);
  if (ask_rank == nullptr || ask_size == nullptr) return;
  if (ask_rank(communicator.handle, &communicator.rank) == 0) {
    ask_size(communicator.handle, &communicator.size);
  }
}

}  // namespace rocproxy::calls::rccl::libraries
