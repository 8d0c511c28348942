"""What each vector instruction computes in one lane, after AMD's CDNA2 manual.

A function of integers alone takes Python integers and returns the exact result. Any other takes
numpy arrays, and its result is rounded to the destination's type.
"""

import ctypes
import operator
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sim.compute.instructions.values import (
    dtype,
    flush,
    is_denormal,
    is_signalling,
    limits,
    ones,
    signed,
    to_bits,
)

LIBM = ctypes.CDLL("libm.so.6")
for _function, _type in ((LIBM.fma, ctypes.c_double), (LIBM.fmaf, ctypes.c_float)):
    _function.restype, _function.argtypes = _type, [_type] * 3


@dataclass
class Operation:
    name: str
    kinds: str
    """The types of the result and the sources. "u1" is a lane's bit of a mask."""
    function: Callable
    carries: bool = False
    """Whether the bit above the result goes to a mask."""
    accumulates: bool = False
    """Whether the last source is the destination."""
    saturates: bool = False
    """Whether `clamp` limits an integer result to its type."""
    other_half: str = "zeroed"
    """Of a 16-bit result's register: "zeroed", "kept" or "unspecified"."""
    ulps: int = 0
    error: float = 0
    unspecified: Callable | None = None
    """Given the sources, the lanes for which nothing is promised."""

    def __post_init__(self):
        self.result, *self.sources = self.kinds.split()


def fma(a, b, c):
    if a.dtype == np.float16:
        return a.astype(float) * b + c
    function = LIBM.fma if a.dtype == np.float64 else LIBM.fmaf
    return np.frompyfunc(function, 3, 1)(a, b, c).astype(a.dtype)


def mad(a, b, c):
    """Unlike `fma`, it rounds the product, and never has denormals."""
    return flush(flush(flush(a) * flush(b)) + flush(c))


def meets_denormal(a, b, c):
    steps = a, b, c, a * b, a * b + c
    return np.any([(step != 0) & (abs(step) <= np.finfo(a.dtype).tiny) for step in steps], axis=0)


def legacy_product(a, b):
    return np.where((a == 0) | (b == 0), 0, a * b)


def minimum(a, b):
    smaller = np.where(a == b, np.where(np.signbit(a), a, b), np.where(np.isnan(b) | (a < b), a, b))
    return np.where(is_signalling(a) | is_signalling(b), np.nan, smaller)


def maximum(a, b):
    return -minimum(-a, -b)


def median(a, b, c):
    has_nan = np.isnan(a) | np.isnan(b) | np.isnan(c)
    return np.where(has_nan, minimum(minimum(a, b), c), np.sort([a, b, c], axis=0)[1])


def has_both_zeros(*sources):
    zeros = np.array(sources) == 0
    return (zeros & np.signbit(sources)).any(axis=0) & (zeros & ~np.signbit(sources)).any(axis=0)


def fract(a):
    return np.minimum(a - np.floor(a), np.nextafter(a.dtype.type(1), a.dtype.type(0)))


def ldexp(a, exponent):
    return np.ldexp(a.astype(float), np.clip(exponent, -5000, 5000))


def truncated(kind):
    return lambda a: np.clip(np.nan_to_num(np.trunc(a.astype(float))), *limits(kind)).astype(int)


def normalized(a, kind):
    lowest, highest = limits(kind)
    return np.rint(np.clip(np.nan_to_num(a.astype(float)), -(lowest < 0), 1) * highest).astype(int)


def toward_zero_f16(a):
    nearest = a.astype(np.float16)
    return np.where(abs(nearest) > abs(a), np.nextafter(nearest, np.float16(0)), nearest)


def pair(low, high, kind):
    return to_bits(low, kind) | to_bits(high, kind) << 16


