// The progress thread: it takes commands from the backlog and carries them out with MPI.
#include "transport.h"

namespace rocshmem {

using standin::Kind;

static MPI_Op mpi_op(int op) {
  return std::array{MPI_SUM, MPI_MAX, MPI_MIN, MPI_PROD, MPI_BAND, MPI_BOR, MPI_BXOR, MPI_REPLACE}
      .at(op);
}

MPITransport::MPITransport(Queue* queue, char* heap) : queue_(queue) {
  window_.open(heap);
  CALL_MPI(Comm_rank)(window_.comm, &my_pe);
  CALL_MPI(Comm_size)(window_.comm, &num_pes);
}

MPITransport::~MPITransport() { window_.close(); }

void MPITransport::initTransport(int rings, void*) {
  open_requests_.resize(rings);
  thread_ = std::thread(&MPITransport::run, this);
}

void MPITransport::finalizeTransport() {
  stopping_ = true;  // read in run
  thread_.join();
}

void MPITransport::createNewTeam() { standin::require(false, "the only team is the world"); }
bool MPITransport::readyForFinalize() { return numOutstandingRequests() == 0; }
int MPITransport::numOutstandingRequests() { return requests_.size(); }
MPI_Comm MPITransport::get_world_comm() { return window_.comm; }
void MPITransport::global_exit(int status) { CALL_MPI(Abort)(window_.comm, status); }

void MPITransport::insertRequest(const Element* element, int ring) {
  const std::lock_guard lock(backlog_lock_);
  backlog_.push_back({*element, ring});
}

void MPITransport::run() {
  for (standin::Patience patience;;) {
    const bool last_turn = stopping_;  // set in finalizeTransport, after the last insertRequest
    const bool submitted = submit_next();
    progress();
    if (submitted) {
      patience.reset();
    } else if (last_turn && readyForFinalize()) {
      return;
    } else {
      patience.wait();
    }
  }
}

bool MPITransport::submit_next() {
  std::unique_lock lock(backlog_lock_);
  if (backlog_.empty()) return false;
  Picked next = backlog_.front();
  backlog_.pop_front();
  lock.unlock();
  submit(next.element, next.ring);
  return true;
}

void MPITransport::submit(Element& e, int ring) {
#if STANDIN_V2
  const Waiter waiter = e.thread;
#else
  const Waiter waiter = e.status;
#endif
  const MPI_Comm team = window_.comm;
  const int size = e.operand;
  switch (const Kind kind = standin::kind_of(e.type)) {
    case Kind::put:
    case Kind::put_nbi:
      return putMem(e.dst, e.src, size, e.pe, e.window, ring, waiter, kind == Kind::put, false);
    case Kind::p:
      return putMem(e.dst, &e.src, size, e.pe, e.window, ring, waiter, true, true);
    case Kind::get:
    case Kind::get_nbi:
      return getMem(e.dst, e.src, size, e.pe, e.window, ring, waiter, kind == Kind::get);
    case Kind::amo_fop:
      return amoFOP(e.dst, e.src, &e.operand, e.pe, e.window, ring, waiter, true, e.op, e.datatype);
    case Kind::amo_fcas:
      return amoFCAS(e.dst, e.src, &e.operand, e.pe, e.window, ring, waiter, true, &e.second,
                     e.datatype);
    case Kind::fence:
    case Kind::quiet:
    case Kind::finalize:
      return quiet(ring, waiter);
    case Kind::sync:
    case Kind::barrier:
      return meet(ring, waiter, team, kind == Kind::barrier);
    case Kind::team_reduce:
      return team_reduction(e.dst, e.src, size, e.window, ring, team, e.op, e.datatype, waiter,
                            true);
    case Kind::team_broadcast:
      return team_broadcast(e.dst, e.src, size, e.window, ring, team, e.root, e.datatype, waiter,
                            true);
    case Kind::alltoall:
      return alltoall(e.dst, e.src, size, e.window, ring, team, nullptr, e.datatype, waiter, true);
    case Kind::fcollect:
      return fcollect(e.dst, e.src, size, e.window, ring, team, nullptr, e.datatype, waiter, true);
#if STANDIN_V2
    case Kind::to_all:
      return reduction(e.dst, e.src, size, e.pe, e.window, ring, e.pe, e.log_stride, e.set_size,
                       nullptr, e.sync_array, e.op, e.datatype, waiter, true);
    case Kind::broadcast:
      return broadcast(e.dst, e.src, size, e.pe, e.window, ring, e.pe, e.log_stride, e.set_size,
                       e.root, e.sync_array, e.datatype, waiter, true);
#elif STANDIN_LAYOUT == V3_SCATTER
    case Kind::reduce_scatter:
      return team_reduce_scatter(e.dst, e.src, size, e.window, ring, team, e.op, e.datatype, waiter,
                                 true);
#endif
    default:
      standin::require(false, "this layout has no such command");
  }
}

void MPITransport::progress() {
  if (requests_.empty()) {
    int found;  // only a call into MPI lets the other PEs' accesses go on
    CALL_MPI(Iprobe)(MPI_ANY_SOURCE, 0, window_.comm, &found, MPI_STATUS_IGNORE);
  } else {
    int count;
    std::vector<int> done(requests_.size());
    CALL_MPI(Testsome)(done.size(), requests_.data(), &count, done.data(), MPI_STATUSES_IGNORE);
    for (int index = requests_.size(); index-- > 0;) {
      if (requests_[index] != MPI_REQUEST_NULL) continue;
      const Pending finished = pending_[index];
      requests_.erase(requests_.begin() + index);
      pending_.erase(pending_.begin() + index);
      --open_requests_[finished.ring];
      if (finished.blocking) notify(finished.ring, finished.waiter);
    }
  }
  std::erase_if(quiets_, [this](const Pending& quiet) {
    if (open_requests_[quiet.ring] > 0) return false;
    notify(quiet.ring, quiet.waiter);
    return true;
  });
}

MPI_Request* MPITransport::track(int ring, Waiter waiter, bool blocking) {
  ++open_requests_[ring];
  pending_.push_back({ring, waiter, blocking});
  return &requests_.emplace_back();
}

void MPITransport::put(void* dst, const void* src, int bytes, int pe, MPI_Request* request) {
  const MPI_Aint offset = window_.offset(dst);
  CALL_MPI(Rput)(src, bytes, MPI_CHAR, pe, offset, bytes, MPI_CHAR, window_.handle, request);
  CALL_MPI(Win_flush_all)(window_.handle);
}

void MPITransport::get(void* dst, const void* src, int bytes, int pe, MPI_Request* request) {
  const MPI_Aint offset = window_.offset(src);
  CALL_MPI(Rget)(dst, bytes, MPI_CHAR, pe, offset, bytes, MPI_CHAR, window_.handle, request);
}

void MPITransport::putMem(void* dst, void* src, int bytes, int pe, int, int ring, Waiter waiter,
                          bool blocking, bool) {
  put(dst, src, bytes, pe, track(ring, waiter, blocking));
}

void MPITransport::getMem(void* dst, void* src, int bytes, int pe, int, int ring, Waiter waiter,
                          bool blocking) {
  get(dst, src, bytes, pe, track(ring, waiter, blocking));
}

void MPITransport::amoFOP(void* dst, void* old, void* value, int pe, int, int ring, Waiter waiter,
                          bool, int op, int) {
  CALL_MPI(Fetch_and_op)(value, old, MPI_LONG, pe, window_.offset(dst), mpi_op(op), window_.handle);
  CALL_MPI(Win_flush_local)(pe, window_.handle);
  notify(ring, waiter);
}

void MPITransport::amoFCAS(void* dst, void* old, void* value, int pe, int, int ring, Waiter waiter,
                           bool, void* expected, int) {
  const MPI_Aint offset = window_.offset(dst);
  CALL_MPI(Compare_and_swap)(value, expected, old, MPI_LONG, pe, offset, window_.handle);
  CALL_MPI(Win_flush_local)(pe, window_.handle);
  notify(ring, waiter);
}

void MPITransport::quiet(int ring, Waiter waiter) { quiets_.push_back({ring, waiter, true}); }

// As in rocSHMEM, handlers call one another: most collectives end in a barrier.
void MPITransport::team_broadcast(void* dst, void* src, int count, int, int ring, MPI_Comm team,
                                  int root, int, Waiter waiter, bool) {
  get(dst, src, count * sizeof(long), root, track(ring));
  CALL_MPI(Win_flush_all)(window_.handle);
  meet(ring, waiter, team, true);
}

void MPITransport::alltoall(void* dst, void* src, int count, int, int ring, MPI_Comm team, void*,
                            int, Waiter waiter, bool) {
  for (int pe = 0; pe < num_pes; ++pe) {
    put(static_cast<long*>(dst) + my_pe * count, static_cast<long*>(src) + pe * count,
        count * sizeof(long), pe, track(ring));
  }
  meet(ring, waiter, team, true);
}

void MPITransport::fcollect(void* dst, void* src, int count, int, int ring, MPI_Comm team, void*,
                            int, Waiter waiter, bool) {
  for (int pe = 0; pe < num_pes; ++pe) {
    put(static_cast<long*>(dst) + my_pe * count, src, count * sizeof(long), pe, track(ring));
  }
  meet(ring, waiter, team, true);
}

void MPITransport::team_reduction(void* dst, void* src, int count, int, int ring, MPI_Comm team,
                                  int op, int, Waiter waiter, bool blocking) {
  CALL_MPI(Iallreduce)(src, dst, count, MPI_LONG, mpi_op(op), team, track(ring, waiter, blocking));
}

#if STANDIN_LAYOUT == V3_SCATTER
void MPITransport::team_reduce_scatter(void* dst, void* src, int count, int, int ring,
                                       MPI_Comm team, int op, int, Waiter waiter, bool blocking) {
  MPI_Request* request = track(ring, waiter, blocking);
  CALL_MPI(Ireduce_scatter_block)(src, dst, count, MPI_LONG, mpi_op(op), team, request);
}
#endif

#if STANDIN_V2

void MPITransport::reduction(void* dst, void* src, int count, int, int window, int ring, int, int,
                             int, void*, long*, int op, int type, Waiter waiter, bool blocking) {
  team_reduction(dst, src, count, window, ring, window_.comm, op, type, waiter, blocking);
}

void MPITransport::broadcast(void* dst, void* src, int count, int, int window, int ring, int, int,
                             int, int root, long*, int type, Waiter waiter, bool blocking) {
  team_broadcast(dst, src, count, window, ring, window_.comm, root, type, waiter, blocking);
}

void MPITransport::barrier(int ring, Waiter waiter, bool blocking, MPI_Comm team) {
  CALL_MPI(Ibarrier)(team, track(ring, waiter, blocking));
}

void MPITransport::meet(int ring, Waiter waiter, MPI_Comm team, bool) {
  barrier(ring, waiter, true, team);
}

void MPITransport::notify(int ring, Waiter waiter) { queue_->notify(ring, waiter); }

#else

void MPITransport::barrier(int ring, Waiter waiter, bool blocking, MPI_Comm team, bool drain) {
  CALL_MPI(Ibarrier)(team, track(ring, waiter, blocking && !drain));
  if (drain) quiet(ring, waiter);
}

void MPITransport::meet(int ring, Waiter waiter, MPI_Comm team, bool drain) {
  barrier(ring, waiter, true, team, drain);
}

void MPITransport::notify(int, Waiter waiter) { queue_->notify(waiter); }

#endif

}  // namespace rocshmem
