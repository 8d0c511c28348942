"""Scalar arithmetic and control flow. Each wave has other inputs."""

import operator

import numpy as np
import pytest
from sim.compute.instructions.values import from_bits, limits, ones, operand_bits, signed, width

pytestmark = [pytest.mark.runtimes("5.2"), pytest.mark.mode("plain")]

FRAME = {"waves": 480, "vgprs": 0}
RELATIONS = {name: getattr(operator, name) for name in ("eq", "gt", "ge", "lt", "le")}
RELATIONS["lg"] = operator.ne
LOGIC = {
    "and": lambda a, b: a & b,
    "or": lambda a, b: a | b,
    "xor": lambda a, b: a ^ b,
    "andn2": lambda a, b: a & ~b,
    "orn2": lambda a, b: a | ~b,
    "nand": lambda a, b: ~(a & b),
    "nor": lambda a, b: ~(a | b),
    "xnor": lambda a, b: ~(a ^ b),
}
EXEC_LOGIC = LOGIC | {"andn1": lambda a, b: ~a & b, "orn1": lambda a, b: ~a | b}


# What becomes of SCC, given the exact result and the type of the destination.
def overflow(result, kind):
    return not limits(kind)[0] <= result <= limits(kind)[1]


def nonzero(result, kind):
    return result & ones(width(kind)) != 0


def lowest_one(value):
    return (value & -value).bit_length() - 1


def leading_zeros(value, bits):
    return bits - value.bit_length() if value else -1


