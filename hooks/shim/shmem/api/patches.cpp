#include "shmem/api/patches.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "base/atomic.h"
#include "base/guest.h"
#include "base/settings.h"
#include "rocproxy/shmem_plan.h"
#include "shmem/api/thunk_x86_64.h"
#include "shmem/calls.h"
#include "shmem/transport/completions.h"
#include "shmem/words.h"
#include "spool/events.h"

namespace rocproxy::shmem::patches {
namespace {

constexpr size_t kStubBytes = sizeof(ShmemPatch::stub);
constexpr size_t kAllStubsBytes = kMaxShmemPatches * kStubBytes;
constexpr uintptr_t kFarthestStubs = uintptr_t{1} << 30;  // a jump reaches twice as far
constexpr timeval kPatience{.tv_sec = 30, .tv_usec = 0};

// Set once, before any patch is in place.
std::atomic<const ShmemPatch*> planned{nullptr};
std::atomic<bool> is_announced[kMaxShmemPatches];

// True once for each owner, of which the tap keeps only a few.
bool is_new(const elf::Object& owner) {
  static std::atomic<const void*> seen[8];
  for (auto& slot : seen) {
    const void* held = nullptr;
    // Relaxed: it only picks one of the threads that ask.
    if (slot.compare_exchange_strong(held, owner.segments.data(), kRelaxed)) return true;
    if (held == owner.segments.data()) break;
  }
  return false;
}

// Free memory near the owner's code, or null.
uint8_t* map_stubs(const elf::Object& owner) {
  const auto first = std::ranges::find(owner.segments, PT_LOAD, &ElfW(Phdr)::p_type);
  const uintptr_t start = (owner.base + first->p_vaddr) & ~(kAllStubsBytes - 1);
  for (uintptr_t gap = kAllStubsBytes; gap < std::min(start, kFarthestStubs);
       gap += kAllStubsBytes) {
    void* stubs = mmap(words::at<void>(start - gap), kAllStubsBytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    if (stubs != MAP_FAILED) return static_cast<uint8_t*>(stubs);
  }
  return nullptr;
}

// A connection to the launcher. If that failed, so do `send` and `receive`.
class Planner {
 public:
  Planner() : socket_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    // Through a descriptor, because a socket's path is limited to about 100 bytes.
    const int folder = open(settings().spool_folder, O_PATH | O_CLOEXEC);
    sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
    std::snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/planner", folder);
    setsockopt(socket_, SOL_SOCKET, SO_RCVTIMEO, &kPatience, sizeof kPatience);
    setsockopt(socket_, SOL_SOCKET, SO_SNDTIMEO, &kPatience, sizeof kPatience);
    TEMP_FAILURE_RETRY(connect(socket_, reinterpret_cast<sockaddr*>(&address), sizeof address));
    close(folder);
  }
  Planner(const Planner&) = delete;
  Planner& operator=(const Planner&) = delete;
  ~Planner() { close(socket_); }

  [[nodiscard]] bool send(const ShmemPlanRequest& request) const {
    return TEMP_FAILURE_RETRY(::send(socket_, &request, sizeof request, MSG_NOSIGNAL)) ==
           sizeof request;
  }

  [[nodiscard]] bool receive(void* into, size_t bytes) const {
    for (size_t done = 0; done < bytes;) {
      const ssize_t got =
          TEMP_FAILURE_RETRY(recv(socket_, static_cast<char*>(into) + done, bytes - done, 0));
      if (got <= 0) return false;
      done += got;
    }
    return true;
  }

 private:
  int socket_;
};

// The launcher's patches, which are never freed. With none, a note has said why.
std::span<const ShmemPatch> fetch_plan(const elf::Object& owner, const uint8_t* stubs) {
  ShmemPlanRequest request{.base = owner.base,
                           .stubs = reinterpret_cast<uintptr_t>(stubs),
                           .thunk = reinterpret_cast<uintptr_t>(&rocproxy_shmem_thunk),
                           .path = {}};
  const char* path = owner.path[0] != '\0' ? owner.path : "/proc/self/exe";
  if (realpath(path, reinterpret_cast<char*>(request.path)) == nullptr) {
    calls::note("Host calls are known by their MPI calls only: rocSHMEM's file is gone.");
    return {};
  }
  const Planner planner;
  ShmemPlan plan{};
  if (planner.send(request) && planner.receive(&plan, sizeof plan)) {
    Buffer<ShmemPatch> patches = try_allocate<ShmemPatch>(plan.patches + size_t{1});
    const Buffer<char> text = try_allocate<char>(plan.text_bytes + size_t{1});
    if (patches && text && plan.patches <= kMaxShmemPatches &&
        planner.receive(patches.get(), plan.patches * sizeof(ShmemPatch)) &&
        planner.receive(text.get(), plan.text_bytes)) {
      if (plan.text_bytes != 0) calls::note(text.get());
      return {plan.patches != 0 ? patches.release() : nullptr, plan.patches};
    }
  }
  calls::note("Host calls are known by their MPI calls only: the launcher sent no patches.");
  return {};
}

// Returns why the patch could not be made, or null.
const char* install(const elf::Object& owner, const ShmemPatch& patch) {
  auto* code = words::at<uint8_t>(patch.address);
  if (!elf::lies_in(owner, patch.address, PT_LOAD, PF_X) ||
      !elf::lies_in(owner, patch.address + patch.original_bytes - 1, PT_LOAD, PF_X) ||
      std::memcmp(code, patch.original, patch.original_bytes) != 0) {
    return "its code in memory is not that of the file";
  }
  if (patch.role != ShmemPatchRole::kCall && !completions::start(patch.role)) {
    return "there is no memory";
  }
  // Executable throughout: other threads may be running other code in these pages.
  if (!words::protect(patch.address, sizeof patch.jump, PROT_READ | PROT_WRITE | PROT_EXEC)) {
    return "the system does not let code be changed";
  }
  std::memcpy(code, patch.jump, sizeof patch.jump);
  words::protect(patch.address, sizeof patch.jump, PROT_READ | PROT_EXEC);
  return nullptr;
}

void install_all(const elf::Object& owner, std::span<const ShmemPatch> patches) {
  // Release: pairs with `enter`, which the patches below make reachable.
  if (const ShmemPatch* none = nullptr;
      !planned.compare_exchange_strong(none, patches.data(), kRelease)) {
    calls::note("A second copy of rocSHMEM is not patched: only its MPI calls are known.");
    return;
  }
  for (const ShmemPatch& patch : patches) {
    if (const char* why = install(owner, patch)) {
      char text[sizeof patch.symbol + 100];
      std::snprintf(text, sizeof text, "%s was not patched: %s.",
                    reinterpret_cast<const char*>(patch.symbol), why);
      calls::note(text);
    }
  }
}

// Names a function in the spool. Threads that race here both do, which does no harm.
void announce(uint32_t function, const ShmemPatch& patch, std::atomic<bool>& is_done) {
  // Acquire: pairs with the store below, so the name is committed before any call's record.
  if (is_done.load(kAcquire)) return;
  const PreserveErrno preserve_errno;
  char text[sizeof patch.symbol + 16];
  std::snprintf(text, sizeof text, "%u %s", function, reinterpret_cast<const char*>(patch.symbol));
  spool::write_fact(spool::FactKey::kShmemFunction, text);
  is_done.store(true, kRelease);
}

}  // namespace

void apply(const elf::Object& owner) {
  if (!is_new(owner)) return;
  if (uint8_t* stubs = map_stubs(owner)) {
    const std::span<const ShmemPatch> patches = fetch_plan(owner, stubs);
    for (size_t n = 0; n < patches.size(); ++n) {
      std::memcpy(stubs + n * kStubBytes, patches[n].stub, kStubBytes);
    }
    if (!patches.empty() && mprotect(stubs, kAllStubsBytes, PROT_READ | PROT_EXEC) == 0) {
      install_all(owner, patches);
      return;
    }
    munmap(stubs, kAllStubsBytes);
    if (patches.empty()) return;
  }
  calls::note("Host calls are known by their MPI calls only: there is no memory for patches.");
}

extern "C" void rocproxy_shmem_enter(CallFrame* frame) noexcept {
  // Acquire: pairs with `install_all`.
  const ShmemPatch& patch = planned.load(kAcquire)[frame->patch];
  const bool is_call = patch.role == ShmemPatchRole::kCall;
  frame->resume = patch.resume;
  frame->is_outermost = is_call && !calls::is_in_named_call ? 1 : 0;
  if (!is_call) completions::notified(frame->arguments[1], frame->arguments[2]);
  if (frame->is_outermost == 0) return;

  calls::is_in_named_call = true;
  spool::ShmemCallRecord record{};
  record.function = spool::kFirstShmemFunction + frame->patch;
  uint64_t* rest = std::ranges::copy(frame->arguments, record.arguments).out;
  std::copy_n(frame->stack_arguments, std::end(record.arguments) - rest, rest);
  announce(record.function, patch, is_announced[frame->patch]);
  frame->index = calls::begin(record);
}

extern "C" void rocproxy_shmem_leave(CallFrame* frame) noexcept {
  if (frame->is_outermost == 0) return;
  calls::end(frame->index);
  calls::is_in_named_call = false;
}

}  // namespace rocproxy::shmem::patches
