"""Instructions that work on two halves at once, or on mixed precisions."""

import numpy as np
import pytest
from sim.compute.instructions.values import (
    from_bits,
    is_denormal,
    is_float,
    operand_bits,
    to_bits,
    width,
)
from sim.compute.instructions.vector_forms import clamped, evaluate
from sim.compute.instructions.vector_operations import BY_NAME, fma

pytestmark = [pytest.mark.runtimes("5.2"), pytest.mark.mode("plain")]

# Each does to both halves what the instruction without "pk_" does.
PACKED = """mad_i16 mad_u16 mul_lo_u16 add_i16 add_u16 sub_i16 sub_u16 lshlrev_b16 lshrrev_b16
    ashrrev_i16 max_i16 max_u16 min_i16 min_u16 fma_f16 add_f16 mul_f16 min_f16 max_f16 fma_f32
    mul_f32 add_f32"""
EITHER_ZERO = 5e-324


def listed(name, flags):
    return f"{name}:[{','.join(map(str, flags))}]"


def place(register, half, kind):
    """Return the register and the shift of one half of a packed operand."""
    return (register + half, 0) if width(kind) == 32 else (register, 16 * int(half))


def fill_halves(w, register, kind, position):
    for half in range(2):
        bits = operand_bits(w.rng, kind, w.shape, position if half == 0 else 2)
        w.set_bits(place(register, half, kind)[0], bits, width(kind), place(0, half, kind)[1])


def read_half(w, register, half, kind):
    register, shift = place(register, half, kind)
    return from_bits(w.bits(register) >> shift, kind)


def add_packed_case(w, name, is_plain, in_place=False, scalar=None):
    operation = BY_NAME[f"v_{name}"]
    kind, count = operation.result, len(operation.sources)
    selects = [[0] * count, [1] * count] if is_plain else w.rng.integers(2, size=(2, count))
    negated = w.rng.integers(2, size=(2, count)) * (is_float(kind) and not is_plain)
    clamp = not is_plain and (operation.saturates or is_float(kind)) and w.rng.random() < 0.5
    registers = [0 if in_place else 2, 4, 6][:count]
    for position, register in enumerate(registers):
        fill_halves(w, register, operation.sources[position], position)
    names = [f"v[{n}:{n + 1}]" if width(kind) == 32 else f"v{n}" for n in (0, *registers)]
    if scalar is not None:
        register = registers[scalar]
        w.v[:, register : register + 2] = w.s[:, register : register + 2, None]
        names[1 + scalar] = names[1 + scalar].replace("v", "s")
    options = [listed("op_sel", selects[0]), listed("op_sel_hi", selects[1])]
    if is_float(kind):
        options += [listed("neg_lo", negated[0]), listed("neg_hi", negated[1])]
    w.run(f"v_pk_{name} {', '.join(names)} {' '.join(options)} {'clamp' if clamp else ''}")

    results = []
    for halves, signs in zip(selects, negated, strict=True):
        operands = zip(registers, halves, operation.sources, strict=True)
        sources = [read_half(w, *each) for each in operands]
        sources = [-each if sign else each for each, sign in zip(sources, signs, strict=True)]
        values = evaluate(operation, sources)
        results.append(clamped(values, kind) if clamp else values)
    for half, values in enumerate(results):
        register, shift = place(0, half, kind)
        w.write(register, values, kind, shift, error=EITHER_ZERO * clamp)