def quads(value, bits):
    return [quad for quad in range(bits // 4) if value >> 4 * quad & 15]


def field(value, control, bits, is_signed):
    size = control >> 16 & 127
    found = value >> control % bits & ones(size)
    return signed(found, size) if is_signed and size else found


def operations():
    """Yield a name, the types of destination and sources, the result, and the rule for SCC.

    After its sources, a function is given SCC as `c` and the destination's old value as `d`.
    """
    for kind in ("u32", "i32"):
        kinds = f"{kind} {kind} {kind}"
        yield f"s_add_{kind}", kinds, lambda a, b, **_: a + b, overflow
        yield f"s_sub_{kind}", kinds, lambda a, b, **_: a - b, overflow
        yield f"s_mul_hi_{kind}", kinds, lambda a, b, **_: a * b >> 32, None
    words = "u32 u32 u32"
    yield "s_addc_u32", words, lambda a, b, c, d: a + b + c, overflow
    yield "s_subb_u32", words, lambda a, b, c, d: a - b - c, overflow
    yield "s_mul_i32", words, lambda a, b, **_: a * b, None
    yield "s_absdiff_i32", "i32 i32 i32", lambda a, b, **_: abs(signed(a - b, 32)), nonzero
    yield "s_abs_i32", "i32 i32", lambda a, **_: abs(a), nonzero
    for n in range(1, 5):
        yield f"s_lshl{n}_add_u32", words, lambda a, b, n=n, **_: (a << n) + b, overflow
    yield "s_pack_ll_b32_b16", words, lambda a, b, **_: a & 0xFFFF | b << 16, None
    yield "s_pack_lh_b32_b16", words, lambda a, b, **_: a & 0xFFFF | b & 0xFFFF0000, None
    yield "s_pack_hh_b32_b16", words, lambda a, b, **_: a >> 16 | b & 0xFFFF0000, None
    yield "s_sext_i32_i8", "u32 u32", lambda a, **_: signed(a, 8), None
    yield "s_sext_i32_i16", "u32 u32", lambda a, **_: signed(a, 16), None
    yield "s_bitreplicate_b64_b32", "u64 u32", lambda a, **_: 3 * int(f"{a:b}", 4), None
    yield from operations_of_width(32)
    yield from operations_of_width(64)


def operations_of_width(n):
    u, i = f"u{n}", f"i{n}"
    for name, logic in LOGIC.items():
        yield f"s_{name}_b{n}", f"{u} {u} {u}", lambda a, b, f=logic, **_: f(a, b), nonzero
    yield f"s_cselect_b{n}", f"{u} {u} {u}", lambda a, b, c, d: a if c else b, None
    yield f"s_lshl_b{n}", f"{u} {u} u32", lambda a, b, **_: a << b % n, nonzero
    yield f"s_lshr_b{n}", f"{u} {u} u32", lambda a, b, **_: a >> b % n, nonzero
    yield f"s_ashr_{i}", f"{i} {i} u32", lambda a, b, **_: a >> b % n, nonzero
    yield f"s_bfm_b{n}", f"{u} u32 u32", lambda a, b, **_: ones(a % n) << b % n, None
    yield f"s_bfe_{u}", f"{u} {u} u32", lambda a, b, **_: field(a, b, n, False), nonzero
    yield f"s_bfe_{i}", f"{i} {i} u32", lambda a, b, **_: field(a, b, n, True), nonzero
    yield f"s_mov_b{n}", f"{u} {u}", lambda a, **_: a, None
    yield f"s_cmov_b{n}", f"{u} {u}", lambda a, c, d: a if c else d, None
    yield f"s_not_b{n}", f"{u} {u}", lambda a, **_: ~a, nonzero
    yield f"s_brev_b{n}", f"{u} {u}", lambda a, **_: int(f"{a:0{n}b}"[::-1], 2), None
    yield f"s_wqm_b{n}", f"{u} {u}", lambda a, **_: sum(15 << 4 * q for q in quads(a, n)), nonzero
    yield f"s_quadmask_b{n}", f"{u} {u}", lambda a, **_: sum(1 << q for q in quads(a, n)), nonzero
    yield f"s_bcnt0_i32_b{n}", f"u32 {u}", lambda a, **_: n - a.bit_count(), nonzero
    yield f"s_bcnt1_i32_b{n}", f"u32 {u}", lambda a, **_: a.bit_count(), nonzero
    yield f"s_ff0_i32_b{n}", f"u32 {u}", lambda a, **_: lowest_one(a ^ ones(n)), None
    yield f"s_ff1_i32_b{n}", f"u32 {u}", lambda a, **_: lowest_one(a), None
    yield f"s_flbit_i32_b{n}", f"u32 {u}", lambda a, **_: leading_zeros(a, n), None
    name = "s_flbit_i32" if n == 32 else "s_flbit_i32_i64"
    yield name, f"u32 {i}", lambda a, **_: leading_zeros(max(a, ~a), n), None
    yield f"s_bitset0_b{n}", f"{u} u32", lambda a, c, d: d & ~(1 << a % n), None
    yield f"s_bitset1_b{n}", f"{u} u32", lambda a, c, d: d | 1 << a % n, None


def name_of(register, kind):
    return f"s[{register}:{register + 1}]" if width(kind) == 64 else f"s{register}"


def with_sources(cases, kinds):
    """Return waves with sources in s2 and s4, their names, and each wave's values."""
    w = cases.new(**FRAME)
    names, values = [], []
    for position, kind in enumerate(kinds):
        bits = operand_bits(w.rng, kind, len(w.s), position)
        w.set_scalar(2 + 2 * position, bits, width(kind))
        names.append(name_of(2 + 2 * position, kind))
        values.append(from_bits(bits, kind).tolist())
    return w, ", ".join(names), list(zip(*values, strict=True))


def expect(w, results, kind, flag=None):
    w.set_scalar(0, [result & ones(width(kind)) for result in results], width(kind))
    if flag:
        w.scc[:] = [flag(result, kind) for result in results]


def test_arithmetic_and_its_condition_code(cases):
    for name, kinds, function, flag in operations():
        result, *sources = kinds.split()
        w, names, inputs = with_sources(cases, sources)
        w.run(f"{name} {name_of(0, result)}, {names}")
        rest = zip(inputs, w.scc.tolist(), w.scalar(0, width(result)).tolist(), strict=True)
        expect(w, [function(*values, c=c, d=d) for values, c, d in rest], result, flag)
    for kind in ("u32", "i32"):
        for name, choose in (("min", min), ("max", max)):
            w, names, inputs = with_sources(cases, [kind, kind])
            w.s[:, 4] += w.s[:, 2] == w.s[:, 4]  # AMD's manuals differ on SCC after a tie
            w.run(f"s_{name}_{kind} s0, {names}")
            a, b = (from_bits(w.s[:, register], kind).tolist() for register in (2, 4))
            expect(w, list(map(choose, a, b)), kind)
            w.scc[:] = w.s[:, 0] == w.s[:, 2]
    cases.check()


def test_comparisons_and_immediate_operands(cases):
    for name, relation in RELATIONS.items():
        for kind in ("i32", "u32", "u64") if name in ("eq", "lg") else ("i32", "u32"):
            w, names, inputs = with_sources(cases, [kind, kind])
            w.run(f"s_cmp_{name}_{kind} {names}")
            w.scc[:] = [relation(*values) for values in inputs]
        for kind, constant in (("i32", -2), ("i32", 255), ("u32", 0x8000)):
            w, names, inputs = with_sources(cases, [kind])
            w.run(f"s_cmpk_{name}_{kind} {names}, {constant}")
            w.scc[:] = [relation(value, constant) for (value,) in inputs]
    for bits, wanted in ((32, 0), (32, 1), (64, 0), (64, 1)):
        w, names, inputs = with_sources(cases, [f"u{bits}", "u32"])
        w.run(f"s_bitcmp{wanted}_b{bits} {names}")
        w.scc[:] = [a >> b % bits & 1 == wanted for a, b in inputs]
    for name, function, flag in (
        ("movk", lambda d, k, c: k, None),
        ("cmovk", lambda d, k, c: k if c else d, None),
        ("addk", lambda d, k, c: d + k, overflow),
        ("mulk", lambda d, k, c: d * k, None),
    ):
        for constant in (-32768, 32767):
            w, _, inputs = with_sources(cases, ["i32"])
            w.s[:, 0] = w.s[:, 2]
            w.run(f"s_{name}_i32 s0, {constant}")
            rest = zip(inputs, w.scc.tolist(), strict=True)
            expect(w, [function(d, constant, c) for (d,), c in rest], "i32", flag)
    cases.check()


def test_operations_on_the_exec_mask(cases):
    forms = [(name, "saveexec") for name in EXEC_LOGIC] + [("andn1", "wrexec"), ("andn2", "wrexec")]
    for name, form in forms:
        for destination in (0, 2):  # the second is the source too
            w, _, inputs = with_sources(cases, ["u64", "u64"])
            w.exec[:] = old = w.scalar(4, 64)
            w.run(f"s_{name}_{form}_b64 {name_of(destination, 'u64')}, s[2:3]")
            w.exec[:] = [EXEC_LOGIC[name](*values) & ones(64) for values in inputs]
            w.set_scalar(destination, old if form == "saveexec" else w.exec, 64)
            w.scc[:] = w.exec != 0
    cases.check()


def test_constants_special_registers_and_branches(cases):
    def new():
        w = cases.new(waves=12, vgprs=0)
        w.vcc[::3], w.vcc[1], w.exec[0] = 0, 1 << 40, 0
        return w

    for text in (
        "0",
        "64",
        "-1",
        "-16",
        "0.5",
        "-0.5",
        "1.0",
        "-1.0",
        "2.0",
        "-2.0",
        "4.0",
        "-4.0",
    ):
        w = new()
        w.run(f"s_mov_b32 s0, {text} | s_mov_b64 s[2:3], {text}")
        value, letter = (float(text), "f") if "." in text else (int(text), "i")
        w.set_scalar(0, np.array(value, f"{letter}4").view("u4"))
        w.set_scalar(2, np.array(value, f"{letter}8").view("u8"), 64)
    w = new()
    w.run("s_mov_b32 s0, 0.15915494 | s_mov_b64 s[2:3], 0.15915494309189532")
    w.s[:, [0, 2, 3]] = 0x3E22F983, 0x6DC9C882, 0x3FC45F30
    w = new()
    w.run("s_mov_b64 s[0:1], 0x80000001 | s_mov_b32 s2, 0xfedcba98")
    w.s[:, :3] = 0x80000001, 0, 0xFEDCBA98

    for source, value in {
        "vcc_lo": lambda w: w.vcc,
        "vcc_hi": lambda w: w.vcc >> 32,
        "exec_lo": lambda w: w.exec,
        "exec_hi": lambda w: w.exec >> 32,
        "m0": lambda w: w.m0,
        "src_scc": lambda w: w.scc,
        "src_vccz": lambda w: w.vcc == 0,
        "src_execz": lambda w: w.exec == 0,
    }.items():
        w = new()
        w.run(f"s_mov_b32 s0, {source}")
        w.set_scalar(0, value(w))

    for branch, is_taken in {
        "branch": lambda w: np.ones(len(w.s), bool),
        "cbranch_scc0": lambda w: w.scc == 0,
        "cbranch_scc1": lambda w: w.scc == 1,
        "cbranch_vccz": lambda w: w.vcc == 0,
        "cbranch_vccnz": lambda w: w.vcc != 0,
        "cbranch_execz": lambda w: w.exec == 0,
        "cbranch_execnz": lambda w: w.exec != 0,
    }.items():
        w = new()
        w.run(f"s_{branch} 2 | s_mov_b32 s0, 0x12345")
        w.s[~is_taken(w), 0] = 0x12345

    w = new()  # a loop that runs backwards
    w.s[:, 1] = w.rng.integers(1, 3000, len(w.s))
    w.run("s_add_u32 s0, s0, s1 | s_sub_u32 s1, s1, 1 | s_cmp_lg_u32 s1, 0 | s_cbranch_scc1 -4")
    w.s[:, 0] += w.s[:, 1] * (w.s[:, 1] + 1) // 2
    w.s[:, 1] = w.scc[:] = 0

    w = new()  # a call, whose return address is that of the branch
    call = "s_getpc_b64 s[20:21] | s_call_b64 s[22:23], 1 | s_branch 2"
    w.run(f"{call} | s_sub_u32 s0, s22, s20 | s_setpc_b64 s[22:23]")
    w.s[:, 0], w.scc[:] = 4, 0

    for bits in (32, 64):
        for name in ("movrels", "movreld"):
            w = new()
            w.m0[:] = 2 * w.rng.integers(0, 5, len(w.s))
            w.run(f"s_{name}_b{bits} {name_of(2, f'u{bits}')}, {name_of(4, f'u{bits}')}")
            for registers, index in zip(w.s, w.m0.tolist(), strict=True):
                to, start = (2, 4 + index) if name == "movrels" else (2 + index, 4)
                registers[to : to + bits // 32] = registers[start : start + bits // 32]

    w = new()
    w.run("s_getreg_b32 s0, hwreg(HW_REG_MODE, 0, 10)")
    w.s[:, 0] = 0x3F0  # round to nearest, keep denormals, DX10's clamp, IEEE
    new().run(
        "s_nop 7 | s_sleep 1 | s_setprio 2 | s_wakeup | s_barrier | s_icache_inv | s_dcache_inv"
        " | s_dcache_wb | buffer_wbinvl1 | buffer_wbinvl1_vol | buffer_wbl2 | buffer_invl2 | v_nop"
    )
    cases.check()
