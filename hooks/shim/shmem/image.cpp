#include "shmem/image.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "cpu.h"

namespace rocproxy::shmem {
namespace {

// The loaded segment with these permissions that has `address`, or null.
const ElfW(Phdr) * segment_at(const Owner& object, uintptr_t address, uint32_t flags = PF_R) {
  const auto found = std::ranges::find_if(object.segments, [&](const auto& segment) {
    return segment.p_type == PT_LOAD && (segment.p_flags & flags) == flags &&
           address - object.base - segment.p_vaddr < segment.p_filesz;
  });
  return found != object.segments.end() ? &*found : nullptr;
}

// As many of `count` items at `address` as its segment has.
template <typename T>
std::span<T> readable(const Owner& object, uintptr_t address, size_t count = SIZE_MAX) {
  const auto* segment = segment_at(object, address);
  if (segment == nullptr || address % alignof(T) != 0) return {};
  const size_t bytes = object.base + segment->p_vaddr + segment->p_filesz - address;
  return {reinterpret_cast<T*>(address), std::min(count, bytes / sizeof(T))};
}

std::string_view text_at(const Owner& object, uintptr_t address, size_t bytes) {
  const auto text = readable<const char>(object, address, bytes);
  return {text.data(), text.size()};
}

const ElfW(Phdr) * segment_of_type(const Owner& object, uint32_t type) {
  const auto found = std::ranges::find(object.segments, type, &ElfW(Phdr)::p_type);
  return found != object.segments.end() ? &*found : nullptr;
}

// How many dynamic symbols the object has. The unhashed ones are not all of its imports: GNU ld
// hashes those whose address is taken, as rocSHMEM takes that of HIP's allocators.
size_t symbol_count(const Owner& object) {
  const auto table = readable<const uint32_t>(object, dynamic_address(object, DT_GNU_HASH));
  if (table.size() < 4) {
    const auto plain = readable<const uint32_t>(object, dynamic_address(object, DT_HASH), 2);
    return plain.size() == 2 ? plain[1] : 0;
  }
  const size_t unhashed = table[1];
  const size_t buckets_at = 4 + size_t{2} * table[2];  // after a filter of 64-bit words
  const size_t chains_at = buckets_at + table[0];
  if (table[0] == 0 || chains_at > table.size()) return unhashed;
  size_t last = std::ranges::max(table.subspan(buckets_at, table[0]));
  if (last < unhashed) return unhashed;
  const auto chains = table.subspan(chains_at);  // an odd word ends each
  while (last - unhashed < chains.size() && chains[last - unhashed] % 2 == 0) ++last;
  return last + 1;
}

// The object's file, unless that is gone or is another one by now.
class File {
 public:
  explicit File(const Owner& object)
      : number_(open(*object.path != '\0' ? object.path : "/proc/self/exe",
                     O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
    const auto header = read<ElfW(Ehdr)>(0);
    for (size_t i = 0; i < object.segments.size(); ++i) {
      const auto segment = read<ElfW(Phdr)>(header.e_phoff, i);
      if (std::memcmp(&segment, &object.segments[i], sizeof segment) != 0) return;
    }
    header_ = header;
  }
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() {
    if (number_ >= 0) close(number_);
  }

  // Zeros if there is no such section.
  [[nodiscard]] ElfW(Shdr) rodata() const {
    struct Name {
      char text[sizeof ".rodata"];
    };
    const uint64_t names = read<ElfW(Shdr)>(header_.e_shoff, header_.e_shstrndx).sh_offset;
    for (size_t i = 0; i < header_.e_shnum; ++i) {
      const auto section = read<ElfW(Shdr)>(header_.e_shoff, i);
      if (section.sh_type != SHT_PROGBITS) continue;
      const Name name = read<Name>(names + section.sh_name);
      if (std::memcmp(name.text, ".rodata", sizeof name) == 0) return section;
    }
    return {};
  }

 private:
  // The i-th item of a table; zeros past the file's end.
  template <typename T>
  [[nodiscard]] T read(uint64_t table, size_t i = 0) const {
    T item{};
    const auto offset = static_cast<off_t>(table + i * sizeof item);
    return pread(number_, &item, sizeof item, offset) == sizeof item ? item : T{};
  }

  int number_;
  ElfW(Ehdr) header_{};
};

// Calls `visit(bytes)` for each stretch of constants, until that returns true. Only the file tells
// .rodata from the GPU code that shares its segment, of which there can be gigabytes.
bool for_each_constants(const Owner& object, auto visit) {
  const auto section = File(object).rodata();
  const auto rodata = text_at(object, object.base + section.sh_addr, section.sh_size);
  if (!rodata.empty()) return visit(rodata);
  return std::ranges::any_of(object.segments, [&](const auto& segment) {
    return segment.p_type == PT_LOAD && (segment.p_flags & PF_W) == 0 &&
           visit(text_at(object, object.base + segment.p_vaddr, segment.p_filesz));
  });
}

// Calls `visit(address)` for each word that holds `value`, wherever a linker may put RTTI and
// vtables, until that returns true.
bool for_each_pointer_to(const Owner& object, uintptr_t value, auto visit) {
  const auto search = [&](std::string_view bytes) {
    const auto begin = reinterpret_cast<uintptr_t>(bytes.data());
    for (uintptr_t at = (begin + 7) & ~uintptr_t{7}; at + 8 <= begin + bytes.size(); at += 8) {
      if (*reinterpret_cast<const uintptr_t*>(at) == value && visit(at)) return true;
    }
    return false;
  };
  const uint32_t type = segment_of_type(object, PT_GNU_RELRO) != nullptr ? PT_GNU_RELRO : PT_LOAD;
  const auto search_relocated = [&](const auto& segment) {
    return segment.p_type == type && (type == PT_GNU_RELRO || (segment.p_flags & PF_W) != 0) &&
           search(text_at(object, object.base + segment.p_vaddr, segment.p_memsz));
  };
  return std::ranges::any_of(object.segments, search_relocated) ||
         for_each_constants(object, search);
}

// A slot may point into another object, if that has the same inline function.
bool is_code(const void* address) {
  return for_each_object([&](const Owner& object) {
    return segment_at(object, reinterpret_cast<uintptr_t>(address), PF_X) != nullptr;
  });
}

// A vtable opens with a zero and the address of its typeinfo. Its slots follow.
std::span<void*> slots_after(const Owner& object, uintptr_t typeinfo_pointer) {
  const auto words = readable<void*>(object, typeinfo_pointer - sizeof(void*));
  if (words.size() < 2 || words[0] != nullptr) return {};
  return {words.begin() + 2, std::find_if_not(words.begin() + 2, words.end(), is_code)};
}

// Has the kernel store the word's own value, which it refuses on a read-only page. The segments
// cannot tell: the loader or the program may not have protected the page yet, or any more.
bool is_read_only(void** word, bool& read_only) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return false;
  const bool sent = write(ends[1], word, sizeof *word) == sizeof *word;
  read_only = sent && read(ends[0], word, sizeof *word) < 0 && errno == EFAULT;
  close(ends[0]);
  close(ends[1]);
  return sent;
}

bool overwrite_one(const Owner& object, void** slot, void* value) {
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

uintptr_t dynamic_value(const Owner& object, int64_t tag) {
  const auto* dynamic = segment_of_type(object, PT_DYNAMIC);
  if (dynamic == nullptr) return 0;
  for (const auto& entry : readable<const ElfW(Dyn)>(object, object.base + dynamic->p_vaddr)) {
    if (entry.d_tag == DT_NULL) break;
    if (entry.d_tag == tag) return entry.d_un.d_val;
  }
  return 0;
}

uintptr_t dynamic_address(const Owner& object, int64_t tag) {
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

bool imports_allocators(const Owner& object) {
  const auto names = text_at(object, dynamic_address(object, DT_STRTAB), SIZE_MAX);
  const auto is_allocator = [&](const auto& symbol) {
    if (symbol.st_shndx != SHN_UNDEF || symbol.st_name >= names.size()) return false;
    const std::string_view name(&names[symbol.st_name], names.size() - symbol.st_name);
    return name.starts_with("hipHostMalloc") || name.starts_with("hipExtMallocWithFlags");
  };
  const uintptr_t symbols = dynamic_address(object, DT_SYMTAB);
  return std::ranges::any_of(readable<const ElfW(Sym)>(object, symbols, symbol_count(object)),
                             is_allocator);
}

std::string_view find_text(const Owner& object, std::string_view text) {
  std::string_view found;
  for_each_constants(object, [&](std::string_view bytes) {
    if (bytes.empty()) return false;
    const auto* at =
        static_cast<const char*>(memmem(bytes.data(), bytes.size(), text.data(), text.size()));
    if (at != nullptr) found = {at, strnlen(at, bytes.data() + bytes.size() - at)};
    return at != nullptr;
  });
  return found;
}

std::span<void*> find_vtable(const Owner& object, std::string_view name) {
  std::span<void*> slots;
  const auto try_vtable = [&](uintptr_t typeinfo_pointer) {
    slots = slots_after(object, typeinfo_pointer);
    return !slots.empty();
  };
  // A typeinfo has its name in its second word.
  const auto try_typeinfo = [&](uintptr_t name_pointer) {
    return for_each_pointer_to(object, name_pointer - sizeof(void*), try_vtable);
  };
  // The name can also be the tail of another one, such as that of a pointer to the class.
  for_each_constants(object, [&](std::string_view bytes) {
    for (size_t at = bytes.find(name); at != bytes.npos; at = bytes.find(name, at + 1)) {
      const size_t end = at + name.size();
      if (end == bytes.size() || bytes[end] != '\0') continue;
      const auto address = reinterpret_cast<uintptr_t>(&bytes[at]);
      if (for_each_pointer_to(object, address, try_typeinfo)) return true;
    }
    return false;
  });
  return slots;
}

bool overwrite(const Owner& object, void** slots, std::span<void* const> values) {
  for (size_t i = 0; i < values.size(); ++i) {
    if (slots[i] != values[i] && !overwrite_one(object, &slots[i], values[i])) return false;
  }
  return true;
}

}  // namespace rocproxy::shmem
