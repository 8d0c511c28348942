// Scenes for the rocSHMEM stand-in. Each checks the data that it moves, and prints what it sends
// as lines of JSON: to $SENT_FOLDER/PE if that is set. A new scene is a function and a row of
// kScenes. Every PE plays it; `number` is what follows "=" in its argument.
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <thread>
#include <vector>

#include "../../examples/shmem_standin/device.h"

using namespace rocshmem;
using standin::Command;
using standin::Context;
using standin::Kind;
using standin::Op;

__global__ void send_each(const Context* context, const Command* commands, int count) {
  for (int index = 0; index < count; ++index) standin::send(*context, commands[index]);
}

// Work-group r puts `each` words, one a thread, through ring r.
__global__ void flood_rings(const Context* contexts, long* inbox, const long* mine, long each,
                            int peer) {
  const Context& ctx = contexts[blockIdx.x];
  for (long k = threadIdx.x; k < each; k += blockDim.x) {
    rocshmem_ctx_putmem_nbi(ctx, inbox + blockIdx.x * each + k, mine + k, 8, peer);
  }
  __syncthreads();
  if (threadIdx.x == 0) rocshmem_ctx_quiet(ctx);
}

// Two waves put 128 words in each form, and get them back in each form.
__global__ void in_each_form(const Context* contexts, long* inbox, long* got, const long* mine,
                             int peer) {
  const Context& ctx = contexts[0];
  const int thread = threadIdx.x, wave = thread / 64 * 64;
  rocshmem_ctx_putmem(ctx, inbox + thread, mine + thread, 8, peer);
  rocshmem_ctx_putmem_wave(ctx, inbox + 128 + wave, mine + 128 + wave, 512, peer);
  rocshmem_ctx_putmem_wg(ctx, inbox + 256, mine + 256, 1024, peer);
  rocshmem_ctx_getmem(ctx, got + thread, inbox + thread, 8, peer);
  rocshmem_ctx_getmem_wave(ctx, got + 128 + wave, inbox + 128 + wave, 512, peer);
  rocshmem_ctx_getmem_wg(ctx, got + 256, inbox + 256, 1024, peer);
  if (thread % 32 == 5) rocshmem_ctx_long_atomic_fetch_add(ctx, inbox + 384, 10, peer);
  __syncthreads();
  if (thread == 0) got[384] = rocshmem_ctx_long_atomic_compare_swap(ctx, inbox + 384, 40, 7, peer);
  rocshmem_ctx_barrier_all_wg(ctx);
}

// A token goes round the PEs, and `forgetful` does not pass it on.
__global__ void pass_token(const Context* contexts, long* token, int forgetful) {
  const Context& ctx = contexts[0];
  if (ctx.my_pe != 0) rocshmem_long_wait_until(token, ROCSHMEM_CMP_EQ, 1);  // the token
  if (ctx.my_pe != forgetful) rocshmem_ctx_long_p(ctx, token, 1, (ctx.my_pe + 1) % ctx.pes);
  rocshmem_ctx_barrier_all_wg(ctx);
}

// PE 0 puts each round's number, and PE 1 answers. PE 0 clears the source without a quiet, so
// sooner or later, and nearly always at once, the proxy sends a 0.
__global__ void reuse_source(const Context* contexts, long* flag, volatile long* source) {
  const Context& ctx = contexts[0];
  for (long round = 1; round <= 50; ++round) {
    if (ctx.my_pe == 0) {
      *source = round;
      rocshmem_ctx_putmem_nbi(ctx, flag, const_cast<long*>(source), 8, 1);
      *source = 0;
    }
    rocshmem_long_wait_until(flag, ROCSHMEM_CMP_EQ, round);
    if (ctx.my_pe == 1) rocshmem_ctx_long_p(ctx, flag, round, 0);
  }
}

__global__ void watch_peer(const Context* contexts, long* flag, int peer) {
  auto* theirs = static_cast<long*>(rocshmem_ctx_ptr(contexts[0], flag, peer));
  rocshmem_long_wait_until(theirs, ROCSHMEM_CMP_EQ, 1);
}

__global__ void meet(const Context* contexts, int rounds) {
  for (int round = 0; round < rounds; ++round) rocshmem_ctx_barrier_all_wg(contexts[0]);
}

