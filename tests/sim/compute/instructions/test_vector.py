"""Vector arithmetic: every operation, in each form that LLVM's assembler accepts for it."""

import numpy as np
import pytest
from sim.compute.assembler import accepted
from sim.compute.instructions.values import from_bits, is_float, operand_bits, to_bits, width
from sim.compute.instructions.vector_forms import (
    FIELDS,
    OUTPUT_FACTORS,
    Dpp,
    Form,
    add_case,
    text_of,
)
from sim.compute.instructions.vector_operations import BY_NAME, FAMILIES, mad, meets_denormal
from sim.compute.instructions.waves import LANES, lanes_of

pytestmark = [pytest.mark.runtimes("5.2"), pytest.mark.mode("plain")]

ROW, IN_ROW = LANES & 48, LANES & 15
OUTSIDE = -1


def dpp_controls():
    yield "quad_perm:[2,0,3,3]", (LANES & 60) + np.array([2, 0, 3, 3])[LANES % 4]
    for n in (1, 4, 15):
        yield f"row_shl:{n}", np.where(n + IN_ROW < 16, LANES + n, OUTSIDE)
        yield f"row_shr:{n}", np.where(n <= IN_ROW, LANES - n, OUTSIDE)
        yield f"row_ror:{n}", ROW + (IN_ROW - n) % 16
        yield f"row_newbcast:{n}", ROW + n
    yield "wave_shl:1", LANES + 1
    yield "wave_shr:1", LANES - 1
    yield "wave_rol:1", (LANES + 1) % 64
    yield "wave_ror:1", (LANES - 1) % 64
    yield "row_mirror", LANES ^ 15
    yield "row_half_mirror", LANES ^ 7


def forms_of(operation, rng):
    """Yield both plain encodings, and a random one of each further kind."""

    def choose(*options):
        return options[rng.integers(len(options))]

    kinds = [kind for kind in operation.sources if kind != "u1"]
    is_comparison = operation.result == "u1"
    yield from (Form("_e32"), Form("_e64"))
    if is_comparison and rng.random() < 0.75:  # there are two hundred, and they are much alike
        return

    def constant(kind):
        return choose(0.5, -4.0, 1.0) if is_float(kind) else choose(0, 5, 64, -1, -16)

    operands = [choose("v", constant(kind)) for kind in kinds]
    operands[rng.integers(len(kinds))] = "s"
    yield Form(operands=tuple(operands))
    yield Form("_e32", operands=(100.0 if is_float(kinds[0]) else 0x1234,))
    if width(kinds[-1]) == width(operation.result) and "sad_pk" not in operation.name:
        yield Form(operands=("v",) * (len(kinds) - 1) + ("same",))

    signs = tuple(choose("neg", "abs", "neg abs") if is_float(kind) else "" for kind in kinds)
    signs = signs[:2] if operation.accumulates else signs
    if any(signs):
        yield Form(modifiers=signs)
    if operation.saturates or is_float(operation.result):
        yield Form(clamp=True)
    if operation.other_half == "kept" and width(kinds[0]) == 16:
        halves = rng.integers(2, size=len(kinds) + 1).tolist()
        yield from (Form(op_sel=tuple(halves)), Form(op_sel=tuple(1 - half for half in halves)))
    elif operation.name in ("v_pack_b32_f16", "v_mad_u32_u16", "v_mad_i32_i16"):
        yield from (Form(op_sel=(1, 0)), Form(op_sel=(0, 1)))

    def field(kind):
        return {"f32": "DWORD", "f16": choose("WORD_0", "WORD_1")}.get(kind, choose(*FIELDS))

    if len(kinds) <= 2 and "64" not in operation.kinds and operation.other_half == "zeroed":
        for _ in range(2):
            is_exact = not is_float(operation.result) and not operation.unspecified
            yield Form(
                "_sdwa",
                modifiers=tuple(sign or choose("", "sext") for sign in signs),
                fields=tuple(map(field, kinds)),
                result_field="DWORD" if operation.unspecified else field(operation.result),
                unused=choose("PAD", "PRESERVE", "SEXT" if is_exact else "PAD"),
            )
    if not is_comparison and not operation.carries:
        control = ("row_newbcast:3", ROW + 3) if "64" in operation.kinds else None
        dpp = Dpp(*(control or choose(*dpp_controls())), choose(15, 13), 14, choose(True, False))
        yield Form("_dpp", modifiers=signs[:2], dpp=dpp)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_operation_in_each_of_its_forms(cases, family):
    tried = [(each, form) for each in FAMILIES[family] for form in forms_of(each, cases.rng)]
    exists = accepted([text_of(*candidate) for candidate in tried])
    found = [candidate for candidate, is_real in zip(tried, exists, strict=True) if is_real]
    assert {each.name for each, _ in found} == {each.name for each in FAMILIES[family]}
    assert {form.suffix for _, form in found} >= {"_e32", "_e64"}
    for operation, form in found:
        add_case(cases.new(), operation, form)
    cases.check()


