#include "shmem/words.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/atomic.h"
#include "base/sandbox.h"
#include "cpu.h"

namespace rocproxy::shmem::words {
namespace {

uintptr_t page_of(uintptr_t address) { return address - address % getpagesize(); }

// The loader seals only the whole pages of the RELRO segment.
bool is_sealed(const elf::Object& owner, uintptr_t address) {
  return elf::lies_in(owner, page_of(address) + getpagesize() - 1, PT_GNU_RELRO);
}

bool swap_relocated(const elf::Object& owner, int64_t table, int64_t size,
                    std::span<const Swap> swaps) {
  const auto* symbols = elf::dynamic_table<const ElfW(Sym)>(owner, DT_SYMTAB);
  const auto* names = elf::dynamic_table<const char>(owner, DT_STRTAB);
  const std::span relocations(elf::dynamic_table<const ElfW(Rela)>(owner, table),
                              elf::dynamic_value(owner, size) / sizeof(ElfW(Rela)));
  bool is_whole = true;
  for (const auto& relocation : relocations) {
    if (!cpu::is_import(ELF64_R_TYPE(relocation.r_info))) continue;
    const char* name = names + symbols[ELF64_R_SYM(relocation.r_info)].st_name;
    for (const Swap& swap : swaps) {
      if (std::strcmp(name, swap.name) == 0) {
        is_whole &=
            elf::overwrite(owner, at<void*>(owner.base + relocation.r_offset), {&swap.hook, 1});
      }
    }
  }
  return is_whole;
}

void swap_among(std::span<void*> variables, std::span<const Swap> swaps) {
  for (void*& variable : variables) {
    // Relaxed: most of these are other threads' variables, and only a match is ever stored to.
    void* value = shared(variable).load(kRelaxed);
    if (value == nullptr) continue;
    const auto swap = std::ranges::find(swaps, value, &Swap::function);
    // Release: another thread may call through it at once, and the hook needs its function.
    if (swap != swaps.end()) shared(variable).compare_exchange_strong(value, swap->hook, kRelease);
  }
}

// rocSHMEM has just filled its table, so a program's untouched arrays need not be paged in.
bool is_resident(uintptr_t page) {
  unsigned char state = 0;
  return mincore(at<void>(page), 1, &state) == 0 && (state & 1U) != 0;
}

}  // namespace

bool protect(uintptr_t address, size_t bytes, int protection) {
  return mprotect(at<void>(page_of(address)), address + bytes - page_of(address), protection) == 0;
}

bool swap_imports(const elf::Object& owner, std::span<const Swap> swaps) {
  const bool has_calls = swap_relocated(owner, DT_JMPREL, DT_PLTRELSZ, swaps);
  return swap_relocated(owner, DT_RELA, DT_RELASZ, swaps) && has_calls;
}

void swap_variables(const elf::Object& owner, std::span<const Swap> swaps) {
  const size_t page_bytes = getpagesize();
  const bool reads_all = sandbox::may_be_filtered();  // which may forbid mincore
  for (const auto& segment : owner.segments) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) == 0) continue;
    const uintptr_t start = owner.base + segment.p_vaddr;
    for (uintptr_t page = page_of(start); page < start + segment.p_memsz; page += page_bytes) {
      if (!is_sealed(owner, page) && (reads_all || is_resident(page))) {
        swap_among({at<void*>(page), page_bytes / sizeof(void*)}, swaps);
      }
    }
  }
}

}  // namespace rocproxy::shmem::words
