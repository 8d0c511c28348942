#include "stacks/stacks.h"

#include <charconv>

#include "spool/events.h"
#include "stacks/catalog.h"
#include "stacks/objects.h"
#include "stacks/python/reader.h"
#include "stacks/unwinder.h"

namespace rocproxy::stacks {
namespace {

constexpr size_t kMaxFrames = 128;
constexpr size_t kMaxPythonFrames = 256;
constexpr size_t kMaxWords = 1 + kMaxFrames + 2 * kMaxPythonFrames + 1;

// A stack's key is the function that was called, and then its frames. A word without either of
// these bits is a return address.
constexpr uint32_t kPythonCodeBit = 1U << 31;  // the next word is the instruction
constexpr uint32_t kOuterStackBit = 1U << 30;
static_assert(Catalog::kMaxKeys < kOuterStackBit);

struct Walker {
  Unwinder unwinder;
  python::Reader python;
  uint32_t call_stack = 0;  // of the thread's latest HIP call
  Unwinder::Frame frames[kMaxFrames];
  python::Frame python_frames[kMaxPythonFrames];
  uint32_t key[kMaxWords];
  char text[64 + 11 * kMaxWords];  // the same, for the Stack event
};

constinit Catalog known_stacks;
constinit Catalog senders;
// By sender. An entry reaches other threads with the packet that carries its number.
uint32_t sender_threads[Catalog::kMaxKeys];
constinit thread_local Walker* walker = nullptr;
constinit thread_local volatile bool is_walking = false;  // a signal handler may send a packet too

bool make_walker() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  static pthread_key_t thread_end;
  static bool has_thread_end = false;
  const PreserveErrno preserve_errno;
  pthread_once(&once, [] {
    const auto release = [](void* memory) {
      walker = nullptr;
      std::free(memory);
    };
    has_thread_end = pthread_key_create(&thread_end, release) == 0;
  });
  Walker* memory = try_allocate<Walker>(1).release();
  if (memory == nullptr) return false;
  walker = std::construct_at(memory);
  if (has_thread_end) pthread_setspecific(thread_end, walker);
  return true;
}

void announce_stack(uint32_t number, std::string_view function, Catalog::Key frames) {
  char* end = std::ranges::copy(function, walker->text).out;
  const auto append = [&](std::string_view before, uint32_t value) {
    end = std::to_chars(std::ranges::copy(before, end).out, std::end(walker->text), value).ptr;
  };
  for (size_t i = 0; i < frames.size(); ++i) {
    const uint32_t word = frames[i];
    append((word & kOuterStackBit) != 0 ? " ^" : " ", word & (kOuterStackBit - 1));
    if ((word & kPythonCodeBit) != 0) append(":", frames[++i]);
  }
  spool::write_event(spool::EventKind::kStack, spool::Stack{number, 0}, {walker->text, end});
}

// Puts each Python frame before the native frame that runs it. Returns the end of the words.
uint32_t* interleave(std::span<const Unwinder::Frame> native, std::span<const python::Frame> python,
                     uint32_t* words) {
  auto next = python.begin();
  const auto add_python_frame = [&] {
    *words++ = kPythonCodeBit | next->code;
    *words++ = next->instruction;
    ++next;
  };
  for (const Unwinder::Frame& frame : native) {
    while (next != python.end() && next->place < frame.top) add_python_frame();
    *words++ = frame.address;
  }
  while (next != python.end()) add_python_frame();
  return words;
}

// 0 if there is no room for it.
uint32_t stack_number(const char* function, const Registers& registers) {
  Walker& own = *walker;
  const LoaderCounts loader = loader_counts();
  const auto entry = own.call_stack != 0 ? reinterpret_cast<uintptr_t>(this_thread.call_frame) : 0;
  const Unwinder::Walk walk = own.unwinder.walk(registers, loader.unloads, entry, own.frames);
  size_t python_frames = 0;
  if (!walk.has_met_entry) {
    const uintptr_t end = own.unwinder.stack_end(registers.sp);
    const auto live = end != 0 ? python::LiveStack{registers.sp, end} : python::kUnknownStack;
    python_frames = own.python.read(loader, live, own.python_frames);
  }
  own.key[0] = static_cast<uint32_t>(reinterpret_cast<uintptr_t>(function));
  uint32_t* end =
      interleave({own.frames, walk.frames}, {own.python_frames, python_frames}, own.key + 1);
  if (walk.has_met_entry) *end++ = kOuterStackBit | own.call_stack;
  return known_stacks.number({own.key, end}, [&](uint32_t number) {
    announce_stack(number, function, {own.key + 1, end});
  });
}

// 0 if there is no room for it.
uint32_t sender(const char* function, const Registers& registers, bool starts_call) {
  if (walker == nullptr && !make_walker()) return 0;
  if (starts_call) walker->call_stack = 0;
  const uint32_t stack = stack_number(function, registers);
  if (starts_call) walker->call_stack = stack;
  if (stack == 0) return 0;
  const uint32_t pair[] = {thread_id(), stack};
  return senders.number(pair, [&](uint32_t number) {
    sender_threads[number] = thread_id();
    spool::write_event(spool::EventKind::kSender, spool::Sender{number, thread_id(), stack, 0});
  });
}

Producer producer_at(const char* function, const Registers& registers, bool starts_call) {
  if (is_walking) return this_producer();
  is_walking = true;
  const uint32_t number = sender(function, registers, starts_call);
  is_walking = false;
  Producer found = this_producer();
  if (number != 0) found.tid = spool::kSenderBit | number;
  return found;
}

}  // namespace

[[gnu::noinline]] Producer producer(const char* hsa_call) noexcept {
  return producer_at(hsa_call, caller_registers(), false);
}

[[gnu::noinline]] Producer call_producer(const char* hip_call) noexcept {
  return producer_at(hip_call, caller_registers(), true);
}

void forget_call() noexcept {
  if (walker != nullptr) walker->call_stack = 0;
}

uint32_t thread_of(Producer producer) noexcept {
  const bool is_sender = (producer.tid & spool::kSenderBit) != 0;
  return is_sender ? sender_threads[producer.tid & ~spool::kSenderBit] : producer.tid;
}

void forget() noexcept {
  if (walker != nullptr) std::construct_at(walker);  // it knows the parent's numbers
  known_stacks.forget();
  senders.forget();
  forget_objects();
  python::forget();
}

}  // namespace rocproxy::stacks