def parts(value, bits, count=None, is_signed=False):
    found = [value >> bits * n & ones(bits) for n in range(count or 32 // bits)]
    return [signed(part, bits) for part in found] if is_signed else found


def joined(values, bits):
    return sum((value & ones(bits)) << bits * n for n, value in enumerate(values))


def sad(a, b, bits=8, masked=False):
    pairs = zip(parts(a, bits), parts(b, bits), strict=True)
    return sum(abs(x - y) for x, y in pairs if y or not masked)


def quad_sad(a, b, c, masked):
    return joined([sad(a >> 8 * n, b, 8, masked) + x for n, x in enumerate(parts(c, 16, 4))], 16)


def dot(bits, is_signed):
    def function(a, b, c):
        return c + sum(map(operator.mul, *(parts(x, bits, None, is_signed) for x in (a, b))))

    return function


def permute(a, b, selectors):
    data = parts(a << 32 | b, 8, 8)
    choices = [*data, *(255 * (data[n] >> 7) for n in (1, 3, 5, 7)), 0, 255]
    return joined([choices[min(selector, 13)] for selector in parts(selectors, 8)], 8)


def lerp(a, b, c):
    triples = zip(parts(a, 8), parts(b, 8), parts(c, 8), strict=True)
    return joined([(x + y + (z & 1)) // 2 for x, y, z in triples], 8)


def limited(value, kind):
    return min(max(value, limits(kind)[0]), limits(kind)[1])


def fix_up(quotient, divisor, dividend):
    special = ~np.isfinite(divisor) | ~np.isfinite(dividend) | (divisor == 0) | (dividend == 0)
    return np.where(special, dividend / divisor, np.copysign(quotient, dividend / divisor))


def quotient_is_extreme(quotient, divisor, dividend):
    exact = abs(dividend.astype(np.longdouble) / divisor)
    return ~np.isfinite(quotient) | (exact > 0) & (exact < np.finfo(divisor.dtype).tiny)


def cube(choices):
    def function(x, y, z):
        on_z, on_y = (abs(z) >= abs(x)) & (abs(z) >= abs(y)), abs(y) >= abs(x)
        faces = [on_z & (z < 0), on_z, on_y & (y < 0), on_y, x < 0, True]
        return np.select(faces, choices(x, y, z))

    return function


def integer_operations():
    op, words, three = Operation, "u32 u32 u32", "u32 u32 u32 u32"
    yield op("v_mov_b32", "u32 u32", lambda a: a)
    yield op("v_not_b32", "u32 u32", lambda a: ~a)
    yield op("v_bfrev_b32", "u32 u32", lambda a: int(f"{a:032b}"[::-1], 2))
    yield op("v_ffbh_u32", "u32 u32", lambda a: 32 - a.bit_length() if a else -1)
    yield op("v_ffbh_i32", "u32 i32", lambda a: 32 - max(a, ~a).bit_length() if a * ~a else -1)
    yield op("v_ffbl_b32", "u32 u32", lambda a: (a & -a).bit_length() - 1)
    yield op("v_cndmask_b32", "u32 u32 u32 u1", lambda a, b, c: b if c else a)
    yield op("v_and_b32", words, operator.and_)
    yield op("v_or_b32", words, operator.or_)
    yield op("v_xor_b32", words, operator.xor)
    yield op("v_xnor_b32", words, lambda a, b: ~(a ^ b))
    yield op("v_bcnt_u32_b32", words, lambda a, b: a.bit_count() + b)
    yield op("v_bfm_b32", words, lambda a, b: ones(a % 32) << b % 32)
    yield op("v_mul_lo_u32", words, operator.mul)
    yield op("v_mul_lo_u16", "u16 u16 u16", operator.mul)
    sums = {"add": operator.add, "sub": operator.sub, "subrev": lambda a, b: b - a}
    for name, function in sums.items():
        yield op(f"v_{name}_co_u32", words, function, carries=True, saturates=True)
        for kind in ("u32", "u16"):
            yield op(f"v_{name}_{kind}", f"{kind} " * 3, function, saturates=True)
        for kind in ("i32", "i16") if name != "subrev" else ():
            yield op(
                f"v_{name}_{kind}", f"{kind} " * 3, function, saturates=True, other_half="kept"
            )
    yield op("v_addc_co_u32", f"{words} u1", lambda a, b, c: a + b + c, carries=True)
    yield op("v_subb_co_u32", f"{words} u1", lambda a, b, c: a - b - c, carries=True)
    yield op("v_subbrev_co_u32", f"{words} u1", lambda a, b, c: b - a - c, carries=True)
    for n in (16, 32, 64):
        count = f"u{min(n, 32)}"
        yield op(f"v_lshlrev_b{n}", f"u{n} {count} u{n}", lambda a, b, n=n: b << a % n)
        yield op(f"v_lshrrev_b{n}", f"u{n} {count} u{n}", lambda a, b, n=n: b >> a % n)
        yield op(f"v_ashrrev_i{n}", f"i{n} {count} i{n}", lambda a, b, n=n: b >> a % n)
    for kind in ("u16", "i16", "u32", "i32"):
        for name, function in (("min", min), ("max", max)):
            yield op(f"v_{name}_{kind}", f"{kind} " * 3, function)
            yield op(f"v_{name}3_{kind}", f"{kind} " * 4, function, other_half="kept")
        yield op(f"v_med3_{kind}", f"{kind} " * 4, lambda *all: sorted(all)[1], other_half="kept")
    yield from multiplications("u", lambda a: a & ones(24))
    yield from multiplications("i", lambda a: signed(a, 24))
    yield op("v_bfe_u32", three, lambda a, b, c: a >> b % 32 & ones(c % 32))
    yield op("v_bfe_i32", "i32 i32 u32 u32", lambda a, b, c: c % 32 and signed(a >> b % 32, c % 32))
    yield op("v_bfi_b32", three, lambda a, b, c: a & b | ~a & c)
    yield op("v_alignbit_b32", three, lambda a, b, c: (a << 32 | b) >> c % 32)
    yield op("v_alignbyte_b32", three, lambda a, b, c: (a << 32 | b) >> 8 * (c % 4))
    yield op("v_perm_b32", three, permute)
    yield op("v_lerp_u8", three, lerp)
    yield op("v_xad_u32", three, lambda a, b, c: (a ^ b) + c)
    yield op("v_lshl_add_u32", three, lambda a, b, c: (a << b % 32) + c)
    yield op("v_add_lshl_u32", three, lambda a, b, c: a + b << c % 32)
    yield op("v_add3_u32", three, lambda a, b, c: a + b + c)
    yield op("v_lshl_or_b32", three, lambda a, b, c: a << b % 32 | c)
    yield op("v_and_or_b32", three, lambda a, b, c: a & b | c)
    yield op("v_or3_b32", three, lambda a, b, c: a | b | c)
    yield op("v_sad_u8", three, lambda a, b, c: sad(a, b) + c, saturates=True)
    yield op("v_sad_hi_u8", three, lambda a, b, c: (sad(a, b) << 16) + c, saturates=True)
    yield op("v_sad_u16", three, lambda a, b, c: sad(a, b, 16) + c, saturates=True)
    yield op("v_sad_u32", three, lambda a, b, c: abs(a - b) + c, saturates=True)
    yield op("v_msad_u8", three, lambda a, b, c: sad(a, b, masked=True) + c, saturates=True)
    yield op("v_qsad_pk_u16_u8", "u64 u64 u32 u64", lambda *all: quad_sad(*all, masked=False))
    yield op("v_mqsad_pk_u16_u8", "u64 u64 u32 u64", lambda *all: quad_sad(*all, masked=True))
    yield op(
        "v_sat_pk_u8_i16",
        "u16 u32",
        lambda a: joined([limited(half, "u8") for half in parts(a, 16, is_signed=True)], 8),
        other_half="unspecified",
    )
    for count, bits in ((2, 16), (4, 8), (8, 4)):
        for s in "iu":
            name, function = f"v_dot{count}_{s}32_{s}{bits}", dot(bits, s == "i")
            yield op(name, f"{s}32 u32 u32 {s}32", function, saturates=True)
        yield op(f"v_dot{count}c_i32_i{bits}", "i32 u32 u32 i32", dot(bits, True), accumulates=True)


def multiplications(s, low24):
    op, word, half = Operation, f"{s}32 ", f"{s}16 "

    def multiply_add(a, b, c):
        return a * b + c

    yield op(f"v_mul_hi_{s}32", word * 3, lambda a, b: a * b >> 32)
    yield op(f"v_mul_{s}32_{s}24", word * 3, lambda a, b: low24(a) * low24(b), saturates=True)
    yield op(f"v_mul_hi_{s}32_{s}24", word * 3, lambda a, b: low24(a) * low24(b) >> 32)
    yield op(
        f"v_mad_{s}32_{s}24", word * 4, lambda a, b, c: low24(a) * low24(b) + c, saturates=True
    )
    yield op(f"v_mad_{s}64_{s}32", f"{s}64 {word * 2} {s}64", multiply_add, carries=True)
    yield op(f"v_mad_{s}32_{s}16", word + half * 2 + word, multiply_add, saturates=True)
    yield op(f"v_mad_{s}16", half * 4, multiply_add, saturates=True, other_half="kept")
    yield op(f"v_mad_legacy_{s}16", half * 4, multiply_add, saturates=True)
    yield op(
        f"v_cvt_pk_{s}16_{s}32",
        f"u32 {word * 2}",
        lambda *both: joined([limited(value, f"{s}16") for value in both], 16),
    )


def float_operations(kind):
    op, one, two, three = Operation, f"{kind} " * 2, f"{kind} " * 3, f"{kind} " * 4
    exponent = "i16" if kind == "f16" else "i32"
    yield op(f"v_add_{kind}", two, np.add)
    yield op(f"v_mul_{kind}", two, np.multiply)
    yield op(f"v_min_{kind}", two, minimum)
    yield op(f"v_max_{kind}", two, maximum)
    yield op(f"v_fma_{kind}", three, fma, other_half="kept")
    yield op(f"v_ldexp_{kind}", f"{one} {exponent}", ldexp)
    yield op(f"v_fract_{kind}", one, fract)
    yield op(f"v_frexp_mant_{kind}", one, lambda a: np.frexp(a)[0])
    yield op(
        f"v_frexp_exp_{exponent}_{kind}",
        f"{exponent} {kind}",
        lambda a: np.where(np.isfinite(a), np.frexp(a)[1], 0),
    )
    yield op(
        f"v_div_fixup_{kind}", three, fix_up, other_half="kept", unspecified=quotient_is_extreme
    )
    for name, function in {"trunc": np.trunc, "ceil": np.ceil, "floor": np.floor}.items():
        yield op(f"v_{name}_{kind}", one, function)
    yield op(f"v_rndne_{kind}", one, np.rint)

    def approximate(name, function):
        # In single precision these take denormals for zero, and give none.
        cut = flush if kind == "f32" else np.asarray

        def rounded(a):
            return cut(function(cut(a).astype(float)).astype(a.dtype))

        return op(f"v_{name}_{kind}", one, rounded, ulps=2 if kind == "f64" else 1)

    yield approximate("rcp", np.reciprocal)
    yield approximate("sqrt", np.sqrt)
    yield approximate("rsq", lambda a: 1 / np.sqrt(a))
    if kind != "f16":
        yield op(f"v_fmac_{kind}", three, fma, accumulates=True)
    if kind == "f64":
        return
    yield approximate("exp", np.exp2)
    yield approximate("log", np.log2)
    if kind == "f32":
        yield approximate("rcp_iflag", np.reciprocal)
    for name, function in (("sin", np.sin), ("cos", np.cos)):
        yield op(
            f"v_{name}_{kind}",
            one,
            lambda a, function=function: function(2 * np.pi * a.astype(float)),
            error=4 * float(np.finfo(dtype(kind)).eps),
            unspecified=lambda a: np.isfinite(a) & (abs(a) > 256),
        )
    yield op(f"v_sub_{kind}", two, np.subtract)
    yield op(f"v_subrev_{kind}", two, lambda a, b: b - a)
    yield op(f"v_min3_{kind}", three, lambda a, b, c: minimum(minimum(a, b), c), other_half="kept")
    yield op(f"v_max3_{kind}", three, lambda a, b, c: maximum(maximum(a, b), c), other_half="kept")
    yield op(f"v_med3_{kind}", three, median, other_half="kept", unspecified=has_both_zeros)
    doubt = {"unspecified": meets_denormal} if kind == "f16" else {}
    yield op(f"v_mad_{kind}", three, mad, other_half="kept", **doubt)
    yield op(f"v_mac_{kind}", three, mad, accumulates=True, other_half="unspecified", **doubt)


def other_float_operations():
    op, singles, halves = Operation, "f32 " * 4, "f16 " * 4
    yield op("v_fma_legacy_f16", halves, fma)
    yield op("v_mad_legacy_f16", halves, mad, unspecified=meets_denormal)
    yield op("v_div_fixup_legacy_f16", halves, fix_up, unspecified=quotient_is_extreme)
    yield op("v_mul_legacy_f32", "f32 f32 f32", legacy_product)
    yield op(
        "v_mad_legacy_f32",
        singles,
        lambda a, b, c: legacy_product(a, b) + c,
        unspecified=meets_denormal,
    )
    for name, choices in {
        "id": lambda x, y, z: [5.0, 4.0, 3.0, 2.0, 1.0, 0.0],
        "sc": lambda x, y, z: [-x, x, x, x, z, -z],
        "tc": lambda x, y, z: [-y, -y, -z, z, -y, -y],
        "ma": lambda x, y, z: [2 * z, 2 * z, 2 * y, 2 * y, 2 * x, 2 * x],
    }.items():
        yield op(
            f"v_cube{name}_f32",
            singles,
            cube(choices),
            unspecified=lambda *all: is_denormal(np.array(all)).any(axis=0),
        )


def conversions():
    op = Operation
    for number, integers in (("f16", "i16 u16"), ("f32", "i32 u32"), ("f64", "i32 u32")):
        for integer in integers.split():
            yield op(f"v_cvt_{number}_{integer}", f"{number} {integer}", lambda a: a.astype(float))
            yield op(f"v_cvt_{integer}_{number}", f"{integer} {number}", truncated(integer))
    for to, start in (("f16", "f32"), ("f32", "f16"), ("f32", "f64"), ("f64", "f32")):
        yield op(f"v_cvt_{to}_{start}", f"{to} {start}", lambda a: a)
    for n in range(4):
        yield op(f"v_cvt_f32_ubyte{n}", "f32 u32", lambda a, n=n: a >> 8 * n & 255)
    yield op("v_cvt_off_f32_i4", "f32 i32", lambda a: (a << 28 >> 28) / 16)
    for name, bias in (("flr", 0), ("rpi", 0.5)):
        yield op(
            f"v_cvt_{name}_i32_f32",
            "i32 f32",
            lambda a, bias=bias: truncated("i32")(np.floor(a.astype(float) + bias)),
            # The manual leaves open whether the sum is rounded.
            unspecified=lambda a, bias=bias: (
                np.isnan(a) | (np.floor(a + bias) != np.floor(a.astype(float) + bias))
            ),
        )
    yield op("v_pack_b32_f16", "u32 f16 f16", lambda a, b: pair(a, b, "f16"), unspecified=any_nan)
    yield op(
        "v_cvt_pkrtz_f16_f32",
        "u32 f32 f32",
        lambda a, b: pair(toward_zero_f16(a), toward_zero_f16(b), "f16"),
        unspecified=any_nan,
    )
    for to in ("i16", "u16"):
        yield op(f"v_cvt_norm_{to}_f16", f"{to} f16", lambda a, to=to: normalized(a, to))
        for start in ("f16", "f32"):
            yield op(
                f"v_cvt_pknorm_{to}_{start}",
                f"u32 {start} {start}",
                lambda a, b, to=to: pair(normalized(a, to), normalized(b, to), to),
            )
    yield op(
        "v_cvt_pk_u8_f32",
        "u32 f32 u32 u32",
        lambda a, b, c: c & ~(255 << b % 4 * 8) | truncated("u8")(a) << b % 4 * 8,
        unspecified=lambda a, b, c: np.trunc(a) != np.rint(a),  # the manual names no rounding
    )


def any_nan(*sources):
    return np.isnan(sources).any(axis=0)


def is_of_class(a, mask):
    magnitude = np.select([np.isinf(a), is_denormal(a), a == 0], [3, 1, 0], 2)
    number = np.where(np.signbit(a), 5 - magnitude, 6 + magnitude)
    return mask >> np.select([is_signalling(a), np.isnan(a)], [0, 1], number) & 1


def comparisons():
    # A relation's number has a bit for each of: less, equal, greater and unordered.
    of_floats = "f lt eq le gt lg ge o u nge nlg ngt nle neq nlt tru"
    for kind in (f"{letter}{bits}" for letter in "fiu" for bits in (16, 32, 64)):
        for number, name in enumerate(
            (of_floats if kind[0] == "f" else "f lt eq le gt ne ge t").split()
        ):

            def holds(a, b, number=number):
                return number >> 3 - 3 * (a < b) - 2 * (a == b) - 1 * (a > b) & 1

            for prefix in ("v_cmp", "v_cmpx"):
                yield Operation(f"{prefix}_{name}_{kind}", f"u1 {kind} {kind}", holds)
        for prefix in ("v_cmp", "v_cmpx") if kind[0] == "f" else ():
            yield Operation(f"{prefix}_class_{kind}", f"u1 {kind} u32", is_of_class)


FAMILIES = {
    "integer": list(integer_operations()),
    "f16": list(float_operations("f16")),
    "f32": [*float_operations("f32"), *other_float_operations()],
    "f64": list(float_operations("f64")),
    "conversion": list(conversions()),
    "comparison": list(comparisons()),
}
BY_NAME = {operation.name: operation for family in FAMILIES.values() for operation in family}
