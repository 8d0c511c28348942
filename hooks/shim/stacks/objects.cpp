#include "stacks/objects.h"

#include <link.h>
#include <sys/stat.h>

#include <cinttypes>
#include <climits>
#include <cstdio>

#include "spool/events.h"
#include "stacks/catalog.h"
#include "stacks/frame_rule.h"
#include "stacks/x86_64.h"

namespace rocproxy::stacks {
namespace {

struct Loaded {
  uintptr_t base = 0;
  std::span<const ElfW(Phdr)> segments;
  uint64_t unloads = 0;
  const char* name = "";

  [[nodiscard]] bool maps(uintptr_t address, size_t bytes = 1) const {
    return std::ranges::any_of(segments, [&](const auto& segment) {
      const uintptr_t offset = address - base - segment.p_vaddr;
      return segment.p_type == PT_LOAD && (segment.p_flags & PF_R) != 0 &&
             offset < segment.p_memsz && bytes <= segment.p_memsz - offset;
    });
  }
};

// Spares a read of /proc/self/maps for each new address in an object.
struct Recent {
  struct Object {
    const void* segments;
    uint64_t unloads;
    uint32_t number;
  };
  Mutex mutex;
  Object objects[256] = {};
  size_t count = 0;
};

constinit Recent recent;
constinit Catalog files;
constinit Catalog addresses;

// Not dladdr: it waits for the loader's main lock, whose holder may be a constructor that waits
// for a lock of HIP's, which our caller holds.
Loaded object_at(uintptr_t address) {
  struct Search {
    uintptr_t address;
    Loaded found;
  } search{address, {}};
  const auto visit = [](dl_phdr_info* info, size_t /*size*/, void* data) {
    auto& wanted = *static_cast<Search*>(data);
    const Loaded object{
        info->dlpi_addr, {info->dlpi_phdr, info->dlpi_phnum}, info->dlpi_subs, info->dlpi_name};
    if (!object.maps(wanted.address)) return 0;
    wanted.found = object;
    return 1;
  };
  dl_iterate_phdr(visit, &search);
  return search.found;
}

void read_build_id(const Loaded& object, spool::HostObject& into) {
  for (const auto& segment : object.segments) {
    uintptr_t at = object.base + segment.p_vaddr;
    if (segment.p_type != PT_NOTE || !object.maps(at, segment.p_memsz)) continue;
    const uintptr_t end = at + segment.p_memsz;
    const uintptr_t slack = segment.p_align == 8 ? 7 : 3;
    while (at + sizeof(ElfW(Nhdr)) <= end) {
      const auto* note = reinterpret_cast<const ElfW(Nhdr)*>(at);
      const uintptr_t value = (at + sizeof *note + note->n_namesz + slack) & ~slack;
      at = (value + note->n_descsz + slack) & ~slack;
      if (at <= end && note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof "GNU" &&
          std::memcmp(note + 1, "GNU", sizeof "GNU") == 0 &&
          note->n_descsz <= sizeof into.build_id) {
        into.build_id_bytes = note->n_descsz;
        std::memcpy(into.build_id, reinterpret_cast<void*>(value), note->n_descsz);
      }
    }
  }
}

// The kernel's name for the file. The loader's may be relative, or name a newer file by now.
void read_path(uintptr_t address, std::span<char> path) {
  FILE* maps = std::fopen("/proc/self/maps", "re");
  if (maps == nullptr) return;
  char* line = nullptr;
  size_t capacity = 0;
  while (getline(&line, &capacity, maps) > 0) {
    uintptr_t start = 0;
    uintptr_t end = 0;
    int name = 0;
    std::sscanf(line, "%" SCNxPTR "-%" SCNxPTR " %*s %*s %*s %*s %n", &start, &end, &name);
    if (address < start || address >= end) continue;
    line[std::strcspn(line, "\n")] = '\0';
    std::snprintf(path.data(), path.size(), "%s", line + name);
    break;
  }
  std::free(line);
  std::fclose(maps);
}

uint32_t describe_file(const Loaded& object, uintptr_t address) {
  struct Identity {
    spool::HostObject fields;
    char path[PATH_MAX];
  };
  const auto words = try_allocate<uint32_t>(sizeof(Identity) / 4);  // the stack may be a small one
  if (!words) return 0;
  Identity& file = *std::construct_at(reinterpret_cast<Identity*>(words.get()));
  read_build_id(object, file.fields);
  read_path(address, file.path);
  if (struct stat status{}; stat(file.path, &status) == 0) {
    file.fields.bytes = status.st_size;
    file.fields.modified_ns = status.st_mtim.tv_sec * clock::kSecond + status.st_mtim.tv_nsec;
  }
  file.fields.start = std::ranges::find(object.segments, PT_LOAD, &ElfW(Phdr)::p_type)->p_vaddr;
  const std::string_view path = file.path;
  const size_t used = (sizeof file.fields + path.size() + 3) / 4;
  return files.number({words.get(), used}, [&](uint32_t number) {
    file.fields.object = number;
    file.fields.base = object.base;
    spool::write_event(spool::EventKind::kHostObject, file.fields, path);
  });
}

uint32_t number_of(const Loaded& object, uintptr_t address) {
  const Lock lock(recent.mutex);
  if (!lock || object.segments.empty()) return 0;
  for (const Recent::Object& known : recent.objects) {
    if (known.segments == object.segments.data() && known.unloads == object.unloads) {
      return known.number;
    }
  }
  const uint32_t number = describe_file(object, address);
  recent.objects[recent.count++ % std::size(recent.objects)] = {object.segments.data(),
                                                                object.unloads, number};
  return number;
}

// The text at `address` if it has the form of a HIP function's name; else nothing.
std::string_view hip_name_at(const Loaded& object, uintptr_t address) {
  constexpr size_t kLongest = 80;
  if (!object.maps(address, kLongest)) return {};
  const auto* text = reinterpret_cast<const char*>(address);
  const std::string_view name(text, strnlen(text, kLongest));
  const auto is_capital = [](char c) { return c >= 'A' && c <= 'Z'; };
  const auto fits = [&](char c) {
    return is_capital(c) || (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '_';
  };
  const bool has_form = name.size() > 3 && name.starts_with("hip") && is_capital(name[3]) &&
                        std::ranges::all_of(name, fits);
  return has_form && !name.starts_with("hipError") && name != "hipSuccess" ? name : "";
}

// From ROCm 6, HIP's exported functions jump to private ones, whose symbols are stripped. Each of
// those holds its own name for HIP's log. Empty unless the function refers to exactly one name.
std::string_view logged_name(const Loaded& object, uintptr_t pc) {
  if (std::strstr(object.name, "libamdhip64") == nullptr) return {};
  const auto code = function_at(pc);
  if (!object.maps(reinterpret_cast<uintptr_t>(code.data()), code.size())) return {};
  std::string_view found;
  bool ambiguous = false;
  for_each_address_taken(code, [&](uintptr_t address) {
    const std::string_view name = hip_name_at(object, address);
    if (found.empty()) found = name;
    if (!name.empty() && name != found) ambiguous = true;
  });
  return ambiguous ? "" : found;
}

}  // namespace

uint32_t describe_return_address(uintptr_t pc) noexcept {
  const Loaded object = object_at(pc - 1);
  if (object.maps(reinterpret_cast<uintptr_t>(&recent))) return kOwnCode;
  spool::ReturnAddress event{};
  event.object = number_of(object, pc - 1);
  if (event.object == 0) return 0;
  event.offset = pc - object.base;
  // An API function that ends in a jump leaves no frame, so only the call says which it was.
  const uintptr_t callee =
      imported_callee(pc, [&](uintptr_t at, size_t bytes) { return object.maps(at, bytes); });
  if (callee != 0) {
    const Loaded library = object_at(callee);
    event.callee_object = number_of(library, callee);
    event.callee_offset = callee - library.base;
  }
  uint32_t key[sizeof event / 4];
  std::memcpy(key, &event, sizeof event);
  return addresses.number(key, [&](uint32_t number) {
    event.address = number;
    spool::write_event(spool::EventKind::kReturnAddress, event, logged_name(object, pc));
  });
}

uint32_t describe_object(uintptr_t address) noexcept {
  return number_of(object_at(address), address);
}

LoaderCounts loader_counts() noexcept {
  LoaderCounts counts;
  const auto visit_first = [](dl_phdr_info* info, size_t /*size*/, void* into) {
    *static_cast<LoaderCounts*>(into) = {info->dlpi_adds, info->dlpi_subs};
    return 1;
  };
  dl_iterate_phdr(visit_first, &counts);
  return counts;
}

void forget_objects() noexcept {
  recent = {};
  files.forget();
  addresses.forget();
}

}  // namespace rocproxy::stacks
