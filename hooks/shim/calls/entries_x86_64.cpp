#include "calls/entries_x86_64.h"

#include "redirect/redirect.h"

asm(R"(
  .pushsection .text
  .balign 16
  .globl rocproxy_hip_entries
  .hidden rocproxy_hip_entries
  .type rocproxy_hip_entries, @function
rocproxy_hip_entries:
  .cfi_startproc
  .set .Lentry, 0
  .rept 8192
    endbr64
    mov $.Lentry, %eax
    .byte 0xe9  # a jump of five bytes, so that the assembler need not weigh shorter ones
    .long .Lall_entries - . - 4
    .byte 0xcc, 0xcc
    .set .Lentry, .Lentry + 1
  .endr
.Lall_entries:
  movd %eax, %xmm0
  jmp rocproxy_hip_call
  .cfi_endproc
  .size rocproxy_hip_entries, . - rocproxy_hip_entries
  .popsection
)");

extern "C" [[gnu::visibility("hidden")]] char rocproxy_hip_entries[];

namespace rocproxy::calls {

void* entry_point(uint32_t number) {
  constexpr size_t kEntryBytes = 16;
  static_assert(kMostSymbols * redirect::kMostLibraries == 8192);
  return rocproxy_hip_entries + kEntryBytes * number;
}

}  // namespace rocproxy::calls
