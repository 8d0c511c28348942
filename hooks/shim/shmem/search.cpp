#include "shmem/search.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

namespace rocproxy::shmem {
namespace {

std::string_view text_at(const elf::Object& object, uintptr_t address, size_t bytes) {
  const auto text = elf::readable<const char>(object, address, bytes);
  return {text.data(), text.size()};
}

// How many dynamic symbols the object has. The unhashed ones are not all of its imports: GNU ld
// hashes those whose address is taken, as rocSHMEM takes that of HIP's allocators.
size_t symbol_count(const elf::Object& object) {
  const auto table =
      elf::readable<const uint32_t>(object, elf::dynamic_address(object, DT_GNU_HASH));
  if (table.size() < 4) {
    const auto plain =
        elf::readable<const uint32_t>(object, elf::dynamic_address(object, DT_HASH), 2);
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
  explicit File(const elf::Object& object)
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
bool for_each_constants(const elf::Object& object, auto visit) {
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
bool for_each_pointer_to(const elf::Object& object, uintptr_t value, auto visit) {
  const auto search = [&](std::string_view bytes) {
    const auto begin = reinterpret_cast<uintptr_t>(bytes.data());
    for (uintptr_t at = (begin + 7) & ~uintptr_t{7}; at + 8 <= begin + bytes.size(); at += 8) {
      if (*reinterpret_cast<const uintptr_t*>(at) == value && visit(at)) return true;
    }
    return false;
  };
  const uint32_t type =
      elf::segment_of_type(object, PT_GNU_RELRO) != nullptr ? PT_GNU_RELRO : PT_LOAD;
  const auto search_relocated = [&](const auto& segment) {
    return segment.p_type == type && (type == PT_GNU_RELRO || (segment.p_flags & PF_W) != 0) &&
           search(text_at(object, object.base + segment.p_vaddr, segment.p_memsz));
  };
  return std::ranges::any_of(object.segments, search_relocated) ||
         for_each_constants(object, search);
}

// A slot may point into another object, if that has the same inline function.
bool is_code(const void* address) {
  return elf::for_each_object([&](const elf::Object& object) {
    return elf::segment_at(object, reinterpret_cast<uintptr_t>(address), PF_X) != nullptr;
  });
}

// A vtable opens with a zero and the address of its typeinfo. Its slots follow.
std::span<void*> slots_after(const elf::Object& object, uintptr_t typeinfo_pointer) {
  const auto words = elf::readable<void*>(object, typeinfo_pointer - sizeof(void*));
  if (words.size() < 2 || words[0] != nullptr) return {};
  return {words.begin() + 2, std::find_if_not(words.begin() + 2, words.end(), is_code)};
}

}  // namespace

bool imports_allocators(const elf::Object& object) {
  const auto names = text_at(object, elf::dynamic_address(object, DT_STRTAB), SIZE_MAX);
  const auto is_allocator = [&](const auto& symbol) {
    if (symbol.st_shndx != SHN_UNDEF || symbol.st_name >= names.size()) return false;
    const std::string_view name(&names[symbol.st_name], names.size() - symbol.st_name);
    return name.starts_with("hipHostMalloc") || name.starts_with("hipExtMallocWithFlags");
  };
  const uintptr_t symbols = elf::dynamic_address(object, DT_SYMTAB);
  return std::ranges::any_of(elf::readable<const ElfW(Sym)>(object, symbols, symbol_count(object)),
                             is_allocator);
}

std::string_view find_text(const elf::Object& object, std::string_view text) {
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

std::span<void*> find_vtable(const elf::Object& object, std::string_view name) {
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

}  // namespace rocproxy::shmem
