// Reads a loaded code object from device memory. The runtime's loader copies the ELF header, the
// notes and the dynamic symbols there along with the code.
#pragma once

#include <elf.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "gpu/memory.h"
#include "kernels/msgpack.h"

namespace rocproxy::sim {

// Where one of a kernel's arguments lies in its argument block.
struct Parameter {
  uint64_t offset;
  uint64_t size;
};

// Every method may throw PageFault.
class CodeObject {
 public:
  // The code object that holds `address`, if any does.
  static std::optional<CodeObject> around(const Memory& memory, uint64_t address);

  // The name of the symbol at `address`; empty if there is none.
  [[nodiscard]] std::string_view symbol_at(uint64_t address) const;

  // The parameters that a kernel's source declares, without the compiler's hidden ones.
  [[nodiscard]] std::vector<Parameter> parameters(std::string_view symbol) const;

 private:
  CodeObject(const Memory& memory, uint64_t base) : memory_(&memory), base_(base) {}

  template <class T>
  [[nodiscard]] std::span<const T> array(uint64_t offset, uint64_t count) const;
  [[nodiscard]] std::span<const Elf64_Phdr> segments() const;
  [[nodiscard]] uint64_t dynamic_entry(int64_t tag) const;
  [[nodiscard]] MsgPack metadata() const;

  const Memory* memory_;
  uint64_t base_;
};

}  // namespace rocproxy::sim
