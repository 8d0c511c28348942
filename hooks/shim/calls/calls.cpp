#include "calls/calls.h"

#include <algorithm>
#include <bit>
#include <csignal>
#include <utility>

#include "base/guest.h"
#include "base/settings.h"
#include "calls/entries_x86_64.h"
#include "calls/library.h"
#include "calls/memory.h"
#include "calls/rccl/communicators.h"
#include "calls/rccl/libraries.h"
#include "calls/streams.h"
#include "calls/transfers.h"
#include "markers/producer.h"
#include "markers/selection.h"
#include "process/process.h"
#include "spool/thread_log.h"
#include "stacks/stacks.h"

namespace rocproxy::calls {
namespace {

using spool::CallFlag;
using spool::CallKind;
using spool::CallRecord;

constexpr int kNotReady = 600;        // hipErrorNotReady
constexpr int kUnknownStream = 709;   // hipErrorContextIsDestroyed
constexpr size_t kConfigStream = 32;  // the stream's offset in both kinds of launch configuration

// The spool's count of calls. It is null until the first call has started the recording.
std::atomic<uint64_t*> counter{nullptr};
std::atomic<bool> with_stacks{false};

// There is no lock: the call may come from a constructor, with the loader's lock held. Threads that
// come at once all do the work, and the collector takes the last of their equal facts.
[[gnu::cold, gnu::noinline]] uint64_t* start(const void* function) {
  const PreserveErrno preserve_errno;
  markers::start_selection();
  process::start_recording_without_runtime();
  announce_functions();
  announce_version(function);
  with_stacks.store(settings().stacks, kRelaxed);
  counter.store(&spool::call_counter(), kRelease);  // pairs with the load in `record_call`
  return &spool::call_counter();
}

const void* any_hip_function() {
  for (redirect::Library library = 0; library < redirect::kMostLibraries; ++library) {
    if (const void* function = functions[0].original(library)) return function;
  }
  return nullptr;
}

// Null if the call has no stream.
[[gnu::always_inline]] inline streams::Entry* stream_of(const Arguments& arguments,
                                                        bool is_per_thread) {
  const Api& api = arguments.api;
  uint64_t handle = streams::kNull;
  if (api.has(kStream)) [[likely]] {
    handle = arguments[kStream];
  } else if (arguments[kConfig] != 0) {
    handle = word_at(arguments[kConfig] + kConfigStream);
  } else if (api.kind != CallKind::kCopy && api.kind != CallKind::kFill) {
    return nullptr;
  }
  return &streams::find(is_per_thread && handle <= streams::kLegacy ? streams::kPerThread : handle);
}

// What is known before the call. Whatever it frees is forgotten now, because another thread can get
// the same address as soon as it is free.
[[gnu::noinline]] void describe(const Arguments& arguments, streams::Entry* stream,
                                CallRecord& record) {
  const Api& api = arguments.api;
  record.handle = arguments[kHandle];
  if (api.kind == CallKind::kCopy) {
    describe_copy(arguments, record);
  } else if (api.kind == CallKind::kFill) {
    describe_fill(arguments, record);
  } else {
    set(record, CallFlag::kBlocking, api.traits.waits);
    if (api.has(kSize) && !api.has(kPitch) && api.traits.shape == Shape::kNone) {
      set_bytes(record, size_of(arguments));
    }
  }
  if (api.kind == CallKind::kAllocate) record.host_memory = api.traits.allocates;
  if (api.kind == CallKind::kFree) {
    if (record.handle == 0) set(record, CallFlag::kBlocking, false);
    memory::unlist(record.handle, std::max<uint64_t>(record.bytes, 1));
  }
  if (stream == nullptr) return;
  if (api.kind == CallKind::kDestroy) return streams::destroyed(*stream);
  if (!streams::is_any_captured() || api.kind == CallKind::kCapture) return;
  if (api.kind == CallKind::kRecord) streams::note_record(*stream, record.handle);
  if (api.kind == CallKind::kWait) streams::note_wait(*stream, record.handle);
  if (streams::is_captured(*stream)) {
    set(record, CallFlag::kCaptured);
    set(record, CallFlag::kBlocking, false);
  }
}

void describe_allocation(const Arguments& arguments, CallRecord& record) {
  const Api& api = arguments.api;
  // hipMalloc3D stores the pitch after the pointer.
  const bool is_box = api.traits.shape != Shape::kNone;
  if (const uint64_t pitch = is_box ? arguments[kMade] + sizeof(void*) : arguments[kPitch]) {
    // HIP stores no pitch for an empty allocation.
    set_bytes(record, record.handle != 0 ? word_at(pitch) * size_of(arguments) : 0);
  }
  if (record.handle == 0) return;
  if (api.traits.is_listed) memory::list(record.handle, record.bytes, record.host_memory);
  if (record.host_memory == spool::HostMemory::kNone) {
    record.gpu = memory::place_of(record.handle).gpu;
  }
}

// Whether HIP turned the call down before it did anything. After another error it may have waited.
bool is_refusal(int result) {
  constexpr int kInvalidValue = 1;
  constexpr int kInvalidDirection = 21;
  constexpr int kInvalidHandle = 400;
  constexpr int kFirstOfCapture = 900;
  constexpr int kLastOfCapture = 908;
  return result == kInvalidValue || result == kInvalidDirection || result == kInvalidHandle ||
         result == kUnknownStream || (result >= kFirstOfCapture && result <= kLastOfCapture);
}

// What is known once the call has returned.
[[gnu::noinline]] void describe_outcome(const Arguments& arguments, streams::Entry* stream,
                                        CallRecord& record) {
  constexpr int kUnmatched = 903;    // hipErrorStreamCaptureUnmatched
  constexpr int kWrongThread = 908;  // hipErrorStreamCaptureWrongThread
  const Api& api = arguments.api;
  if (api.kind == CallKind::kCapture && stream != nullptr) {
    // A capture that has failed ends too, unless the wrong stream or thread asks, or the graph has
    // nowhere to go.
    if (arguments[kMade] != 0 && record.result != kUnmatched && record.result != kWrongThread) {
      streams::end_capture(*stream);
    }
    if (!api.has(kMade) && record.result == 0) streams::begin_capture(*stream);
  }
  if (record.result == kUnknownStream) record.stream = spool::kNoStream;
  if (is_refusal(record.result)) set(record, CallFlag::kBlocking, false);
  if (record.result != 0) return set(record, CallFlag::kCaptured, false);
  if (api.has(kMade)) record.handle = word_at(arguments[kMade]);
  if (api.has(kNewStream)) record.stream = streams::created(word_at(arguments[kNewStream]));
  if (api.kind == CallKind::kAllocate) describe_allocation(arguments, record);
}

// The run of polls that `poll` continues, or null. A loop may ask several streams or events in
// turn, and the run then names none of them. A poll by another function or from another line gets a
// row of its own, until that has happened so often that it must be such a loop.
CallRecord* continued_run(spool::Writer& writer, const CallRecord& poll) {
  constexpr uint8_t kMostTurns = 8;
  static constinit thread_local uint8_t turns = 0;
  auto* run = reinterpret_cast<CallRecord*>(writer.last_uncommitted(sizeof(CallRecord)));
  if (run == nullptr || run->context != poll.context || run->end_ticks == 0) {
    turns = 0;
    return nullptr;
  }
  const bool is_alike = run->api == poll.api && run->tid == poll.tid;
  if (!is_alike && turns < kMostTurns) {
    ++turns;
    return nullptr;
  }
  if (run->stream != poll.stream || run->handle != poll.handle) {
    const bool is_mixed = run->stream == spool::kNoStream && run->handle == 0;
    if (is_alike && !is_mixed && run->result != kNotReady) return nullptr;
    run->stream = spool::kNoStream;
    run->handle = 0;
  }
  ++run->bytes;
  return run;
}

// Relaxed: it only has to be unique.
uint64_t next_number(uint64_t& calls) { return shared(calls).fetch_add(1, kRelaxed) + 1; }

// The writer must have room.
[[gnu::always_inline]] inline CallRecord& put_in_spool(spool::Writer& writer, CallRecord draft) {
  auto* record = new (writer.take(sizeof draft)) CallRecord(draft);
  cpu::prefetch_for_write(record + 8);  // the collector read these lines last
  writer.show_pending();
  return *record;
}

// Gives the call its number, and a place in the spool if there is room.
CallRecord* open_record(spool::Writer* writer, CallRecord& draft, uint64_t& calls) {
  draft.call = next_number(calls);
  if (writer != nullptr) return &put_in_spool(*writer, draft);
  spool::count_lost_call();
  return &draft;
}

[[gnu::always_inline]] inline CallRecord draft_of(const char* name, uint8_t number, CallKind kind,
                                                  const streams::Entry* stream) {
  const Producer producer =
      with_stacks.load(kRelaxed) ? stacks::call_producer(name) : this_producer();
  return {.call = 0,
          .ticks = producer.ticks,
          .end_ticks = 0,
          .bytes = 0,
          .handle = 0,
          .tid = producer.tid,
          .context = producer.context,
          .stream = stream != nullptr ? stream->number.load(kRelaxed) : spool::kNoStream,
          .result = 0,
          .gpu = -1,
          .api = number,
          .kind = kind,
          .flags = 0,
          .direction = {},
          .host_memory = {},
          .unused = 0};
}

[[gnu::always_inline]] inline int make_call(void* function, const Arguments& arguments,
                                            uint64_t tag, CallRecord& record) {
  this_thread.call = tag;
  this_thread.call_frame = arguments.stack;
  const int result = pass_on(function, arguments);
  this_thread.call = 0;
  this_thread.call_frame = nullptr;
  record.result = result;
  record.end_ticks = clock::ticks();
  return result;
}

[[gnu::cold, gnu::noinline]] int make_lost_call(void* function, const Arguments& arguments,
                                                uint64_t tag) {
  spool::count_lost_call();
  CallRecord unread{};
  return make_call(function, arguments, tag, unread);
}

[[gnu::noinline]] int record_call(void* function, const Export& called, const Arguments& arguments,
                                  bool by_rccl) {
  uint64_t* calls = counter.load(kAcquire);  // pairs with the store in `start`
  if (calls == nullptr) calls = start(function);
  const uint64_t streams_before = streams::count();
  streams::Entry* stream = stream_of(arguments, called.is_per_thread);
  CallRecord draft = draft_of(called.api->name, called.number, called.api->kind, stream);
  describe(arguments, stream, draft);
  set(draft, CallFlag::kByRccl, by_rccl);

  const bool is_poll = draft.kind == CallKind::kPoll;
  spool::Writer* writer = spool::current_writer(spool::ChunkKind::kCalls);
  CallRecord* record = is_poll && writer != nullptr ? continued_run(*writer, draft) : nullptr;
  if (record != nullptr) {
    draft.call = record->call;
  } else {
    if (is_poll) draft.bytes = 1;
    writer = spool::thread_writer(spool::ChunkKind::kCalls, sizeof draft);
    if (writer != nullptr) writer->commit();  // a run of polls, which ends here
    record = open_record(writer, draft, *calls);
  }
  const int result = make_call(function, arguments, spool::call_tag(draft), *record);
  describe_outcome(arguments, stream, *record);
  if (result == kUnknownStream && stream != nullptr) streams::refused(*stream, streams_before);
  if (writer != nullptr && !is_poll) writer->commit();
  return result;
}

// For a call from RCCL, a signal handler or a callback, while the thread's open call may still
// return. That call's record must stay pending and mapped, so this one goes to another chunk.
int record_inner_call(void* function, const Export& called, const Arguments& arguments,
                      bool by_rccl) {
  const ThreadState outer = this_thread;
  if (outer.log == nullptr) return record_call(function, called, arguments, by_rccl);
  spool::Writer& writer = outer.log->writer(spool::ChunkKind::kCalls);
  const spool::Writer of_outer = std::exchange(writer, std::exchange(outer.log->inner_calls, {}));
  const int result = record_call(function, called, arguments, by_rccl);
  std::exchange(outer.log->inner_calls, std::exchange(writer, of_outer)).close();
  this_thread.call = outer.call;
  this_thread.call_frame = outer.call_frame;
  stacks::forget_call();
  return result;
}

// For a call that RCCL makes during one of its own. What sends RCCL's work gets no record, so the
// packets keep the tag of RCCL's call. The end of a group has no stream, and takes this call's.
int call_from_rccl(void* function, const Export& called, const Arguments& arguments) {
  const CallKind kind = called.api->kind;
  if (kind != CallKind::kLaunch && kind != CallKind::kRecord && kind != CallKind::kWait &&
      kind != CallKind::kPoll && kind != CallKind::kCallback) {
    return record_inner_call(function, called, arguments, true);
  }
  const ThreadState outer = this_thread;
  streams::Entry* stream = stream_of(arguments, called.is_per_thread);
  CallRecord unrecorded{};
  describe(arguments, stream, unrecorded);  // which follows captures
  if (stream != nullptr && outer.call >> spool::kTagStreamShift == spool::kNoStream) {
    const uint64_t number = stream->number.load(kRelaxed);
    this_thread.call ^= (number ^ spool::kNoStream) << spool::kTagStreamShift;
  }
  this_thread.call_frame = arguments.stack;
  const int result = pass_on(function, arguments);
  this_thread.call = outer.call;
  this_thread.call_frame = outer.call_frame;
  return result;
}

bool is_on_signal_stack() {
  const PreserveErrno preserve_errno;
  stack_t stack{};
  return sigaltstack(nullptr, &stack) == 0 && (stack.ss_flags & SS_ONSTACK) != 0;
}

// For a thread whose last call has not returned.
[[gnu::cold, gnu::noinline]] int call_while_open(void* function, const Export& called,
                                                 const Arguments& arguments, const void* caller) {
  if (arguments.stack < this_thread.call_frame) {
    if (this_thread.call_frame == this_thread.rccl_frame) {
      return call_from_rccl(function, called, arguments);
    }
    if (is_hips_own_call(called, caller)) return pass_on(function, arguments);
  } else if (!is_on_signal_stack()) {
    // The open call is no further up the stack, so an exception or a long jump has left it.
    this_thread.rccl_frame = nullptr;
    return record_call(function, called, arguments, rccl::libraries::hold(caller));
  }
  return record_inner_call(function, called, arguments, false);
}

}  // namespace

extern "C" [[gnu::used]] int rocproxy_hip_call(uint64_t first, uint64_t second, uint64_t third,
                                               uint64_t fourth, uint64_t fifth, uint64_t sixth,
                                               StackWords<kMostStackWords> stack, float entry) {
  const auto number = std::bit_cast<uint32_t>(entry);
  const Export& called = exports[number % kMostSymbols];
  void* function = functions[number % kMostSymbols].original(number / kMostSymbols);
  const uint64_t registers[] = {first, second, third, fourth, fifth, sixth};
  const Arguments arguments{*called.api, registers, stack.words};

  if (this_thread.call_frame != nullptr) [[unlikely]] {
    return call_while_open(function, called, arguments, __builtin_return_address(0));
  }
  uint64_t* calls = counter.load(kAcquire);  // pairs with the store in `start`
  if (called.api->kind != CallKind::kLaunch || calls == nullptr || streams::is_any_captured()) {
    return record_call(function, called, arguments,
                       rccl::libraries::hold(__builtin_return_address(0)));
  }
  // What `record_call` does, less all that a plain launch does not need.
  const uint64_t call = next_number(*calls);  // first, as it waits for all stores before it
  CallRecord draft = draft_of(called.api->name, called.number, CallKind::kLaunch,
                              stream_of(arguments, called.is_per_thread));
  draft.call = call;
  spool::Writer* writer = spool::thread_writer(spool::ChunkKind::kCalls, sizeof draft);
  if (writer == nullptr) [[unlikely]] {
    return make_lost_call(function, arguments, spool::call_tag(draft));
  }
  const int result =
      make_call(function, arguments, spool::call_tag(draft), put_in_spool(*writer, draft));
  writer->commit();
  return result;
}

bool is_in_call(const uint64_t* frame) noexcept {
  return this_thread.call_frame != nullptr &&
         (frame < this_thread.call_frame || is_on_signal_stack());
}

void OuterCall::open(const Facts& facts, spool::RcclRecord& details) noexcept {
  uint64_t* calls = counter.load(kAcquire);  // pairs with the store in `start`
  if (calls == nullptr) calls = start(any_hip_function());
  const streams::Entry* stream = facts.stream != nullptr ? &streams::find(*facts.stream) : nullptr;
  const auto number = static_cast<uint8_t>(all_apis().size() + 1 + facts.number);
  draft_ = draft_of(facts.name, number, facts.kind, stream);
  stacks::forget_call();  // so the stack of a packet is walked whole, with RCCL's frames
  draft_.handle = facts.handle;
  if (facts.bytes) set_bytes(draft_, *facts.bytes);
  set(draft_, CallFlag::kCaptured, stream != nullptr && streams::is_captured(*stream));

  details_ = &details;
  if (spool::Writer* last = spool::current_writer(spool::ChunkKind::kCalls)) {
    last->commit();  // a run of polls, which ends here
  }
  writer_ = spool::thread_writer(spool::ChunkKind::kCalls, sizeof details + sizeof draft_);
  if (writer_ != nullptr) {
    details_ = new (writer_->take(sizeof details)) spool::RcclRecord(details);
  }
  record_ = open_record(writer_, draft_, *calls);
  this_thread.call = spool::call_tag(draft_);
  this_thread.call_frame = this_thread.rccl_frame = facts.frame;
}

void OuterCall::close(int result) noexcept {
  this_thread.call = 0;
  this_thread.call_frame = this_thread.rccl_frame = nullptr;
  record_->result = result;
  record_->end_ticks = clock::ticks();
  if (writer_ != nullptr) writer_->commit();
}

void forget() noexcept {
  rccl::communicators::forget();
  counter.store(nullptr, kRelaxed);
  streams::forget();
  memory::forget();
}

}  // namespace rocproxy::calls
