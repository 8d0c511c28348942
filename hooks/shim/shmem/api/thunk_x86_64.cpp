#include "shmem/api/thunk_x86_64.h"

// It calls the function rather than change its return address, so debuggers and exceptions can
// unwind through it. On entry the stack has the patch's number, then the return address.
asm(R"(
  .macro rocproxy_around function
    .set .Lat, 64
    .irp name, rdi, rsi, rdx, rcx, r8, r9, rax, r10, r11
      mov %\name, .Lat(%rsp)
      .set .Lat, .Lat + 8
    .endr
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
      movaps %xmm\n, 176 + 16 * \n(%rsp)
    .endr
    mov %rsp, %rdi
    call \function
    .set .Lat, 64
    .irp name, rdi, rsi, rdx, rcx, r8, r9, rax, r10, r11
      mov .Lat(%rsp), %\name
      .set .Lat, .Lat + 8
    .endr
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
      movaps 176 + 16 * \n(%rsp), %xmm\n
    .endr
  .endm

  .pushsection .text
  .globl rocproxy_shmem_thunk
  .hidden rocproxy_shmem_thunk
  .type rocproxy_shmem_thunk, @function
rocproxy_shmem_thunk:
  .cfi_startproc
  .cfi_def_cfa_offset 16
  endbr64
  push %rbp
  .cfi_def_cfa_offset 24
  .cfi_offset %rbp, -24
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  sub $432, %rsp
  and $-16, %rsp
  mov %rax, 144(%rsp)
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    mov 24 + 8 * \n(%rbp), %rax
    mov %rax, 8 * \n(%rsp)
  .endr
  mov 8(%rbp), %rax
  mov %rax, 136(%rsp)
  mov 144(%rsp), %rax
  rocproxy_around rocproxy_shmem_enter
  call *144(%rsp)
  rocproxy_around rocproxy_shmem_leave
  leave
  .cfi_def_cfa %rsp, 16
  .cfi_restore %rbp
  add $8, %rsp
  .cfi_def_cfa_offset 8
  ret
  .cfi_endproc
  .size rocproxy_shmem_thunk, . - rocproxy_shmem_thunk
  .popsection
)");
