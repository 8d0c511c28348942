// The dynamic symbols and relocations of a loaded object, read as the loader reads them.
//
// The caller keeps the object loaded, by working inside `for_each_object`.
#pragma once

#include <array>
#include <span>
#include <string_view>

#include "elf/object.h"

namespace rocproxy::elf {

using Symbol = ElfW(Sym);

class Symbols {
 public:
  explicit Symbols(const Object& object);

  // The function or the variable of this name that the object exports, or null.
  [[nodiscard]] Symbol* find_function(const char* name) const { return find(name, STT_FUNC); }
  [[nodiscard]] Symbol* find_variable(const char* name) const { return find(name, STT_OBJECT); }

  // The address that the loader gives to whoever asks for `symbol`, and a way to change it.
  [[nodiscard]] void* address_of(const Symbol& symbol) const;
  [[nodiscard]] bool set_address(Symbol& symbol, void* address) const;

  // The name by which other objects depend on this one.
  [[nodiscard]] std::string_view library_name() const;

  // Calls `visit(name)` for each library that the object depends on, until that returns true.
  bool for_each_dependency(auto visit) const {
    for (const auto* entry = dynamic_; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == DT_NEEDED && visit(file_name(names_ + entry->d_un.d_val))) return true;
    }
    return false;
  }

  // Calls `visit(name, slot)` for each pointer that the loader fills with an imported address.
  void for_each_import(auto visit) const {
    for (const auto table : relocations()) {
      for (const auto& relocation : table) {
        const size_t number = ELF64_R_SYM(relocation.r_info);
        if (number == 0 || relocation.r_addend != 0 || symbols_[number].st_shndx != SHN_UNDEF ||
            relocation.r_offset % alignof(void*) != 0) {
          continue;
        }
        visit(names_ + symbols_[number].st_name,
              reinterpret_cast<void**>(object_.base + relocation.r_offset));
      }
    }
  }

 private:
  static std::string_view file_name(std::string_view path);
  [[nodiscard]] Symbol* find(const char* name, int type) const;
  [[nodiscard]] bool is_export(size_t number, const char* name, int type) const;
  [[nodiscard]] Symbol* find_by_gnu_hash(const char* name, int type) const;
  [[nodiscard]] Symbol* find_by_plain_hash(const char* name, int type) const;
  [[nodiscard]] std::array<std::span<const ElfW(Rela)>, 2> relocations() const;

  Object object_;
  const ElfW(Dyn) * dynamic_ = nullptr;
  Symbol* symbols_;
  const char* names_;
  const uint16_t* versions_;
  const uint32_t* gnu_hash_;
  const uint32_t* plain_hash_;
};

}  // namespace rocproxy::elf
