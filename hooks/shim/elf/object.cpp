#include "elf/object.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>

#include "cpu.h"

namespace rocproxy::elf {
namespace {

// Asks the kernel to write the word's own value back to it, which fails on a read-only page. The
// segments' flags are no guide, because the loader and the program change the protection over time.
bool is_read_only(void** word, bool& read_only) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return false;
  const bool sent = write(ends[1], word, sizeof *word) == sizeof *word;
  read_only = sent && read(ends[0], word, sizeof *word) < 0 && errno == EFAULT;
  close(ends[0]);
  close(ends[1]);
  return sent;
}

bool overwrite_one(const Object& object, void** slot, void* value) {
  const auto address = reinterpret_cast<uintptr_t>(slot);
  auto* page = reinterpret_cast<void*>(address & -cpu::kPageBytes);
  // Some linkers put constants among the code.
  const int before = PROT_READ | (segment_at(object, address, PF_X) != nullptr ? PROT_EXEC : 0);
  bool read_only = false;
  if (!is_read_only(slot, read_only)) return false;
  if (read_only && mprotect(page, cpu::kPageBytes, before | PROT_WRITE) != 0) return false;
  *slot = value;
  if (read_only) mprotect(page, cpu::kPageBytes, before);
  return true;
}

}  // namespace

const ElfW(Phdr) * segment_at(const Object& object, uintptr_t address, uint32_t flags) {
  const auto found = std::ranges::find_if(object.segments, [&](const auto& segment) {
    return segment.p_type == PT_LOAD && (segment.p_flags & flags) == flags &&
           address - object.base - segment.p_vaddr < segment.p_filesz;
  });
  return found != object.segments.end() ? &*found : nullptr;
}

const ElfW(Phdr) * segment_of_type(const Object& object, uint32_t type) {
  const auto found = std::ranges::find(object.segments, type, &ElfW(Phdr)::p_type);
  return found != object.segments.end() ? &*found : nullptr;
}

bool lies_in(const Object& object, uintptr_t address, uint32_t type, uint32_t flags) {
  return std::ranges::any_of(object.segments, [&](const auto& segment) {
    return segment.p_type == type && (segment.p_flags & flags) == flags &&
           address - object.base - segment.p_vaddr < segment.p_memsz;
  });
}

uintptr_t dynamic_value(const Object& object, int64_t tag) {
  const auto* dynamic = segment_of_type(object, PT_DYNAMIC);
  if (dynamic == nullptr) return 0;
  for (const auto& entry : readable<const ElfW(Dyn)>(object, object.base + dynamic->p_vaddr)) {
    if (entry.d_tag == DT_NULL) break;
    if (entry.d_tag == tag) return entry.d_un.d_val;
  }
  return 0;
}

uintptr_t dynamic_address(const Object& object, int64_t tag) {
  const uintptr_t address = dynamic_value(object, tag);
  // The loader adds the base only where the section is writable.
  return address == 0 || segment_at(object, address) != nullptr ? address : object.base + address;
}

uint64_t objects_ever_loaded() {
  uint64_t count = 0;
  const auto read = [](dl_phdr_info* info, size_t /*size*/, void* data) {
    *static_cast<uint64_t*>(data) = info->dlpi_adds;
    return 1;
  };
  dl_iterate_phdr(read, &count);
  return count;
}

bool overwrite(const Object& object, void** slots, std::span<void* const> values) {
  for (size_t i = 0; i < values.size(); ++i) {
    if (slots[i] != values[i] && !overwrite_one(object, &slots[i], values[i])) return false;
  }
  return true;
}

}  // namespace rocproxy::elf