namespace {

constexpr const char* kKinds[] = {"put",      "p",        "get",           "put_nbi",
                                  "get_nbi",  "amo_fop",  "amo_fcas",      "fence",
                                  "quiet",    "finalize", "to_all",        "team_reduce",
                                  "sync",     "barrier",  "broadcast",     "team_broadcast",
                                  "alltoall", "fcollect", "reduce_scatter"};
constexpr const char* kOps[] = {"sum", "max", "min", "prod", "and", "or", "xor", "replace"};

int me, pes, next, previous;
FILE* sent;

#define EXPECT(actual, wanted) expect(actual, wanted, __LINE__)
void expect(long actual, long wanted, int line) {
  if (actual == wanted) return;
  std::fprintf(stderr, "PE %d, line %d: %ld is not %ld\n", me, line, actual, wanted);
  std::_Exit(1);
}

void finish() { EXPECT(hipDeviceSynchronize(), hipSuccess); }

void print(const Command& c, int context) {
  std::fprintf(sent,
               R"({"source":"device","pe":%d,"queue":%d,"command":"%s","peer":%d,"dst":%zu,)"
               R"("src":%zu,"size":%zu,"value":%ld,"compare":%ld,"op":"%s","root":%d})"
               "\n",
               me, context, kKinds[int(c.kind)], c.pe, size_t(c.dst), size_t(c.src), c.size,
               c.value, c.compare, kOps[int(c.op)], c.root);
}

// Prints commands, then has one GPU thread send them.
void send_all(const std::vector<Command>& commands, int context = 0) {
  Command* shared = nullptr;
  EXPECT(hipHostMalloc(&shared, commands.size() * sizeof(Command)), hipSuccess);
  std::copy(commands.begin(), commands.end(), shared);
  for (const Command& command : commands) print(command, context);
  send_each<<<1, 1>>>(standin::contexts() + context, shared, commands.size());
  finish();
  EXPECT(hipHostFree(shared), hipSuccess);
}

void send(const Command& command, int context = 0) { send_all({command}, context); }

// Prints a host call that is about to be made. A peer of -1 means none.
void calling(const char* name, int peer = -1, size_t bytes = 0) {
  std::fprintf(sent,
               R"({"source":"host","pe":%d,"command":"%s","peer":%d,"size":%zu})"
               "\n",
               me, name, peer, bytes);
}

long* longs(size_t count) { return static_cast<long*>(rocshmem_malloc(count * sizeof(long))); }

// Element i on PE p is 1000 p + i.
long* numbered(size_t count) {
  long* values = longs(count);
  for (size_t index = 0; index < count; ++index) values[index] = 1000 * me + index;
  return values;
}

void one_sided_commands(const long* mine, int context) {
  long *inbox = longs(16), *got = longs(16), &old = got[15] = -1;
  send({Kind::put, next, inbox, mine, 32}, context);
  send({.kind = Kind::p, .pe = next, .dst = inbox + 4, .size = 4, .value = 77}, context);
  send({Kind::get, next, got, mine + 1, 24}, context);
  send({Kind::put_nbi, next, inbox + 5, mine + 5, 16}, context);
  send({Kind::get_nbi, next, got + 3, mine + 4, 40}, context);
  send({Kind::fence}, context);
  send({.kind = Kind::amo_fop, .pe = next, .dst = inbox + 8, .src = &old, .value = -5}, context);
  EXPECT(old, 0);
  send({Kind::amo_fcas, next, inbox + 8, &old, 0, 41, -5}, context);
  EXPECT(old, -5);
  send({Kind::quiet}, context);
  send({Kind::barrier}, context);
  for (const int index : {0, 1, 2, 3, 5, 6}) EXPECT(inbox[index], 1000 * previous + index);
  for (int index = 0; index < 8; ++index) EXPECT(got[index], 1000 * next + index + 1);
  EXPECT(inbox[4], 77);
  EXPECT(inbox[8], 41);
}

void collective_commands(const long* mine, int context) {
  const auto collect = [&](Kind kind, size_t count, Op op, int root, int index, long wanted) {
    if (!standin::supports(kind)) return;
    long* result = longs(count * pes);
    send({.kind = kind, .dst = result, .src = mine, .size = count, .op = op, .root = root},
         context);
    EXPECT(result[index], wanted);
  };
  const int last = pes - 1;
  collect(Kind::team_reduce, 3, Op::max, 0, 2, 1000 * last + 2);
  collect(Kind::to_all, 4, Op::sum, 0, 1, 500 * pes * last + pes);
  collect(Kind::team_broadcast, 5, Op::sum, 1, 4, 1004);
  collect(Kind::broadcast, 6, Op::sum, 1, 5, 1005);
  collect(Kind::alltoall, 2, Op::sum, 0, 2 * last + 1, 1000 * last + 2 * me + 1);
  collect(Kind::fcollect, 7, Op::sum, 0, 7 * last + 6, 1000 * last + 6);
  collect(Kind::reduce_scatter, 2, Op::min, 0, 1, 2 * me + 1);
  send({Kind::sync}, context);
}

// Every command of the layout once, on ring 1.
void commands(long) {
  const long* mine = numbered(64);
  one_sided_commands(mine, 1);
  collective_commands(mine, 1);
  send({Kind::finalize}, 1);
}

// A CPU thread's part of flood_rings. It writes faster than the emulator, and so tests the tap.
void flood_ring(const Context& context, long* inbox, const long* mine, long each) {
  standin::Ring& ring = *context.ring;
  const standin::Layout& at = context.layout;
  for (long k = 0; k < each; ++k) {
    char* element = ring.elements + ring.write_index % standin::kRingSlots * standin::kElementBytes;
    // Acquire: pairs with the release in Queue::consume.
    while (ring.write_index - ring.known_read_index == standin::kRingSlots) {
      usleep(50);
      ring.known_read_index = __atomic_load_n(&ring.read_index, __ATOMIC_ACQUIRE);
    }
    ++ring.write_index;
    const auto set = [&](int offset, auto value) {
      std::memcpy(element + offset, &value, sizeof value);
    };
    set(at.type, at.numbers[int(Kind::put_nbi)]);
    set(at.pe, next);
    set(at.src, mine + k);
    set(at.dst, inbox + context.number * each + k);
    set(at.window, context.number);
    set(at.operand, sizeof(long));
    __atomic_store_n(element, 1, __ATOMIC_RELEASE);  // pairs with the acquire in Queue::consume
  }
}

// `number` puts of 8 bytes, a quarter on each of rings 0 to 3. The k-th put of a ring has src and
// dst 8 k bytes after its first. Only what follows the puts is printed.
template <bool by_cpu>
void flood(long number) {
  const long each = number / 4;
  long *inbox = longs(number), *mine = numbered(each);
  std::vector<std::thread> producers;
  for (int ring = 0; by_cpu && ring < 4; ++ring) {
    producers.emplace_back([=] { flood_ring(standin::contexts()[ring], inbox, mine, each); });
  }
  for (std::thread& producer : producers) producer.join();
  for (int ring = 0; ring < 4; ++ring) print({Kind::quiet}, ring);
  flood_rings<<<4, 64>>>(standin::contexts(), inbox, mine, by_cpu ? 0 : each, next);
  send({Kind::barrier});
  for (long k = 0; k < 4 * each; ++k) EXPECT(inbox[k], 1000 * previous + k % each);
}

// Puts and gets of each form, and atomics. Nothing is printed.
void forms(long) {
  long *inbox = longs(385), *got = longs(385), *mine = numbered(384);
  in_each_form<<<1, 128>>>(standin::contexts(), inbox, got, mine, next);
  finish();
  for (int index = 0; index < 384; ++index) {
    EXPECT(inbox[index], 1000 * previous + index);
    EXPECT(got[index], mine[index]);
  }
  EXPECT(got[384], 40);
  EXPECT(inbox[384], 7);
}

// Every host call once. Each `longs` is a rocshmem_malloc, which holds an MPI barrier.
void host_calls(long) {
  long *mine = numbered(32), *inbox = longs(32), *got = longs(32);
  auto* real = reinterpret_cast<double*>(inbox + 20);
#define CALL(name, peer, bytes, ...) (calling(#name, peer, bytes), rocshmem_##name(__VA_ARGS__))
  CALL(putmem, next, 8, inbox, mine, 8, next);
  CALL(putmem_nbi, next, 16, inbox + 1, mine + 1, 16, next);
  CALL(long_put, next, 24, inbox + 3, mine + 3, 3, next);
  CALL(long_put_nbi, next, 32, inbox + 6, mine + 6, 4, next);
  CALL(getmem, next, 8, got, mine, 8, next);
  CALL(getmem_nbi, next, 16, got + 1, mine + 1, 16, next);
  CALL(long_get, next, 24, got + 3, mine + 3, 3, next);
  CALL(long_get_nbi, next, 32, got + 6, mine + 6, 4, next);
  CALL(double_p, next, 8, real, 2.5, next);
  CALL(fence, -1, 0);
  CALL(long_p, next, 8, inbox + 10, 77, next);
  EXPECT(CALL(long_g, next, 8, mine + 11, next), 1000 * next + 11);
  EXPECT(CALL(double_g, next, 8, real, next) == 2.5, true);
  CALL(long_atomic_add, next, 8, inbox + 12, 3, next);
  EXPECT(CALL(long_atomic_fetch_add, next, 8, inbox + 12, 4, next), 3);
  EXPECT(CALL(long_atomic_compare_swap, next, 8, inbox + 12, 7, 9, next), 7);
  CALL(quiet, -1, 0);
  CALL(barrier_all, -1, 0);
  CALL(long_wait_until, -1, 0, inbox + 10, ROCSHMEM_CMP_EQ, 77);
  EXPECT(CALL(long_test, -1, 0, inbox + 12, ROCSHMEM_CMP_EQ, 9), 1);
  CALL(sync_all, -1, 0);
  CALL(ctx_long_broadcast, -1, 40, ROCSHMEM_CTX_DEFAULT, ROCSHMEM_TEAM_WORLD, got + 10, mine, 5, 1);
  CALL(ctx_long_sum_reduce, -1, 48, ROCSHMEM_CTX_DEFAULT, ROCSHMEM_TEAM_WORLD, got + 20, mine, 6);
  for (int index = 0; index < 10; ++index) {
    EXPECT(inbox[index], 1000 * previous + index);
    EXPECT(got[index], 1000 * next + index);
  }
  EXPECT(got[14], me == 1 ? 0 : 1004);
  EXPECT(got[21], 500 * pes * (pes - 1) + pes);
}

// All PEs pass two barriers. PE `number` never reaches the third, so the job hangs.
void missed_barrier(long number) {
  meet<<<1, 64>>>(standin::contexts(), me == number ? 2 : 3);
  finish();
  while (me == number) pause();
}

// The token is 64 bytes into the heap.
void missing_put(long number) {
  pass_token<<<1, 1>>>(standin::contexts(), longs(16) + 8, number);
  finish();
}

// Under IPC, each PE waits for a flag that is 24 bytes into the next one's heap.
void unset_flag(long) {
  watch_peer<<<1, 1>>>(standin::contexts(), longs(4) + 3, next);
  finish();
}

// For two PEs. The flag is 16 bytes into the heap.
void missing_quiet(long) {
  long* words = longs(4);
  reuse_source<<<1, 1>>>(standin::contexts(), words + 2, words + 3);
  finish();
}

// `count` puts to `peer`, with a quiet after every `batch`, then a barrier.
void puts_of(size_t bytes, long count, long batch, int peer) {
  const size_t length = bytes / sizeof(long);
  long *inbox = longs(length * pes), *mine = numbered(length);
  std::vector<Command> commands;
  for (long done = 1; done <= count; ++done) {
    commands.push_back({Kind::put_nbi, peer, inbox + me * length, mine, bytes});
    if (done % batch == 0) commands.push_back({Kind::quiet});
  }
  commands.push_back({Kind::barrier});
  commands.push_back({Kind::get, peer, mine, inbox + me * length + length - 1, 8});
  send_all(commands);
  EXPECT(mine[0], 1000 * me + length - 1);
}

void tiny_puts(long number) { puts_of(8, number, number, next); }
void quiet_each(long number) { puts_of(4096, number, 1, next); }
void hot_pe(long number) { puts_of(4096, number, 50, me == 0 ? 1 : 0); }
// With ROCSHMEM_BACKEND=ipc this is also the scene that bypasses the rings.
void healthy(long number) { puts_of(4096, number, 50, next); }

constexpr struct {
  const char* name;
  void (*play)(long number);
  long usual_number;
} kScenes[] = {
    {"commands", commands, 0},
    {"flood", flood<false>, 10000},
    {"cpu_flood", flood<true>, 10000},
    {"unset_flag", unset_flag, 0},
    {"host_calls", host_calls, 0},
    {"missed_barrier", missed_barrier, 1},
    {"tiny_puts", tiny_puts, 2000},
    {"quiet_each", quiet_each, 200},
    {"hot_pe", hot_pe, 200},
    {"healthy", healthy, 200},
    {"forms", forms, 0},
    {"missing_put", missing_put, 1},
    {"missing_quiet", missing_quiet, 0},
};

void start() {
  me = rocshmem_my_pe();
  pes = rocshmem_n_pes();
  next = (me + 1) % pes;
  previous = (me + pes - 1) % pes;
  const char* folder = std::getenv("SENT_FOLDER");
  sent = folder ? std::fopen((folder + ("/" + std::to_string(me))).c_str(), "w") : stdout;
  EXPECT(sent != nullptr, true);
  std::setvbuf(sent, nullptr, _IOLBF, 0);  // so that a hang shows how far the PE got
}

}  // namespace

void play(const char* scene) {
  if (sent == nullptr) start();
  const char* number = std::strchr(scene, '=');
  const std::string name = number ? std::string(scene, number) : scene;
  for (const auto& known : kScenes) {
    if (name == known.name) return known.play(number ? std::atol(number + 1) : known.usual_number);
  }
  std::fprintf(stderr, "There is no scene named %s\n", name.c_str());
  std::_Exit(2);
}
