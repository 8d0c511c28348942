#include "stacks/stacks.h"

#include <charconv>

#include "spool/events.h"
#include "stacks/catalog.h"
#include "stacks/objects.h"
#include "stacks/unwinder.h"

namespace rocproxy::stacks {
namespace {

constexpr size_t kMaxFrames = 128;

struct Walker {
  Unwinder unwinder;
  uint32_t key[1 + kMaxFrames];     // the HSA call, then the return addresses
  char text[64 + 11 * kMaxFrames];  // the same, for the Stack event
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

void announce_stack(uint32_t number, std::string_view hsa_call, Catalog::Key addresses) {
  char* end = std::ranges::copy(hsa_call, walker->text).out;
  for (const uint32_t address : addresses) {
    *end++ = ' ';
    end = std::to_chars(end, std::end(walker->text), address).ptr;
  }
  spool::write_event(spool::EventKind::kStack, spool::Stack{number, 0}, {walker->text, end});
}

// 0 if there is no room for it.
uint32_t sender(const char* hsa_call, const Registers& registers) {
  if (walker == nullptr && !make_walker()) return 0;
  const std::span key(walker->key);
  key[0] = static_cast<uint32_t>(reinterpret_cast<uintptr_t>(hsa_call));
  const size_t frames = walker->unwinder.walk(registers, key.subspan(1));
  const uint32_t stack = known_stacks.number(key.first(1 + frames), [&](uint32_t number) {
    announce_stack(number, hsa_call, key.subspan(1, frames));
  });
  if (stack == 0) return 0;
  const uint32_t pair[] = {thread_id(), stack};
  return senders.number(pair, [&](uint32_t number) {
    sender_threads[number] = thread_id();
    spool::write_event(spool::EventKind::kSender, spool::Sender{number, thread_id(), stack, 0});
  });
}

}  // namespace

[[gnu::noinline]] Producer producer(const char* hsa_call) noexcept {
  if (is_walking) return this_producer();
  is_walking = true;
  const uint32_t number = sender(hsa_call, caller_registers());
  is_walking = false;
  Producer found = this_producer();
  if (number != 0) found.tid = spool::kSenderBit | number;
  return found;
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
}

}  // namespace rocproxy::stacks
