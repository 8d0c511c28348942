// ROCTx's functions. A call arrives at the shim's own export, which serves programs that have no
// ROCTx library, or at the wrapper of a library's function. Either way it is recorded and passed on
// to the library, whose answer is returned.

#include "roctx.h"

#include "base/guest.h"
#include "base/thread.h"
#include "forks.h"
#include "markers/ranges.h"
#include "markers/selection.h"
#include "redirect/wrappers.h"

namespace rocproxy::roctx {
namespace {

using redirect::kNoLibrary;
using redirect::kWrappers;
using redirect::Library;

// Positions in `functions`.
enum Name : uint8_t {
  kMark,
  kPush,
  kPop,
  kStart,
  kStop,
  kPause,
  kResume,
  kThreadId,
  kNameThread,
  kNameAgent,
  kNameDevice,
  kNameStream,
  kMajor,
  kMinor,
  kNames
};

// A tool may define ROCTx's functions and pass each call on, so that one call arrives here several
// times. For each function, this has a bit for each library in which the thread now is.
constinit thread_local uint32_t entered[kNames]{};

// Sets the markers up at the first call. It takes no lock, because that call may come from a
// constructor, with the loader's lock held.
void prepare() {
  static std::atomic<bool> is_prepared{false};
  if (is_prepared.load(kAcquire)) return;  // pairs with the store below
  watch_forks();
  markers::start_selection();
  is_prepared.store(true, kRelease);
}

// One arrival of a call, meant for `library`.
class Call {
 public:
  Call(Name name, Library library)
      : name_(name), outer_(entered[name]), original_(family.functions[name].original(library)) {
    prepare();
    const uint32_t bit = 1U << library;
    // A second call of the same library is a new one, as from a signal handler or a callback.
    is_first_ = outer_ == 0 || (outer_ & bit) != 0;
    entered[name] = is_first_ ? bit : outer_ | bit;
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() { entered[name_] = outer_; }

  // Only the first arrival is recorded.
  [[nodiscard]] bool is_first() const { return is_first_; }
  [[nodiscard]] bool has_library() const { return original_ != nullptr; }

  template <typename... Arguments>
  void pass_on(Arguments... arguments) const {
    if (has_library()) reinterpret_cast<void (*)(Arguments...)>(original_)(arguments...);
  }

  template <typename Result, typename... Arguments>
  [[nodiscard]] Result answer_or(Result ours, Arguments... arguments) const {
    if (!has_library()) return ours;
    return reinterpret_cast<Result (*)(Arguments...)>(original_)(arguments...);
  }

 private:
  Name name_;
  uint32_t outer_;
  void* original_;
  bool is_first_;
};

Library behind_export(Name name) { return redirect::behind_export(family, family.functions[name]); }

void mark(Library library, const char* name) {
  const Call call(kMark, library);
  if (call.is_first()) markers::mark(name);
  call.pass_on(name);
}

int push(Library library, const char* name) {
  const Call call(kPush, library);
  return call.answer_or(call.is_first() ? markers::push(name) : 0, name);
}

int pop(Library library) {
  const Call call(kPop, library);
  return call.answer_or(call.is_first() ? markers::pop() : 0);
}

uint64_t start(Library library, const char* name) {
  // Our handles start high, so that they differ from those of a library that is loaded later. They
  // still fit in an `int`, which is the result type that ctypes assumes.
  static std::atomic<uint64_t> next_handle{1U << 30};  // relaxed: handles only have to differ
  const Call call(kStart, library);
  const uint64_t ours = call.has_library() ? 0 : next_handle.fetch_add(1, kRelaxed);
  const uint64_t handle = call.answer_or(ours, name);
  // Each library counts its handles from 1. A tool that cannot stop a range returns the handle of
  // the library to which it has just passed the call.
  static constinit thread_local Library issuer = kNoLibrary;
  if (!call.has_library() || family.functions[kStop].original(library) != nullptr) issuer = library;
  if (call.is_first()) markers::start(name, {issuer, handle});
  return handle;
}

void stop(Library library, uint64_t handle) {
  const Call call(kStop, library);
  markers::stop({library, handle});  // at each arrival, as only the issuer's finds the range
  call.pass_on(handle);
}

// The library behind the exports can change while a range is open, and the range must be stopped
// where it was started. This has a bit for each library that has been there, kNoLibrary included.
// Relaxed: the program itself orders a range's start before its stop.
std::atomic<uint32_t> started_by_export{0};

uint64_t start_by_export(const char* name) {
  started_by_export.fetch_or(1U << behind_export(kStop), kRelaxed);
  return start(behind_export(kStart), name);
}

void stop_by_export(uint64_t handle) {
  Library library = behind_export(kStop);
  const uint32_t others = started_by_export.load(kRelaxed) & ~(1U << library);
  if (others != 0 && !markers::is_started({library, handle})) {
    for (Library earlier = 0; earlier <= kNoLibrary; ++earlier) {
      if ((others & (1U << earlier)) != 0 && markers::is_started({earlier, handle}))
        library = earlier;
    }
  }
  stop(library, handle);
}

template <Name kName>
int set_paused(Library library, uint64_t tid) {
  const Call call(kName, library);
  const bool has_failed = call.is_first() && !markers::set_paused(tid, kName == kPause);
  return call.answer_or(has_failed ? -1 : 0, tid);
}

int get_thread_id(Library library, uint64_t* tid) {
  const Call call(kThreadId, library);
  if (tid != nullptr) *tid = thread_id();
  return call.answer_or(tid != nullptr ? 0 : -1, tid);
}

// The remaining functions record nothing. They exist so that a program without a ROCTx library
// still finds the whole API.

int name_thread(Library library, const char* name) {
  return Call(kNameThread, library).answer_or(0, name);
}

int name_agent(Library library, const char* name, const void* agent) {
  return Call(kNameAgent, library).answer_or(0, name, agent);
}

int name_device(Library library, const char* name, int device) {
  return Call(kNameDevice, library).answer_or(0, name, device);
}

int name_stream(Library library, const char* name, const void* stream) {
  return Call(kNameStream, library).answer_or(0, name, stream);
}

uint32_t version_major(Library library) { return Call(kMajor, library).answer_or(4U); }

uint32_t version_minor(Library library) { return Call(kMinor, library).answer_or(1U); }

constinit redirect::Function functions[kNames] = {
    {"roctxMarkA", kWrappers<mark>},
    {"roctxRangePushA", kWrappers<push>},
    {"roctxRangePop", kWrappers<pop>},
    {"roctxRangeStartA", kWrappers<start>},
    {"roctxRangeStop", kWrappers<stop>},
    {"roctxProfilerPause", kWrappers<set_paused<kPause>>},
    {"roctxProfilerResume", kWrappers<set_paused<kResume>>},
    {"roctxGetThreadId", kWrappers<get_thread_id>},
    {"roctxNameOsThread", kWrappers<name_thread>},
    {"roctxNameHsaAgent", kWrappers<name_agent>},
    {"roctxNameHipDevice", kWrappers<name_device>},
    {"roctxNameHipStream", kWrappers<name_stream>},
    {"roctx_version_major", kWrappers<version_major>},
    {"roctx_version_minor", kWrappers<version_minor>},
};

}  // namespace

constinit redirect::Family family{
    functions, "rocproxy could not attach to a ROCTx library, so its ranges may be missing."};

#pragma GCC visibility push(default)
extern "C" {

void roctxMarkA(const char* name) { mark(behind_export(kMark), name); }

int roctxRangePushA(const char* name) { return push(behind_export(kPush), name); }

int roctxRangePop() { return pop(behind_export(kPop)); }

uint64_t roctxRangeStartA(const char* name) { return start_by_export(name); }

void roctxRangeStop(uint64_t handle) { stop_by_export(handle); }

int roctxProfilerPause(uint64_t tid) { return set_paused<kPause>(behind_export(kPause), tid); }

int roctxProfilerResume(uint64_t tid) { return set_paused<kResume>(behind_export(kResume), tid); }

int roctxGetThreadId(uint64_t* tid) { return get_thread_id(behind_export(kThreadId), tid); }

int roctxNameOsThread(const char* name) { return name_thread(behind_export(kNameThread), name); }

int roctxNameHsaAgent(const char* name, const void* agent) {
  return name_agent(behind_export(kNameAgent), name, agent);
}

int roctxNameHipDevice(const char* name, int device) {
  return name_device(behind_export(kNameDevice), name, device);
}

int roctxNameHipStream(const char* name, const void* stream) {
  return name_stream(behind_export(kNameStream), name, stream);
}

uint32_t roctx_version_major() { return version_major(behind_export(kMajor)); }

uint32_t roctx_version_minor() { return version_minor(behind_export(kMinor)); }
}
#pragma GCC visibility pop

}  // namespace rocproxy::roctx
