"""The types of operands, named as in "f32", with their bit patterns and awkward values."""

from functools import cache

import numpy as np


def width(kind):
    return int(kind[1:])


def is_float(kind):
    return kind[0] == "f"


def dtype(kind):
    return np.dtype(f"{kind[0]}{width(kind) // 8}")


def ones(count):
    return (1 << count) - 1


def signed(value, bits):
    """Return the low bits of a Python integer as a signed number."""
    return (value & ones(bits)) - ((value >> (bits - 1) & 1) << bits)


def limits(kind):
    lowest = -(1 << width(kind) - 1) if kind[0] == "i" else 0
    return lowest, lowest + ones(width(kind))


def from_bits(bits, kind):
    """Return the values that the low bits of each element stand for."""
    return np.asarray(bits).astype(f"u{width(kind) // 8}").view(dtype(kind))


def to_bits(values, kind):
    """Return values as 64-bit patterns. Floats are rounded to `kind`, and integers wrap."""
    values = np.asarray(values)
    if values.dtype == object:
        return (values & ones(width(kind))).astype(np.uint64)
    return values.astype(dtype(kind)).view(f"u{width(kind) // 8}").astype(np.uint64)


def is_denormal(values):
    return (values != 0) & (abs(values) < np.finfo(values.dtype).tiny)


def flush(values):
    return np.where(is_denormal(values), np.copysign(values.dtype.type(0), values), values)


def is_signalling(values):
    quiet = 1 << np.finfo(values.dtype).nmant - 1
    return np.isnan(values) & (values.view(f"u{values.itemsize}") & quiet == 0)


@cache
def edges(kind):
    """Return the bit patterns at which operations on this type tend to go wrong."""
    bits = width(kind)
    if not is_float(kind):
        top, half = 1 << bits - 1, 1 << bits // 2
        numbers = [0, 1, 2, 7, 8, bits - 1, bits, bits + 1, 255, half - 1, half, half // 2]
        numbers += [top - 1, top, top + 1, top >> 8, -1, -2, -half, ones(bits) // 3]
        return to_bits(np.array(numbers, object), kind)
    info = np.finfo(dtype(kind))
    either_sign = [0, 1, 0.5, 2.5, np.inf, info.max, info.tiny, info.smallest_subnormal]
    numbers = [*either_sign, *(-float(number) for number in either_sign), 1 + info.eps, np.nan]
    numbers += [-1.5, 2.0 ** (15 if bits == 16 else 31), -info.eps / 8]
    return np.append(to_bits(numbers, kind), to_bits([np.inf], kind) + 1)  # a signalling NaN


def random_bits(rng, kind, count):
    """Return a mix of arbitrary patterns and of numbers of moderate size."""
    arbitrary = rng.integers(0, 1 << width(kind), count, np.uint64)
    if is_float(kind):
        scale = 2.0 ** rng.choice([-3, 0, 0, 3, 7, 12 if kind == "f16" else 31], count)
        moderate = to_bits(rng.normal(size=count) * scale, kind)
    else:
        moderate = to_bits(rng.integers(-40, 70, count), kind)
    return np.where(rng.random(count) < 0.5, arbitrary, moderate)


def operand_bits(rng, kind, shape, position):
    """Return inputs for a source. Those at positions 0 and 1 meet in every pair of edge values."""
    bits, special = random_bits(rng, kind, np.prod(shape)), edges(kind)
    count = len(special)
    if position < 2:
        first = np.tile(special, count) if position else np.repeat(special, count)
    else:
        first = rng.choice(special, count * count)
    bits[: len(first)] = first
    return bits.reshape(shape)


def lanewise(function, *arrays):
    """Apply a function of Python integers to each element."""
    return np.frompyfunc(function, len(arrays), 1)(*(array.astype(object) for array in arrays))
