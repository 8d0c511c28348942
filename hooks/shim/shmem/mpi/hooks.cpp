#include "shmem/mpi/hooks.h"

#include <dlfcn.h>

#include <cstring>
#include <utility>

#include "shmem/calls.h"
#include "shmem/mpi/calls.h"
#include "shmem/mpi/handles.h"
#include "shmem/report.h"
#include "shmem/words.h"

namespace rocproxy::shmem::mpi {
namespace {

// Up to 3.0 rocSHMEM imports MPI, and so reaches a preloaded profiler's wrappers. From 3.1 it fills
// a table from the library itself. Each route has its own hooks, and keeps its own destination.
enum Route : size_t { kImport, kTable, kRoutes };

Function next[kRoutes][kWatched];

template <Route route, size_t n>
int hooked(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i) {
  return watched[n].carry_out({next[route][n], {a, b, c, d, e, f, g, h, i}});
}

template <Route route, size_t... n>
std::array<words::Swap, kWatched> prepare(auto find, std::index_sequence<n...> /*unused*/) {
  ((next[route][n] = reinterpret_cast<Function>(find(watched[n].name))), ...);
  return {words::Swap{watched[n].name, reinterpret_cast<void*>(next[route][n]),
                      reinterpret_cast<void*>(&hooked<route, n>)}...};
}

int find_by_name(dl_phdr_info* object, size_t /*unused*/, void* path) {
  *static_cast<const char**>(path) = object->dlpi_name;
  return std::strncmp(basename(object->dlpi_name), "libmpi", std::strlen("libmpi")) == 0 ? 1 : 0;
}

// The loaded MPI, or null. The first library with such a name may only be one that uses it.
void* open_mpi() {
  const char* path = nullptr;
  if (dl_iterate_phdr(find_by_name, &path) == 0) return nullptr;
  void* user = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
  Dl_info library{};
  if (user == nullptr || dladdr(dlsym(user, "PMPI_Type_size"), &library) == 0) return nullptr;
  return dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
}

}  // namespace

void hook(const elf::Object& owner, Allocation allocation) {
  if (windows.is_empty()) {
    // rocSHMEM is only starting, or has ended. The allocation that looked like its start may have
    // been the application's.
    communicators.clear();
  } else if (allocation != Allocation::kRings ||
             recognised().state != spool::ShmemState::kNoRings) {
    return;  // it runs already, and the allocation is the application's
  }
  void* library = open_mpi();
  if (library == nullptr) {
    calls::note("No shared MPI library is loaded, so host calls show only by name (--shmem-api).");
    return;
  }
  type_size = reinterpret_cast<decltype(type_size)>(dlsym(library, "PMPI_Type_size"));
  comm_rank = reinterpret_cast<decltype(comm_rank)>(dlsym(library, "PMPI_Comm_rank"));
  const auto in_library = [&](const char* name) { return dlsym(library, name); };
  const auto as_imported = [&](const char* name) {
    void* function = dlsym(RTLD_DEFAULT, name);
    // In a program that is not relocatable, the function's address may be the program's own PLT
    // stub.
    const bool is_own = elf::lies_in(owner, reinterpret_cast<uintptr_t>(function), PT_LOAD);
    return function == nullptr || is_own ? in_library(name) : function;
  };
  constexpr std::make_index_sequence<kWatched> kAll;
  if (!words::swap_imports(owner, prepare<kImport>(as_imported, kAll))) {
    calls::note("Some host calls are missing: the system keeps the import table read-only.");
  }
  words::swap_variables(owner, prepare<kTable>(in_library, kAll));
  is_starting = true;
}

}  // namespace rocproxy::shmem::mpi
