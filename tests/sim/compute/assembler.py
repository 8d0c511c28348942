"""LLVM's assembler and disassembler for gfx90a."""

import re
import struct

from support.launch import run_process

LLVM_MC = ("llvm-mc-15", "-triple=amdgcn-amd-amdhsa", "-mcpu=gfx90a")


def code_object(source, folder):
    """Assemble and link `source` in `folder`, and return the code object's path."""
    unlinked, linked = folder / "kernels.o", folder / "kernels.hsaco"
    run_process([*LLVM_MC, "-filetype=obj", "-o", unlinked], input=source)
    run_process(["ld.lld-15", "-shared", unlinked, "-o", linked])
    return linked


def kernel(name, code, **descriptor):
    """Return the source of a kernel. Keywords are the .amdhsa_ directives of its descriptor."""
    fields = {"next_free_vgpr": 192, "accum_offset": 128, "next_free_sgpr": 64} | descriptor
    directives = "\n".join(f".amdhsa_{field} {value:d}" for field, value in fields.items())
    return f"""
        .text
        .p2align 8
        .globl {name}
        .protected {name}
        .type {name},@function
        {name}:
        {code}
        .rodata
        .p2align 6
        .amdhsa_kernel {name}
        {directives}
        .end_amdhsa_kernel
    """


def accepted(instructions):
    """Return whether each of these lines is an instruction of the target."""
    done = run_process([*LLVM_MC, "-filetype=null"], input="\n".join(instructions), check=False)
    refused = {int(line) for line in re.findall(r"^<stdin>:(\d+):\d+: error", done.stderr, re.M)}
    return [line not in refused for line in range(1, len(instructions) + 1)]


def disassemble(pairs):
    """Return the lines of text that each pair of words makes: none, if the first is unknown."""
    separator = struct.pack("<I", 0xBF81ABCD)  # s_endpgm 43981
    groups = (group for pair in pairs for group in (struct.pack("<II", *pair), separator))
    source = "".join(f"[{' '.join(map(hex, group))}]\n" for group in groups)
    listing = run_process([*LLVM_MC, "-disassemble"], input=source, check=False).stdout
    blocks = listing.split("\ts_endpgm 43981\n")[:-1]
    assert len(blocks) == len(pairs), f"LLVM crashed after {len(blocks)} instructions"
    return [re.findall(r"^\t([a-z].*)", block, re.M) for block in blocks]
