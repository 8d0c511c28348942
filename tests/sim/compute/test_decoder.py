"""The emulator's decoder reads instructions as LLVM's disassembler does."""

import json
import random
import re
from collections import defaultdict

import pytest
from sim.compute.assembler import disassemble
from sim.compute.sources import EMULATOR, compile_together
from support.launch import run_process
from support.programs import PROGRAMS

# The fixed bits of each encoding's first word, and the shift and the number of its opcodes.
ENCODINGS = {
    "sop2": (0x80000000, 23, 96),
    "sopk": (0xB0000000, 23, 29),
    "sop1": (0xBE800000, 8, 256),
    "sopc": (0xBF000000, 16, 128),
    "sopp": (0xBF800000, 16, 128),
    "smem": (0xC0000000, 18, 256),
    "vop2": (0x00000000, 25, 62),
    "vop1": (0x7E000000, 9, 256),
    "vopc": (0x7C000000, 17, 256),
    "vop3": (0xD0000000, 16, 896),
    "vop3p": (0xD3800000, 16, 128),
    "ds": (0xD8000000, 17, 256),
    "flat": (0xDC000000, 18, 128),
    "scratch": (0xDC004000, 18, 128),
    "global": (0xDC008000, 18, 128),
    "mubuf": (0xE0000000, 18, 128),
    "mtbuf": (0xE8000000, 15, 16),
}
# LLVM knows an opcode only with operands that suit it, so each is tried with all of these.
FILLINGS = defaultdict(
    lambda: [(0, 0x12340000)],
    smem=[(0, 0)],
    vop1=[(0, 0), (0x100, 0)],
    vop3=[(0, 0), (0, 0x100), (0, 0x04020100), (0, 0x20100)],
    vop3p=[(0x4000, 0x18000100), (0x4000, 0x18000000), (0, 0x04020100)],
    ds=[(0, 0), (0x10000, 0)],
    flat=[(0, 0)],
    scratch=[(0, 0)],
    mubuf=[(0, 0), (0x10000, 0)],
    mtbuf=[(0, 0)],
    **{"global": [(0, 0)]},
)
# The bits of a first word that choose neither the encoding nor the opcode.
FREE_BITS = {name: (1 << shift) - 1 for name, (_, shift, _) in ENCODINGS.items()}
FREE_BITS |= {"sop1": 0x7F00FF, "vop1": 0x1FE01FF, "ds": 0x201FFFF, "mtbuf": 0x3F87FFF}
FREE_BITS |= {"flat": 0x30FFF, "scratch": 0x31FFF, "global": 0x31FFF}
# LLVM also accepts the number that this has on gfx6.
ONLY_LLVM_KNOWS = ("buffer_wbinvl1",)
# LLVM 15 lacks the long form of these.
ONLY_THE_EMULATOR_KNOWS = ["v_dot2c_f32_f16", "v_dot2c_i32_i16", "v_dot4c_i32_i8", "v_dot8c_i32_i4"]
ONLY_THE_EMULATOR_KNOWS += ["v_readfirstlane_b32"]
# LLVM ignores the bit that makes the source of these a vector register.
ONLY_VECTOR_SOURCES = ("v_swap_b32", "v_accvgpr_mov_b32", "v_nop", "v_clrexcp")

SDWA, DPP, S_NOP = 0xF9, 0xFA, 0xBF800000
REGISTERS = {"flat_scratch": 102, "xnack_mask": 104, "vcc": 106, "m0": 124, "exec": 126}
REGISTERS |= {"src_vccz": 251, "src_execz": 252, "src_scc": 253}
BANKS = {"s": 0, "ttmp": 108, "v": 256, "a": 512}
FLOATS = ("0.5", "-0.5", "1.0", "-1.0", "2.0", "-2.0", "4.0", "-4.0")


@pytest.fixture(scope="module")
def decode(tmp_path_factory):
    sources = [*EMULATOR.glob("decoder/*.cpp"), *EMULATOR.glob("targets/*.cpp")]
    sources.append(PROGRAMS / "compute_decode.cpp")
    program = compile_together(sources, tmp_path_factory.mktemp("decoder") / "decode")

    def decode(pairs):
        words = "".join(f"{first:x} {second:x}\n" for first, second in pairs)
        return list(map(json.loads, run_process([program], input=words).stdout.splitlines()))

    return decode


def read_by_both(decode, pairs):
    """Yield LLVM's text and length for each pair of words, or None, and the decoder's fields."""
    decoded = decode(pairs)
    # LLVM reads on after a short instruction, and the s_nop that it then finds shows the length.
    short = (found["name"] and found["bytes"] == 4 for found in decoded)
    pairs = [(a, S_NOP if is_short else b) for (a, b), is_short in zip(pairs, short, strict=True)]
    for lines, found in zip(disassemble(pairs), decoded, strict=True):
        yield (lines[0], 4 if len(lines) > 1 else 8) if lines else None, found


