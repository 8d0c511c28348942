#include "calls/library.h"

#include <cstdio>
#include <cstring>
#include <string_view>

#include "base/atomic.h"
#include "base/guest.h"
#include "base/settings.h"
#include "calls/entries_x86_64.h"
#include "calls/rccl/functions.h"
#include "calls/transfers.h"
#include "elf/symbols.h"
#include "spool/events.h"
#include "spool/file.h"

namespace rocproxy::calls {
namespace {

constexpr size_t kMostNameBytes = 48;

struct Alias {
  const char* symbol;
  std::string_view function;
};

constexpr Alias kAliases[] = {
    {"_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_"
     "tS6_j",
     "hipExtModuleLaunchKernel"},
    {"_Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_"
     "tS6_",
     "hipHccModuleLaunchKernel"}};

static_assert(2 * kMostApis + std::size(kAliases) <= kMostSymbols);
static_assert(kMostApis + std::size(rccl::kApis) <= UINT8_MAX);

char per_thread_names[kMostApis][kMostNameBytes];

// For each symbol, the last place from which HIP called it. Relaxed: it only spares a search.
std::atomic<const void*> own_callers[kMostSymbols];

void* entry_of(const redirect::Function& function, redirect::Library library) {
  return entry_point(library * kMostSymbols + static_cast<uint32_t>(&function - functions));
}

// Only now, so that a process without HIP never touches these pages.
void list_symbols() {
  size_t count = 0;
  uint8_t number = 0;
  for (const Api& api : all_apis()) {
    char* per_thread = per_thread_names[number++];
    std::snprintf(per_thread, kMostNameBytes, "%s_spt", api.name);
    const auto add = [&](const char* symbol) {
      exports[count] = {&api, number, symbol == per_thread};
      functions[count].name = symbol;
      functions[count++].wrapper = entry_of;
    };
    add(api.name);
    add(per_thread);
    for (const Alias& alias : kAliases) {
      if (alias.function == api.name) add(alias.symbol);
    }
  }
  family.functions = {functions, count};
}

// A tool that wraps some of HIP's functions is not HIP: what it passes on is recorded.
bool is_hip(const elf::Symbols& symbols) {
  if (symbols.find_function("hipApiName") == nullptr) return false;
  if (!is_tracing() || !settings().calls) return false;
  if (family.functions.empty()) list_symbols();
  return true;
}

struct Version {
  uint32_t major = 0;
  uint32_t minor = 0;
  uint32_t patch = 0;
};

// The file's name is tried first, because a call of ours shows in HIP's log and in other profilers.
// The copy in a Python wheel has no version in its name.
Version version_of(const void* function) {
  const Buffer<char> path = try_allocate<char>(PATH_MAX);  // the stack may be a small one
  int (*ask)(int*) = nullptr;
  elf::for_each_object([&](const elf::Object& object) {
    if (!elf::contains(object, function)) return false;
    if (path && realpath(object.path, path.get()) == nullptr) path[0] = '\0';
    const elf::Symbols symbols(object);
    if (const elf::Symbol* symbol = symbols.find_function("hipRuntimeGetVersion")) {
      ask = reinterpret_cast<decltype(ask)>(symbols.address_of(*symbol));
    }
    return true;
  });
  Version version;
  const char* name = path ? std::strrchr(path.get(), '/') : nullptr;
  const char* suffix = name != nullptr ? std::strstr(name, ".so.") : nullptr;
  // NOLINTNEXTLINE(cert-err34-c): a number that is too large is only a wrong label
  if (suffix != nullptr &&
      std::sscanf(suffix, ".so.%u.%u.%u", &version.major, &version.minor, &version.patch) == 3) {
    return version;
  }
  int number = 0;
  if (ask == nullptr || ask(&number) != 0) return {};
  const auto whole = static_cast<uint32_t>(number);
  return {whole / 10'000'000, whole / 100'000 % 100, whole % 100'000};
}

}  // namespace

constinit Export exports[kMostSymbols]{};
constinit redirect::Function functions[kMostSymbols]{};

constinit redirect::Family family{
    .functions = {},
    .if_missed = "A copy of HIP could not be followed, so some of HIP's calls are not recorded.",
    .is_library = is_hip};

bool is_hips_own_call(const Export& called, const void* caller) {
  const ptrdiff_t number = &called - exports;
  if (own_callers[number].load(kRelaxed) == caller) return true;
  const bool is_own = elf::for_each_object([&](const elf::Object& object) {
    // After a tail call from HIP, the caller is the shim.
    return elf::contains(object, caller) &&
           (elf::contains(object, &family) ||
            elf::Symbols(object).find_function(functions[number].name) != nullptr);
  });
  if (is_own) own_callers[number].store(caller, kRelaxed);
  return is_own;
}

void announce_functions() {
  const Buffer<char> text = try_allocate<char>(UINT8_MAX * kMostNameBytes);
  if (!text) return spool::count_lost_event();
  char* end = text.get();
  for (const Api& api : all_apis()) end = stpcpy(stpcpy(end, api.name), " ");
  for (const rccl::Api& api : rccl::kApis) end = stpcpy(stpcpy(end, api.name), " ");
  spool::write_fact(spool::FactKey::kHipFunctions, {text.get(), end});
}

void announce_version(const void* function) {
  const Version version = version_of(function);
  if (version.major == 0) return;
  note_hip_version(version.major, version.minor);
  char text[48];
  std::snprintf(text, sizeof text, "%u.%u.%u", version.major, version.minor, version.patch);
  spool::write_fact(spool::FactKey::kHipVersion, text);
}

}  // namespace rocproxy::calls
