#include "shmem/mpi/calls.h"

#include <algorithm>
#include <bit>
#include <cinttypes>
#include <cstdio>
#include <utility>

#include "shmem/calls.h"
#include "shmem/mpi/handles.h"
#include "shmem/transport/submits.h"
#include "shmem/words.h"
#include "spool/events.h"

namespace rocproxy::shmem::mpi {
namespace {

using Kind = spool::ShmemMpiCall;

constexpr int kSuccess = 0;

// Only rocSHMEM's proxy thread probes and makes requests. That identifies it in a build whose rings
// are not tapped.
constinit thread_local bool is_proxy = false;
// The address that this thread polled in its last call, or 0.
constinit thread_local Word polled = 0;

struct Details {  // the arguments of a ShmemMpiCall
  Word source = 0;
  Word destination = 0;
  Word bytes = 0;
  Word count = 0;
  Word peer = 0;
  Word communicator = 0;
};

Word int_in(Word word) { return static_cast<uint32_t>(word); }
Handle handle_at(Word address) { return *words::at<const Handle>(address); }

Word bytes_of(Word count, Word type) {
  int size = 0;
  type_size(type, &size);
  return int_in(count) * size;
}

// False where an element or a named call has a record already.
bool is_news() { return !calls::is_in_named_call && !submits::is_progress_thread(); }

const uint64_t* window_base(Word window) { return is_news() ? windows.find(window) : nullptr; }

// A rocSHMEM without windows does not use MPI, and the communicator was the application's.
bool is_own(Word communicator) {
  return is_news() && !windows.is_empty() && communicators.find(communicator) != nullptr;
}

int record(const Call& call, Kind kind, const Details& details) {
  polled = kind == Kind::kPoll ? details.destination : 0;
  spool::ShmemCallRecord record{};
  record.function = static_cast<uint32_t>(kind) | (is_proxy ? spool::kShmemProxyBit : 0);
  std::ranges::copy(std::bit_cast<std::array<Word, 6>>(details), record.arguments);
  const uint64_t index = calls::begin(record);
  const int status = call.run();
  if (!is_proxy) calls::end(index);  // the proxy's calls return before their work is done
  return status;
}

template <Kind kind, bool is_request>
int transfer(const Call& call) {
  const uint64_t* base = window_base(call[7]);
  if (base == nullptr) return call.run();
  is_proxy = is_proxy || is_request;
  Details details{.source = call[0],
                  .destination = *base + call[4],
                  .bytes = bytes_of(call[1], call[2]),
                  .peer = call[3]};
  if (kind == Kind::kGet) std::swap(details.source, details.destination);
  return record(call, kind, details);
}

int fetch_and_op(const Call& call) {
  const uint64_t* base = window_base(call[6]);
  if (base == nullptr) return call.run();
  const Word address = *base + call[4];
  // Without an operand, it is one poll of wait_until or test. Consecutive polls count as one call.
  const bool is_poll = call[0] == 0;
  if (is_poll && polled == address) return call.run();
  return record(call, is_poll ? Kind::kPoll : Kind::kFetchAndOp,
                {.destination = address, .bytes = bytes_of(1, call[2]), .peer = call[3]});
}

int compare_and_swap(const Call& call) {
  const uint64_t* base = window_base(call[6]);
  if (base == nullptr) return call.run();
  return record(call, Kind::kCompareAndSwap,
                {.destination = *base + call[5], .bytes = bytes_of(1, call[3]), .peer = call[4]});
}

int flush_all(const Call& call) {
  // The proxy flushes after each put, which is no command.
  if (is_proxy || window_base(call[0]) == nullptr) return call.run();
  return record(call, Kind::kFlush, {});
}

template <bool is_request>
int barrier(const Call& call) {
  if (!is_own(call[0])) return call.run();
  is_proxy = is_proxy || is_request;
  return record(call, Kind::kBarrier, {});
}

template <bool is_request>
int broadcast(const Call& call) {
  if (!is_own(call[4])) return call.run();
  is_proxy = is_proxy || is_request;
  return record(
      call, Kind::kBroadcast,
      {.bytes = bytes_of(call[1], call[2]), .peer = call[3], .communicator = int_in(call[4])});
}

template <bool is_request>
int reduce(const Call& call) {
  if (!is_own(call[5])) return call.run();
  is_proxy = is_proxy || is_request;
  return record(call, Kind::kReduce,
                {.destination = call[1],
                 .bytes = bytes_of(call[2], call[3]),
                 .count = call[2],
                 .communicator = int_in(call[5])});
}

int probe(const Call& call) {
  is_proxy = is_proxy || is_own(call[2]);
  return call.run();
}

// Any function that makes a communicator from its first argument, and stores it through another.
template <size_t result>
int derive(const Call& call) {
  const int status = call.run();
  if (status == kSuccess && communicators.find(call[0]) != nullptr) {
    communicators.add(handle_at(call[result]), 0);
  }
  return status;
}

int duplicate(const Call& call) {
  if (!std::exchange(is_starting, false)) return derive<1>(call);
  const int status = call.run();
  int pe = -1;
  if (status == kSuccess && comm_rank(call[0], &pe) == kSuccess) {
    communicators.add(handle_at(call[1]), 0);
    calls::set_pe(pe);
  }
  return status;
}

void note_heap(uint64_t address, uint64_t bytes) {
  char text[48];
  std::snprintf(text, sizeof text, "%" PRIu64 " %" PRIu64, address, bytes);
  spool::write_fact(spool::FactKey::kShmemHeap, text);
}

int create_window(const Call& call) {
  const int status = call.run();
  // A window on one register is for flushing the GPU's host data path, and carries no data.
  const bool has_data = call[1] > sizeof(uint32_t);
  if (status == kSuccess && has_data && communicators.find(call[4]) != nullptr) {
    if (windows.is_empty()) note_heap(call[0], call[1]);  // which the first window spans
    windows.add(handle_at(call[5]), call[0]);
  }
  return status;
}

// MPI gives the handle out again, perhaps to the application.
template <Handles& handles>
int release(const Call& call) {
  if (call[0] != 0) handles.remove(handle_at(call[0]));
  return call.run();
}

}  // namespace

constinit const std::array<Watched, kWatched> watched{{
    {"MPI_Put", transfer<Kind::kPut, false>},
    {"MPI_Rput", transfer<Kind::kPut, true>},
    {"MPI_Get", transfer<Kind::kGet, false>},
    {"MPI_Rget", transfer<Kind::kGet, true>},
    {"MPI_Fetch_and_op", fetch_and_op},
    {"MPI_Compare_and_swap", compare_and_swap},
    {"MPI_Win_flush_all", flush_all},
    {"MPI_Barrier", barrier<false>},
    {"MPI_Ibarrier", barrier<true>},
    {"MPI_Bcast", broadcast<false>},
    {"MPI_Ibcast", broadcast<true>},
    {"MPI_Allreduce", reduce<false>},
    {"MPI_Iallreduce", reduce<true>},
    {"MPI_Iprobe", probe},
    {"MPI_Comm_dup", duplicate},
    {"MPI_Comm_create", derive<2>},
    {"MPI_Comm_create_group", derive<3>},
    {"MPI_Comm_split", derive<3>},
    {"MPI_Comm_split_type", derive<4>},
    {"MPI_Comm_free", release<communicators>},
    {"MPI_Win_create", create_window},
    {"MPI_Win_free", release<windows>},
}};

}  // namespace rocproxy::shmem::mpi
