// What each of the MPI functions that rocSHMEM calls means for the trace.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace rocproxy::shmem::mpi {

// Arguments travel as opaque words, as the MPIs differ in their types. None has more than nine, and
// passing more than a function takes does no harm.
using Word = uint64_t;
using Function = int (*)(Word, Word, Word, Word, Word, Word, Word, Word, Word);

struct Call {
  Function function;
  std::array<Word, 9> arguments;

  Word operator[](size_t position) const { return arguments[position]; }
  [[nodiscard]] int run() const {
    const auto& [a, b, c, d, e, f, g, h, i] = arguments;
    return function(a, b, c, d, e, f, g, h, i);
  }
};

struct Watched {
  const char* name;
  int (*carry_out)(const Call& call);
};

inline constexpr size_t kWatched = 22;
extern const std::array<Watched, kWatched> watched;

// The two questions that we ask MPI ourselves. Set them before any hook can run.
inline int (*type_size)(Word type, int* bytes) = nullptr;
inline int (*comm_rank)(Word communicator, int* rank) = nullptr;

}  // namespace rocproxy::shmem::mpi
