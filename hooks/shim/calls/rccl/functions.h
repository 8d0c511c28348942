// RCCL's functions that are recorded, and the meaning of their arguments.
// tests/clients/test_rccl.py holds each row to RCCL's header.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "rocproxy/spool.h"

namespace rocproxy::calls::rccl {

// Each is a letter in a function's `words`. The first six words are in registers.
enum Word : char {
  kOther = '_',
  kComm = 'c',
  kStream = 's',
  kCount = 'n',
  kCounts = 'N',  // points to a count for each rank
  kType = 't',
  kReduction = 'o',
  kPeer = 'p',     // or the root
  kMade = 'm',     // points to where the new communicator is stored
  kAllMade = 'M',  // the same for one of each rank
  kSize = 'z',
  kRank = 'r',
  kId = 'i',   // one of the 16 words of a unique id
  kIds = 'I',  // points to unique ids
  kColor = 'k',
};

struct Api {
  const char* name;
  spool::CallKind kind;
  spool::RcclOperation operation;
  std::string_view words;
};

namespace detail {
using enum spool::CallKind;
using enum spool::RcclOperation;

// A unique id is passed on the stack, so the arguments after it take the registers before it.
inline constexpr Api kApis[] = {
    {"ncclAllReduce", kCollective, kAllReduce, "__ntocs"},
    {"ncclAllReduceWithBias", kCollective, kAllReduce, "__ntocs_"},
    {"ncclAllGather", kCollective, kAllGather, "__ntcs"},
    {"ncclReduceScatter", kCollective, kReduceScatter, "__ntocs"},
    {"ncclReduce", kCollective, kReduce, "__ntopcs"},
    {"ncclBroadcast", kCollective, kBroadcast, "__ntpcs"},
    {"ncclBcast", kCollective, kBroadcast, "_ntpcs"},
    {"ncclGather", kCollective, kGather, "__ntpcs"},
    {"ncclScatter", kCollective, kScatter, "__ntpcs"},
    {"ncclAllToAll", kCollective, kAllToAll, "__ntcs"},
    {"ncclAlltoAll", kCollective, kAllToAll, "__ntcs"},
    {"ncclAllToAllv", kCollective, kAllToAllV, "_N____tcs"},
    {"ncclAlltoAllv", kCollective, kAllToAllV, "_N____tcs"},
    {"ncclSend", kCollective, kSend, "_ntpcs"},
    {"ncclRecv", kCollective, kReceive, "_ntpcs"},
    {"ncclGroupStart", kGroup, kNone, ""},
    {"ncclGroupEnd", kGroup, kNone, ""},
    {"ncclGroupSimulateEnd", kGroup, kNone, "_"},
    {"ncclCommInitRank", kCreate, kInit, "mzr___iiiiiiiiiiiiiiii"},
    {"ncclCommInitRankConfig", kCreate, kInit, "mzr___iiiiiiiiiiiiiiii"},
    {"ncclCommInitRankScalable", kCreate, kInit, "mzr_I_"},
    {"ncclCommInitAll", kCreate, kInit, "Mz_"},
    {"ncclCommSplit", kCreate, kSplit, "ck_m_"},
    {"ncclCommShrink", kCreate, kNone, "c__m__"},
    {"ncclCommFinalize", kDestroy, kNone, "c"},
    {"ncclCommDestroy", kDestroy, kNone, "c"},
    {"ncclCommAbort", kDestroy, kNone, "c"},
};
}  // namespace detail

using detail::kApis;

// The arguments of one call.
struct Arguments {
  const Api& api;
  const uint64_t* words;

  [[nodiscard]] bool has(Word word) const { return api.words.find(word) != std::string_view::npos; }
  // The function must have such an argument.
  [[nodiscard]] const uint64_t* address_of(Word word) const { return words + api.words.find(word); }
  // 0 if the function has no such argument.
  [[nodiscard]] uint64_t operator[](Word word) const { return has(word) ? *address_of(word) : 0; }
  // For an int or an enumeration, whose word's upper half can hold anything.
  [[nodiscard]] int32_t number(Word word) const { return static_cast<int32_t>((*this)[word]); }
};

}  // namespace rocproxy::calls::rccl
