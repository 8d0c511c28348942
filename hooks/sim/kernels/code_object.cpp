#include "kernels/code_object.h"

#include <cstring>

namespace rocproxy::sim {
namespace {

constexpr uint32_t kMetadataNote = 32;  // NT_AMDGPU_METADATA

// The start of an ELF hash table, which is the only record of how many symbols there are.
struct HashHeader {
  uint32_t buckets;
  uint32_t symbols;
};

constexpr uint64_t padded(uint64_t size) { return (size + 3) & ~uint64_t{3}; }

}  // namespace

std::optional<CodeObject> CodeObject::around(const Memory& memory, uint64_t address) {
  const uint64_t floor = memory.allocation_start(address);
  for (uint64_t page = address & ~(kPageBytes - 1); page >= floor; page -= kPageBytes) {
    const auto& header = memory.at<Elf64_Ehdr>(page);
    if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_machine == EM_AMDGPU) {
      return CodeObject(memory, page);
    }
  }
  return std::nullopt;
}

template <class T>
std::span<const T> CodeObject::array(uint64_t offset, uint64_t count) const {
  const auto bytes = memory_->bytes(base_ + offset, count * sizeof(T));
  return {reinterpret_cast<const T*>(bytes.data()), count};
}

std::span<const Elf64_Phdr> CodeObject::segments() const {
  const auto& header = memory_->at<Elf64_Ehdr>(base_);
  return array<Elf64_Phdr>(header.e_phoff, header.e_phnum);
}

uint64_t CodeObject::dynamic_entry(int64_t tag) const {
  for (const auto& segment : segments()) {
    if (segment.p_type != PT_DYNAMIC) continue;
    for (const auto& entry :
         array<Elf64_Dyn>(segment.p_vaddr, segment.p_filesz / sizeof(Elf64_Dyn))) {
      if (entry.d_tag == tag) return entry.d_un.d_val;
    }
  }
  return 0;
}

std::string_view CodeObject::symbol_at(uint64_t address) const {
  const uint64_t hash = dynamic_entry(DT_HASH);
  if (hash == 0) return {};
  const uint32_t count = memory_->at<HashHeader>(base_ + hash).symbols;
  const auto names = array<char>(dynamic_entry(DT_STRTAB), dynamic_entry(DT_STRSZ));
  for (const auto& symbol : array<Elf64_Sym>(dynamic_entry(DT_SYMTAB), count)) {
    if (base_ + symbol.st_value != address || symbol.st_name >= names.size()) continue;
    const auto name = names.subspan(symbol.st_name);
    return {name.data(), strnlen(name.data(), name.size())};
  }
  return {};
}

MsgPack CodeObject::metadata() const {
  for (const auto& segment : segments()) {
    if (segment.p_type != PT_NOTE) continue;
    for (uint64_t at = segment.p_vaddr; at < segment.p_vaddr + segment.p_filesz;) {
      const auto& note = memory_->at<Elf64_Nhdr>(base_ + at);
      at += sizeof note + padded(note.n_namesz);
      if (note.n_type == kMetadataNote) return MsgPack(array<std::byte>(at, note.n_descsz));
      at += padded(note.n_descsz);
    }
  }
  return {};
}

std::vector<Parameter> CodeObject::parameters(std::string_view symbol) const {
  std::vector<Parameter> parameters;
  for (const MsgPack& kernel : metadata()["amdhsa.kernels"].items()) {
    if (kernel[".symbol"].text() != symbol) continue;
    for (const MsgPack& argument : kernel[".args"].items()) {
      if (argument[".value_kind"].text().starts_with("hidden")) break;
      parameters.push_back({argument[".offset"].number(), argument[".size"].number()});
    }
  }
  return parameters;
}

}  // namespace rocproxy::sim