def test_every_dpp_control_and_sdwa_field(cases):
    controls = [Dpp(*control, zero_fill=fill) for control in dpp_controls() for fill in (0, 1)]
    controls += [
        Dpp("row_bcast:15", ROW - 1, rows=10),
        Dpp("row_bcast:31", LANES * 0 + 31, rows=12),
    ]
    controls += [Dpp("row_mirror", LANES ^ 15, rows=6, banks=9)]
    for dpp in controls:
        add_case(cases.new(), BY_NAME["v_sub_u32"], Form("_dpp", dpp=dpp))
        add_case(cases.new(), BY_NAME["v_mov_b32"], Form("_dpp", operands=("same",), dpp=dpp))
    for field in FIELDS:
        for unused in ("PAD", "SEXT", "PRESERVE"):
            form = Form("_sdwa", fields=("DWORD", field), result_field=field, unused=unused)
            add_case(cases.new(), BY_NAME["v_xor_b32"], form)
        for operands in (("s", "v"), ("v", "s"), (-2, "v")):
            form = Form("_sdwa", operands, modifiers=("sext", ""), fields=(field, field))
            add_case(cases.new(), BY_NAME["v_add_u32"], form)
    cases.check()


def test_the_float_mode_of_the_kernel_decides_on_denormals_and_output_factors(cases):
    names = "add_f32 mul_f32 fma_f32 max_f32 ldexp_f32 floor_f32 cmp_eq_f32 cvt_f32_f64 cvt_f64_f32"
    for name in (*names.split(), "add_f64", "mul_f16", "fma_f64"):
        add_case(cases.new(keeps_f32_denormals=False), BY_NAME[f"v_{name}"], Form())
    for factor in OUTPUT_FACTORS:
        for name in ("v_add_f32", "v_fma_f32", "v_cvt_f32_i32"):
            for ieee in (False, True):  # in the IEEE mode the factor is ignored
                w = cases.new(keeps_f32_denormals=False, ieee=ieee)
                add_case(w, BY_NAME[name], Form(factor=factor, clamp=factor == "div:2"))
    cases.check()


def with_floats(cases, kind, count):
    w = cases.new(vgprs=16)
    for position in range(count):
        w.set_bits(2 + 2 * position, operand_bits(w.rng, kind, w.shape, position), width(kind))
    return w, [from_bits(w.bits(2 + 2 * n, width(kind)), kind) for n in range(count)]


# The compiler's expansions of v2 / v4, which must round correctly.
DIVISIONS = {
    "f32": """v_div_scale_f32 v80, s[20:21], v4, v4, v2 | v_rcp_f32 v81, v80
        v_div_scale_f32 v82, vcc, v2, v4, v2 | v_fma_f32 v83, -v80, v81, 1.0
        v_fma_f32 v81, v83, v81, v81 | v_mul_f32 v83, v82, v81 | v_fma_f32 v84, -v80, v83, v82
        v_fma_f32 v83, v84, v81, v83 | v_fma_f32 v80, -v80, v83, v82
        v_div_fmas_f32 v80, v80, v81, v83 | v_div_fixup_f32 v0, v80, v4, v2""",
    "f64": """v_div_scale_f64 v[80:81], s[20:21], v[4:5], v[4:5], v[2:3]
        v_rcp_f64 v[82:83], v[80:81] | v_div_scale_f64 v[84:85], vcc, v[2:3], v[4:5], v[2:3]
        v_fma_f64 v[86:87], -v[80:81], v[82:83], 1.0 | v_fmac_f64 v[82:83], v[82:83], v[86:87]
        v_fma_f64 v[86:87], -v[80:81], v[82:83], 1.0 | v_fmac_f64 v[82:83], v[82:83], v[86:87]
        v_mul_f64 v[86:87], v[84:85], v[82:83] | v_fma_f64 v[80:81], -v[80:81], v[86:87], v[84:85]
        v_div_fmas_f64 v[80:81], v[80:81], v[82:83], v[86:87]
        v_div_fixup_f64 v[0:1], v[80:81], v[4:5], v[2:3]""",
}


def test_division_and_instructions_with_unusual_operands(cases):
    for kind, code in [*DIVISIONS.items()] * 20:
        w, (a, b) = with_floats(cases, kind, 2)
        w.vcc[:] = 0
        w.run(" | ".join([*map(str.strip, code.splitlines()), "s_mov_b64 vcc, 0"]))
        w.write(0, a / b, kind)
    for kind in ("f16", "f32"):
        for name, operands in (("madmk", "v2, {}, v4"), ("madak", "v2, v4, {}")):
            w, (a, b) = with_floats(cases, kind, 2)
            constant = np.full_like(a, 3.25)
            w.run(f"v_{name}_{kind} v0, {operands.format(hex(to_bits(3.25, kind)))}")
            sources = (a, constant, b) if name == "madmk" else (a, b, constant)
            if kind == "f16":
                w.write(0, 0, "u16", 16, unspecified=True)
            w.write(0, mad(*sources), kind, unspecified=meets_denormal(*sources))
    w, (a, b) = with_floats(cases, "f32", 2)
    w.run("v_cndmask_b32_e64 v0, -v2, |v4|, s[2:3]")
    w.write(0, np.where(lanes_of(w.scalar(2, 64)), abs(b), -a).view(np.uint32))
    w = cases.new()
    w.run("v_swap_b32 v0, v2")
    first, second = w.bits(0), w.bits(2)
    w.write(0, second)
    w.write(2, first)
    cases.check()
