// ROCTx's functions. The shim is preloaded, so a program's calls come here whether or not it has a
// ROCTx library. If it has one, each call is passed on and that library's answer is returned.

#include <dlfcn.h>

#include "forks.h"
#include "guest.h"
#include "markers/ranges.h"
#include "markers/selection.h"
#include "thread.h"

namespace rocproxy::markers {
namespace {

// A library that came with a plugin or a Python module is outside the global search order.
constexpr const char* kLibraries[] = {"librocprofiler-sdk-roctx.so.1",
                                      "librocprofiler-sdk-roctx.so.0", "libroctx64.so.4"};

void* find_real(const char* name) {
  const Unnoticed unnoticed;
  void* function = dlsym(RTLD_NEXT, name);
  for (const char* file : kLibraries) {
    if (function != nullptr) break;
    // The handle is kept, so that the library cannot be unloaded under us.
    if (void* library = dlopen(file, RTLD_LAZY | RTLD_NOLOAD)) function = dlsym(library, name);
  }
  dlerror();  // or the program would find our failures there
  return function;
}

// What the first call of each function does, and the others remember. There is no lock: that call
// may come from a constructor, with the loader's lock held.
struct FirstCall {
  const char* name;
  std::atomic<void*> address{this};  // until it is done

  // The function of the same name in the program's own ROCTx library, or null.
  void* find() {
    void* found = address.load(kAcquire);  // pairs with the store below, which follows the set-up
    if (found == this) [[unlikely]] {
      watch_forks();
      start_selection();
      found = find_real(name);
      address.store(found, kRelease);
    }
    return found;
  }
};

template <typename Signature>
struct Real;

template <typename Result, typename... Arguments>
struct Real<Result(Arguments...)> {
  using Pointer = Result (*)(Arguments...);
  void* address;

  void call(Arguments... arguments) const {
    if (address != nullptr) reinterpret_cast<Pointer>(address)(arguments...);
  }

  auto answer_or(auto ours, Arguments... arguments) const -> Result {
    return address != nullptr ? reinterpret_cast<Pointer>(address)(arguments...) : ours;
  }
};

std::atomic<uint64_t> last_handle{0};  // relaxed: handles only have to differ

int request_pause(uint64_t tid, bool paused) { return set_paused(tid, paused) ? 0 : -1; }

}  // namespace
}  // namespace rocproxy::markers

namespace markers = rocproxy::markers;

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name
#define REAL(function)                                       \
  static constinit markers::FirstCall first_call{#function}; \
  const markers::Real<decltype(function)> real { first_call.find() }

#pragma GCC visibility push(default)
extern "C" {

void roctxMarkA(const char* name) {
  REAL(roctxMarkA);
  markers::mark(name);
  real.call(name);
}

int roctxRangePushA(const char* name) {
  REAL(roctxRangePushA);
  return real.answer_or(markers::push(name), name);
}

int roctxRangePop() {
  REAL(roctxRangePop);
  return real.answer_or(markers::pop());
}

uint64_t roctxRangeStartA(const char* name) {
  REAL(roctxRangeStartA);
  const uint64_t ours = markers::last_handle.fetch_add(1, rocproxy::kRelaxed) + 1;
  const uint64_t handle = real.answer_or(ours, name);
  markers::start(name, handle);
  return handle;
}

void roctxRangeStop(uint64_t handle) {
  REAL(roctxRangeStop);
  markers::stop(handle);
  real.call(handle);
}

int roctxProfilerPause(uint64_t tid) {
  REAL(roctxProfilerPause);
  return real.answer_or(markers::request_pause(tid, true), tid);
}

int roctxProfilerResume(uint64_t tid) {
  REAL(roctxProfilerResume);
  return real.answer_or(markers::request_pause(tid, false), tid);
}

int roctxGetThreadId(uint64_t* tid) {
  REAL(roctxGetThreadId);
  if (tid != nullptr) *tid = rocproxy::thread_id();
  return real.answer_or(tid != nullptr ? 0 : -1, tid);
}

// The rest record nothing. They are here so that a program without the library finds all of it.

int roctxNameOsThread(const char* name) {
  REAL(roctxNameOsThread);
  return real.answer_or(0, name);
}

int roctxNameHsaAgent(const char* name, const void* agent) {
  REAL(roctxNameHsaAgent);
  return real.answer_or(0, name, agent);
}

int roctxNameHipDevice(const char* name, int device) {
  REAL(roctxNameHipDevice);
  return real.answer_or(0, name, device);
}

int roctxNameHipStream(const char* name, const void* stream) {
  REAL(roctxNameHipStream);
  return real.answer_or(0, name, stream);
}

uint32_t roctx_version_major() {
  REAL(roctx_version_major);
  return real.answer_or(4U);
}

uint32_t roctx_version_minor() {
  REAL(roctx_version_minor);
  return real.answer_or(1U);
}
}
#pragma GCC visibility pop