def name_in(text):
    return re.sub(r"_(e32|e64|sdwa|dpp)$", "", text.split()[0])


def every_opcode():
    """Return pairs of words, each with its encoding and opcode."""
    return {
        (fixed | opcode << shift | first, second): (encoding, opcode)
        for encoding, (fixed, shift, count) in ENCODINGS.items()
        for opcode in range(count)
        for first, second in FILLINGS[encoding]
    }


def test_every_opcode_has_the_same_name_and_length(decode):
    opcodes = every_opcode()
    theirs, ours = defaultdict(set), defaultdict(set)
    both = read_by_both(decode, opcodes)
    for opcode, (listed, decoded) in zip(opcodes.values(), both, strict=True):
        if listed:
            theirs[opcode].add((name_in(listed[0]), listed[1]))
        if decoded["name"]:
            ours[opcode].add((decoded["name"], decoded["bytes"]))

    def alone(these, those):
        return sorted({name for key in these.keys() - those.keys() for name, _ in these[key]})

    shared = theirs.keys() & ours.keys()
    assert len(shared) > 1400
    assert [(key, theirs[key], ours[key]) for key in shared if theirs[key] != ours[key]] == []
    assert alone(theirs, ours) == sorted(ONLY_LLVM_KNOWS)
    assert alone(ours, theirs) == sorted(ONLY_THE_EMULATOR_KNOWS)


def operands_in(text):
    """Yield the fields that may have made each register and float constant, in their order."""
    for word in re.findall(r"(?<![\w:.])(?:-?\d\.\d\b|[a-z_]+(?:\d+|\[\d+:\d+|\b))", text):
        name, half = re.fullmatch(r"(.*?)(_lo|_hi)?", word).groups()
        if register := re.fullmatch(r"(s|ttmp|v|a)\[?(\d+):?(\d*)", word):
            first = BANKS[register[1]] + int(register[2])
            count = int(register[3] or register[2]) - int(register[2]) + 1
            # LLVM rounds a misaligned group of scalar registers down.
            yield range(first, first + (min(count, 4) if first < BANKS["v"] else 1))
        elif name in REGISTERS:
            yield [REGISTERS[name] + (half == "_hi")]
        elif word in FLOATS:
            yield [240 + FLOATS.index(word)]


def differences(text, length, decoded):
    if (name_in(text), length) != (decoded["name"], decoded["bytes"]):
        yield "name or length"
    # The decoder also reads the fields that an instruction does not use.
    fields = iter([*decoded["operands"], REGISTERS["vcc"]])  # a short form's carry has no field
    if not all(any(field in numbers for field in fields) for numbers in operands_in(text)):
        yield "operands"
    for name, value in re.findall(r" (offset|row_mask|bank_mask|cbsz|abid|blgp):(-?\d\w*)", text):
        if int(value, 0) != decoded[name]:
            yield name
    for flag in ("clamp", "glc", "offen", "idxen", "gds"):
        if flag in text.split() and not decoded[flag]:
            yield flag


def random_instructions(decode, count):
    """Return known opcodes with random bits in their other fields."""
    rng, opcodes = random.Random(90), every_opcode()
    known = [pair for pair, found in zip(opcodes, decode(opcodes), strict=True) if found["name"]]
    pairs = []
    for first, second in rng.choices(known, k=count):
        encoding = opcodes[first, second][0]
        first ^= rng.getrandbits(32) & rng.getrandbits(32) & FREE_BITS[encoding]
        second ^= rng.getrandbits(32) & rng.getrandbits(32)
        if encoding in ("vop1", "vop2", "vopc"):
            first = rng.choice([first, first & ~0x1FF | SDWA, first & ~0x1FF | DPP])
            if first & 0x1FF == SDWA:  # LLVM crashes on a selector that does not exist
                second &= rng.choice([0xFEFEF6FF, 0xFBFBEBFF, 0xFDFDF5FF])
        pairs.append((first, second))
    return pairs


def test_random_operands_are_read_alike(decode):
    pairs = random_instructions(decode, 30_000)
    compared, wrong = 0, []
    for pair, (listed, decoded) in zip(pairs, read_by_both(decode, pairs), strict=True):
        if not listed or "/*" in listed[0]:  # LLVM marks the operands that are not allowed
            continue
        if name_in(listed[0]) in ONLY_VECTOR_SOURCES and not pair[0] & 0x100:
            continue
        compared += 1
        if found := list(differences(*listed, decoded)):
            wrong.append(f"{pair[0]:08x} {pair[1]:08x} {listed[0]}: {found} in {decoded}")
    assert compared > 8000
    assert not wrong, f"{len(wrong)} of {compared} differ:\n" + "\n".join(wrong[:40])
