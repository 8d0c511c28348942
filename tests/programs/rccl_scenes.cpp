// rccl_scenes SCENE GPUS [processes]: collectives of the real RCCL, with one rank for each GPU.
// One thread drives all ranks in groups, unless each is to have a process. A wrong result ends the
// program with status 1. It runs in a network namespace that has only the loopback interface.
#include <net/if.h>
#include <rccl/rccl.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

#define REQUIRE(condition)                            \
  if (!(condition)) {                                 \
    std::fprintf(stderr, "failed: %s\n", #condition); \
    std::exit(1);                                     \
  }
#define OK(call) REQUIRE((call) == 0)

namespace {

constexpr int kCount = 16;
constexpr int kMostRanks = 8;
constexpr size_t kBytes = sizeof(int) * kCount * kMostRanks;

struct Rank {
  int rank;
  ncclComm_t comm = nullptr;
  hipStream_t stream = nullptr;
  int* in = nullptr;
  int* out = nullptr;
};

int size = 0;
std::vector<Rank> ranks;  // of this process

int input(int rank, int at) { return 1000 * (rank + 1) + at; }
int sum(int at) { return 500 * size * (size + 1) + size * at; }

void keep_to_loopback() {
  OK(unshare(CLONE_NEWNET));
  const int handle = socket(AF_INET, SOCK_DGRAM, 0);
  ifreq request{};
  std::strcpy(request.ifr_name, "lo");
  request.ifr_flags = IFF_UP;
  OK(ioctl(handle, SIOCSIFFLAGS, &request));
  close(handle);
}

void start_in_one_process() {
  ncclComm_t comms[kMostRanks];
  OK(ncclCommInitAll(comms, size, nullptr));
  for (int rank = 0; rank < size; ++rank) ranks.push_back({rank, comms[rank]});
}

void start_in_processes() {
  struct Shared {
    ncclUniqueId id;
    std::atomic<bool> has_id;
  };
  auto* shared = static_cast<Shared*>(
      mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  int rank = 0;
  while (rank < size && fork() != 0) ++rank;
  if (rank == size) {
    for (int status = 0; wait(&status) > 0;) OK(status);
    std::exit(0);
  }
  setenv("RANK", std::to_string(rank).c_str(), 1);
  if (rank == 0) {
    OK(ncclGetUniqueId(&shared->id));
    shared->has_id = true;
  }
  while (!shared->has_id) usleep(1000);
  OK(hipSetDevice(rank));
  OK(ncclCommInitRank(&ranks.emplace_back(rank).comm, size, shared->id, rank));
}

void prepare(Rank& own) {
  int values[kCount * kMostRanks];
  for (int at = 0; at < kCount * kMostRanks; ++at) values[at] = input(own.rank, at);
  OK(hipSetDevice(own.rank));
  OK(hipStreamCreate(&own.stream));
  OK(hipMalloc(&own.in, kBytes));
  OK(hipMalloc(&own.out, kBytes));
  OK(hipMemcpy(own.in, values, kBytes, hipMemcpyHostToDevice));
}

void on_each_rank(auto call) {
  if (ranks.size() > 1) OK(ncclGroupStart());
  for (Rank& own : ranks) OK(call(own));
  if (ranks.size() > 1) OK(ncclGroupEnd());
}

// `wanted(rank, at)` is the right value of each of the first `count` results.
void expect(int count, auto wanted, int only_rank = -1) {
  for (const Rank& own : ranks) {
    int values[kCount * kMostRanks];
    OK(hipStreamSynchronize(own.stream));
    OK(hipMemcpy(values, own.out, kBytes, hipMemcpyDeviceToHost));
    if (only_rank >= 0 && own.rank != only_rank) continue;
    for (int at = 0; at < count; ++at) REQUIRE(values[at] == wanted(own.rank, at));
  }
}

ncclResult_t all_reduce(const Rank& r, int count = kCount) {
  return ncclAllReduce(r.in, r.out, count, ncclInt32, ncclSum, r.comm, r.stream);
}

ncclResult_t all_gather(const Rank& r) {
  return ncclAllGather(r.in, r.out, kCount, ncclInt32, r.comm, r.stream);
}

int gathered(int /*rank*/, int at) { return input(at / kCount, at % kCount); }
int exchanged(int rank, int at) { return input(at / kCount, rank * kCount + at % kCount); }

void reduce_once() {
  on_each_rank([](Rank& r) { return all_reduce(r); });
  expect(kCount, [](int, int at) { return sum(at); });
}

void basics() {
  reduce_once();
  on_each_rank(all_gather);
  expect(kCount * size, gathered);
  OK(ncclGroupStart());
  for (const Rank& r : ranks) {
    OK(ncclSend(r.in, kCount, ncclInt32, (r.rank + 1) % size, r.comm, r.stream));
    OK(ncclRecv(r.out, kCount, ncclInt32, (r.rank + size - 1) % size, r.comm, r.stream));
  }
  OK(ncclGroupEnd());
  expect(kCount, [](int rank, int at) { return input((rank + size - 1) % size, at); });
}

void other_collectives() {
  on_each_rank(
      [](Rank& r) { return ncclBroadcast(r.in, r.out, 3, ncclInt64, 1, r.comm, r.stream); });
  expect(6, [](int, int at) { return input(1, at); });
  on_each_rank([](Rank& r) { return ncclBcast(r.out, 8, ncclUint8, 0, r.comm, r.stream); });
  on_each_rank(
      [](Rank& r) { return ncclReduce(r.in, r.out, 5, ncclInt32, ncclMax, 1, r.comm, r.stream); });
  expect(
      5, [](int, int at) { return input(size - 1, at); }, 1);
  on_each_rank([](Rank& r) {
    return ncclReduceScatter(r.in, r.out, kCount, ncclInt32, ncclSum, r.comm, r.stream);
  });
  expect(kCount, [](int rank, int at) { return sum(rank * kCount + at); });
  on_each_rank(
      [](Rank& r) { return ncclGather(r.in, r.out, kCount, ncclInt32, 0, r.comm, r.stream); });
  expect(kCount * size, gathered, 0);
  on_each_rank(
      [](Rank& r) { return ncclScatter(r.in, r.out, kCount, ncclInt32, 1, r.comm, r.stream); });
  expect(kCount, [](int rank, int at) { return input(1, rank * kCount + at); });
  on_each_rank(
      [](Rank& r) { return ncclAllToAll(r.in, r.out, kCount, ncclInt32, r.comm, r.stream); });
  expect(kCount * size, exchanged);
  static size_t counts[kMostRanks], starts[kMostRanks];
  for (int peer = 0; peer < size; ++peer) counts[peer] = kCount, starts[peer] = peer * kCount;
  on_each_rank([](Rank& r) {
    return ncclAllToAllv(r.in, counts, starts, r.out, counts, starts, ncclInt32, r.comm, r.stream);
  });
  expect(kCount * size, exchanged);
}

// First all ranks in reverse order, then each rank alone.
void splits() {
  for (const bool is_alone : {false, true}) {
    ncclComm_t made[kMostRanks];
    on_each_rank([&](Rank& r) {
      return ncclCommSplit(r.comm, is_alone ? r.rank : 0, -r.rank, &made[r.rank], nullptr);
    });
    on_each_rank([&](Rank r) { return r.comm = made[r.rank], all_reduce(r); });
    expect(kCount, [&](int rank, int at) { return is_alone ? input(rank, at) : sum(at); });
    for (const Rank& own : ranks) OK(ncclCommDestroy(made[own.rank]));
  }
}

// Rank 1 leaves out the second all-reduce.
void skip() {
  reduce_once();
  for (const Rank& own : ranks) {
    if (own.rank != 1) OK(all_reduce(own));
  }
  for (const Rank& own : ranks) OK(hipStreamSynchronize(own.stream));
  pause();
}

}  // namespace

int main(int argc, char** argv) {
  const std::string scene = argv[1];
  size = std::atoi(argv[2]);
  keep_to_loopback();
  argc > 3 ? start_in_processes() : start_in_one_process();
  for (Rank& own : ranks) prepare(own);
  if (scene == "skip") skip();
  if (scene == "basics" || scene == "more") basics();
  if (scene == "more") reduce_once();
  if (scene == "others") other_collectives();
  if (scene == "splits") splits();
  for (const Rank& own : ranks) {
    OK(ncclCommDestroy(own.comm));
    std::printf("rank %d is right\n", own.rank);
  }
}
