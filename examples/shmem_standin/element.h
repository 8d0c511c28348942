// The elements of the rings. -DSTANDIN_LAYOUT picks whose layout they have.
#pragma once

#include <algorithm>
#include <array>

#include "context.h"

#define V2_OPENMPI 1
#define V2_MPICH 2
#define V3 3
#define V3_SCATTER 4  // one more command and virtual function
#define V3_MOVED 5    // no release: the class of 3.x, with the element's fields elsewhere
#define UNKNOWN 6     // no release: those fields, and a class of 25 virtual functions

#ifndef STANDIN_LAYOUT
#define STANDIN_LAYOUT V3
#endif
#define STANDIN_V2 (STANDIN_LAYOUT <= V2_MPICH)

namespace standin {

#if STANDIN_LAYOUT == V2_MPICH
using TeamHandle = int32_t;
#else
using TeamHandle = intptr_t;
#endif

struct Element {
  alignas(64) char valid;
  alignas(64) int type;
#if STANDIN_LAYOUT >= V3_MOVED
  char gap[16];
#endif
  int pe;
  void* src;
  void* dst;
  int window;
#if STANDIN_V2
  int thread;
#endif
  int log_stride;
  int set_size;
  long* sync_array;
  int op;
  int datatype;
  int root;
#if !STANDIN_V2
  volatile char* status;
#endif
  TeamHandle team;
  size_t operand;  // a size, a count or an atomic's value
  long second;     // the value to compare with, or a work array
};
static_assert(sizeof(Element) == kElementBytes);

// Who waits for a command: a thread's number in 2.x, the address of its status byte since.
#if STANDIN_V2
using Waiter = int;
inline constexpr int kRings = 65536;
inline constexpr int kLongType = 4;
inline constexpr std::array kCollectives{Kind::to_all,   Kind::team_reduce, Kind::sync,
                                         Kind::barrier,  Kind::broadcast,   Kind::team_broadcast,
                                         Kind::alltoall, Kind::fcollect};
#else
using Waiter = volatile char*;
inline constexpr int kRings = kContexts;
inline constexpr int kLongType = 6;
inline constexpr std::array kCollectives {
  Kind::team_reduce, Kind::sync, Kind::barrier, Kind::team_broadcast, Kind::alltoall,
      Kind::fcollect,
#if STANDIN_LAYOUT == V3_SCATTER
      Kind::reduce_scatter,
#endif
};
#endif

// The numbers below this one mean the same in every version.
inline constexpr int kFirstCollective = 10;

inline int number_of(Kind kind) {
  if (static_cast<int>(kind) < kFirstCollective) return static_cast<int>(kind);
  return kFirstCollective + (std::ranges::find(kCollectives, kind) - kCollectives.begin());
}

inline Kind kind_of(int number) {
  return number < kFirstCollective ? Kind{number} : kCollectives.at(number - kFirstCollective);
}

inline Layout layout() {
  Layout at{};
#define STANDIN_PLACE(field) at.field = offsetof(Element, field)
  STANDIN_PLACE(type), STANDIN_PLACE(pe), STANDIN_PLACE(src), STANDIN_PLACE(dst);
  STANDIN_PLACE(window), STANDIN_PLACE(log_stride), STANDIN_PLACE(set_size);
  STANDIN_PLACE(sync_array), STANDIN_PLACE(op), STANDIN_PLACE(datatype), STANDIN_PLACE(root);
  STANDIN_PLACE(team), STANDIN_PLACE(operand), STANDIN_PLACE(second);
#if STANDIN_V2
  STANDIN_PLACE(thread);
#else
  STANDIN_PLACE(status);
#endif
  at.team_bytes = sizeof(TeamHandle);
  at.long_type = kLongType;
  for (int kind = 0; kind < kKindCount; ++kind) at.numbers[kind] = number_of(Kind{kind});
  return at;
}

}  // namespace standin
