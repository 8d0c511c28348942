// The class that rocproxy taps. Its name, the order of its virtual functions, their arguments and
// the place of the PE numbers are those of rocSHMEM.
#pragma once

#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "backend.h"

namespace rocshmem {

class MPITransport {
  using Element = standin::Element;
  using Waiter = standin::Waiter;

 public:
  MPITransport(Queue* queue, char* heap);
  virtual ~MPITransport();
  virtual void initTransport(int rings, void* backend);
  virtual void finalizeTransport();
  virtual void createNewTeam();
#if STANDIN_V2
  virtual void barrier(int ring, Waiter, bool blocking, MPI_Comm team);
  virtual void reduction(void* dst, void* src, int count, int pe, int window, int ring, int start,
                         int log_stride, int set_size, void* work, long* sync_array, int op,
                         int type, Waiter, bool blocking);
#else
  virtual void barrier(int ring, Waiter, bool blocking, MPI_Comm team, bool drain);
#endif
  virtual void team_reduction(void* dst, void* src, int count, int window, int ring, MPI_Comm team,
                              int op, int type, Waiter, bool blocking);
#if STANDIN_V2
  virtual void broadcast(void* dst, void* src, int count, int pe, int window, int ring, int start,
                         int log_stride, int set_size, int root, long* sync_array, int type, Waiter,
                         bool blocking);
#elif STANDIN_LAYOUT == V3_SCATTER
  virtual void team_reduce_scatter(void* dst, void* src, int count, int window, int ring,
                                   MPI_Comm team, int op, int type, Waiter, bool blocking);
#endif
  virtual void team_broadcast(void* dst, void* src, int count, int window, int ring, MPI_Comm team,
                              int root, int type, Waiter, bool blocking);
  virtual void alltoall(void* dst, void* src, int count, int window, int ring, MPI_Comm team,
                        void* work, int type, Waiter, bool blocking);
  virtual void fcollect(void* dst, void* src, int count, int window, int ring, MPI_Comm team,
                        void* work, int type, Waiter, bool blocking);
  virtual void putMem(void* dst, void* src, int bytes, int pe, int window, int ring, Waiter,
                      bool blocking, bool temporary);
  virtual void getMem(void* dst, void* src, int bytes, int pe, int window, int ring, Waiter,
                      bool blocking);
  virtual void amoFOP(void* dst, void* old, void* value, int pe, int window, int ring, Waiter,
                      bool blocking, int op, int type);
  virtual void amoFCAS(void* dst, void* old, void* value, int pe, int window, int ring, Waiter,
                       bool blocking, void* expected, int type);
  virtual bool readyForFinalize();
  virtual void quiet(int ring, Waiter);
  virtual void progress();
  virtual int numOutstandingRequests();
  virtual MPI_Comm get_world_comm();
  virtual void global_exit(int status);
  virtual void insertRequest(const Element* element, int ring);
#if STANDIN_LAYOUT == UNKNOWN
  virtual void future1() {}
  virtual void future2() {}
  virtual void future3() {}
  virtual void future4() {}
#endif

  int my_pe;
  int num_pes;

 private:
  struct Picked {
    Element element;
    int ring;
  };
  struct Pending {
    int ring;
    Waiter waiter;
    bool blocking;
  };

  void run();
  bool submit_next();
  void submit(Element& element, int ring);
  MPI_Request* track(int ring, Waiter = {}, bool blocking = false);
  void put(void* dst, const void* src, int bytes, int pe, MPI_Request*);
  void get(void* dst, const void* src, int bytes, int pe, MPI_Request*);
  void meet(int ring, Waiter, MPI_Comm team, bool drain);
  void notify(int ring, Waiter);

  Queue* queue_;
  standin::Window window_;
  std::mutex backlog_lock_;
  std::deque<Picked> backlog_;
  std::vector<MPI_Request> requests_;
  std::vector<Pending> pending_;  // one for each request
  std::vector<Pending> quiets_;
  std::vector<int> open_requests_;  // of each ring
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace rocshmem