def test_packed_arithmetic_with_selected_and_negated_halves(cases):
    for name in PACKED.split():
        add_packed_case(cases.new(), name, is_plain=True)
        add_packed_case(cases.new(), name, is_plain=False, in_place=True)
        add_packed_case(cases.new(), name, is_plain=False, scalar=1)
        for _ in range(3):
            add_packed_case(cases.new(), name, is_plain=False)
    for low, high in np.ndindex(2, 2):
        w = cases.new()
        w.run(f"v_pk_mov_b32 v[0:1], v[0:1], v[0:1] op_sel:[{low},{high}]")
        halves = w.bits(low), w.bits(high)
        w.write(0, halves[0])
        w.write(1, halves[1])

    # A constant fills the low half only, so the compiler selects that half for both results.
    for name, kind, constant in (("add", "f16", 2.0), ("add", "u16", 5), ("add", "f32", 2.0)):
        w = cases.new()
        fill_halves(w, 2, kind, 0)
        registers = "v[0:1], v[2:3]" if kind == "f32" else "v0, v2"
        w.run(f"v_pk_{name}_{kind} {registers}, {constant} op_sel_hi:[1,0]")
        for half in range(2):
            register, shift = place(0, half, kind)
            w.write(register, read_half(w, 2, half, kind) + constant, kind, shift)

    w = cases.new()
    for position, register in enumerate((2, 4, 0)):
        fill_halves(w, register, "f16", position)
    w.run("v_pk_fmac_f16 v0, v2, v4")
    for half in range(2):
        w.write(0, fma(*(read_half(w, n, half, "f16") for n in (2, 4, 0))), "f16", 16 * half)
    cases.check()


def add_mixed_case(w, name):
    is_half, is_high, negated, absolute = w.rng.integers(2, size=(4, 3))
    is_high &= is_half
    sources, names = [], []
    for position, register in enumerate((2, 4, 6)):
        kind, shift = "f16" if is_half[position] else "f32", 16 * int(is_high[position])
        bits = operand_bits(w.rng, kind, w.shape, position)
        w.set_bits(register, bits, width(kind), shift)
        values, text = from_bits(bits, kind).astype(np.float32), f"v{register}"
        if absolute[position]:
            values, text = abs(values), f"abs({text})"
        if negated[position]:
            values, text = -values, f"-{text}"
        sources.append(values)
        names.append(text)
    clamp = w.rng.random() < 0.25
    options = f"{listed('op_sel', is_high)} {listed('op_sel_hi', is_half)} {'clamp' * clamp}"
    w.run(f"v_fma_{name} v0, {', '.join(names)} {options}")
    kind, values = name[-3:], fma(*sources)
    values = clamped(values, kind) if clamp else values
    # The manual does not say whether a half is rounded once or twice.
    w.write(0, values, kind, 16 * ("hi" in name), ulps=kind == "f16", error=EITHER_ZERO * clamp)


def test_mixed_precision_and_dot_products_of_halves(cases):
    for name in ("mix_f32", "mixlo_f16", "mixhi_f16") * 12:
        add_mixed_case(cases.new(), name)
    for code, addend, signs in (
        ("v_dot2_f32_f16 v0, v2, v4, v6", 6, (1, 1, 1)),
        ("v_dot2_f32_f16 v0, v2, v4, v6 neg_lo:[1,0,0] neg_hi:[0,0,0]", 6, (-1, 1, 1)),
        ("v_dot2_f32_f16 v0, v2, v4, v6 neg_lo:[0,0,1] neg_hi:[0,1,1]", 6, (1, -1, -1)),
        ("v_dot2c_f32_f16 v0, v2, v4", 0, (1, 1, 1)),
    ):
        w = cases.new()
        a, b = w.rng.normal(size=(2, 2, *w.shape)).astype(np.float16)
        c = w.rng.normal(size=w.shape).astype(np.float32)
        for register, halves in ((2, a), (4, b)):
            w.set_bits(register, to_bits(halves[0], "f16") | to_bits(halves[1], "f16") << 16)
        w.set_bits(addend, to_bits(c, "f32"))
        w.run(code)
        terms = np.array([*(a.astype(float) * b), c]) * np.reshape(signs, (3, 1, 1))
        flushed = is_denormal(np.array([*a, *b])).any(axis=0)
        error = abs(terms).sum(axis=0) * np.finfo(np.float32).eps * 2
        w.write(0, terms.sum(axis=0), "f32", error=error, unspecified=flushed)
    cases.check()
