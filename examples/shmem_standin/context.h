// What the host prepares for kernels. Both g++ and hipcc read this file, and the GPU can reach all
// that it points to.
#pragma once

#include "standin.h"

namespace standin {

inline constexpr int kMostPes = 64;
inline constexpr int kMostThreads = 1024;  // of a work-group
inline constexpr uint32_t kRingSlots = 512;
inline constexpr size_t kElementBytes = 192;

// Where an element's fields are, so that one build of a kernel serves every layout of element.h.
// `valid` is at 0. Any other field at 0 is one that the layout lacks.
struct Layout {
  int type, pe, src, dst, window, thread, log_stride, set_size, sync_array;
  int op, datatype, root, status, team, operand, second;
  int team_bytes;
  int long_type;
  int numbers[kKindCount];  // of the commands
};

// The state of one ring.
struct Ring {
  char* elements;
  alignas(64) uint32_t read_index;  // advanced by the poll thread
  alignas(64) int lock;             // held by one wave at a time, for the two fields below
  uint32_t write_index;
  uint32_t known_read_index;
  char status[kMostThreads];  // set by the progress thread when a thread's command is done
  long fetched[kMostThreads];
};

// Only one work-group at a time may use a context.
struct Context {
  int number;
  int my_pe;
  int pes;
  Ring* ring;  // null under the IPC backend

  // Reverse offload
  Layout layout;
  intptr_t world;

  // IPC
  char* heaps[kMostPes];  // each PE's, at its address in this process
  long* arrivals;         // on the heap: how many barriers each PE has reached
};

}  // namespace standin
