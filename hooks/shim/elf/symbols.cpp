#include "elf/symbols.h"

#include <algorithm>
#include <cstring>

namespace rocproxy::elf {
namespace {

constexpr uint16_t kOldVersion = 0x8000;  // marks a symbol that is not the default of its name

}  // namespace

Symbols::Symbols(const Object& object)
    : object_(object),
      symbols_(dynamic_table<Symbol>(object, DT_SYMTAB)),
      names_(dynamic_table<const char>(object, DT_STRTAB)),
      versions_(dynamic_table<const uint16_t>(object, DT_VERSYM)),
      gnu_hash_(dynamic_table<const uint32_t>(object, DT_GNU_HASH)),
      plain_hash_(dynamic_table<const uint32_t>(object, DT_HASH)) {
  for (const auto& segment : object.segments) {
    if (segment.p_type != PT_DYNAMIC) continue;
    dynamic_ = reinterpret_cast<const ElfW(Dyn)*>(object.base + segment.p_vaddr);
  }
}

Symbol* Symbols::find(const char* name, int type) const {
  if (gnu_hash_ != nullptr) return find_by_gnu_hash(name, type);
  return plain_hash_ != nullptr ? find_by_plain_hash(name, type) : nullptr;
}

void* Symbols::address_of(const Symbol& symbol) const {
  return reinterpret_cast<void*>(object_.base + symbol.st_value);
}

bool Symbols::set_address(Symbol& symbol, void* address) const {
  // The loader adds the base again, so the difference may wrap around.
  void* const value = reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(address) - object_.base);
  return overwrite(object_, reinterpret_cast<void**>(&symbol.st_value), {&value, 1});
}

std::string_view Symbols::library_name() const {
  const uintptr_t soname = dynamic_value(object_, DT_SONAME);
  return file_name(soname != 0 ? names_ + soname : object_.path);
}

std::string_view Symbols::file_name(std::string_view path) {
  const size_t slash = path.rfind('/');
  if (slash != path.npos) path.remove_prefix(slash + 1);
  return path;
}

bool Symbols::is_export(size_t number, const char* name, int type) const {
  const Symbol& symbol = symbols_[number];
  return symbol.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) == type &&
         (versions_ == nullptr || (versions_[number] & kOldVersion) == 0) &&
         std::strcmp(names_ + symbol.st_name, name) == 0;
}

// The table has four words of header, a filter of 64-bit words, the buckets, and the hash of each
// symbol from `first_hashed` on. An odd hash ends a bucket.
Symbol* Symbols::find_by_gnu_hash(const char* name, int type) const {
  const uint32_t bucket_count = gnu_hash_[0];
  const uint32_t first_hashed = gnu_hash_[1];
  if (bucket_count == 0) return nullptr;
  const uint32_t* buckets = gnu_hash_ + 4 + size_t{2} * gnu_hash_[2];
  const uint32_t* hashes = buckets + bucket_count;
  uint32_t hash = 5381;
  for (const unsigned char letter : std::string_view(name)) hash = hash * 33 + letter;
  for (uint32_t number = buckets[hash % bucket_count]; number != 0; ++number) {
    const uint32_t stored = hashes[number - first_hashed];
    if ((stored | 1) == (hash | 1) && is_export(number, name, type)) return &symbols_[number];
    if (stored % 2 != 0) break;
  }
  return nullptr;
}

// The table has two words of header, the buckets, and for each symbol the next one of its bucket.
Symbol* Symbols::find_by_plain_hash(const char* name, int type) const {
  const uint32_t bucket_count = plain_hash_[0];
  if (bucket_count == 0) return nullptr;
  const uint32_t* buckets = plain_hash_ + 2;
  const uint32_t* next = buckets + bucket_count;
  uint32_t hash = 0;
  for (const unsigned char letter : std::string_view(name)) {
    hash = (hash << 4) + letter;
    hash = (hash ^ ((hash >> 24) & 0xf0)) & 0x0fffffff;
  }
  for (uint32_t number = buckets[hash % bucket_count]; number != 0; number = next[number]) {
    if (is_export(number, name, type)) return &symbols_[number];
  }
  return nullptr;
}

std::array<std::span<const ElfW(Rela)>, 2> Symbols::relocations() const {
  const auto read = [this](int64_t address_tag, int64_t bytes_tag) {
    return std::span(dynamic_table<const ElfW(Rela)>(object_, address_tag),
                     dynamic_value(object_, bytes_tag) / sizeof(ElfW(Rela)));
  };
  const auto data = read(DT_RELA, DT_RELASZ);
  // Most of a large library's relocations name no symbol, and the linker puts those first.
  const size_t nameless = std::min(dynamic_value(object_, DT_RELACOUNT), data.size());
  return {data.subspan(nameless), read(DT_JMPREL, DT_PLTRELSZ)};
}

}  // namespace rocproxy::elf
