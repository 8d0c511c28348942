"""The forms of a vector instruction: its encodings, kinds of operand and modifiers."""

from dataclasses import dataclass

import numpy as np
from sim.compute.instructions.values import (
    dtype,
    flush,
    from_bits,
    is_float,
    lanewise,
    limits,
    ones,
    operand_bits,
    to_bits,
    width,
)
from sim.compute.instructions.waves import LANES, lanes_of, mask_of

# The first bit and the size of what SDWA selects.
FIELDS = {f"BYTE_{n}": (8 * n, 8) for n in range(4)}
FIELDS |= {"WORD_0": (0, 16), "WORD_1": (16, 16), "DWORD": (0, 32)}
OUTPUT_FACTORS = {"mul:2": 2, "mul:4": 4, "div:2": 0.5}


@dataclass(frozen=True)
class Dpp:
    """Which lane each lane takes its first source from; outside 0 to 63 if there is none."""

    control: str
    lanes: np.ndarray
    rows: int = 15
    banks: int = 15
    zero_fill: bool = False


@dataclass(frozen=True)
class Form:
    """The result goes to v0, and the sources are in v2, v4 and v6 unless `operands` says else."""

    suffix: str = "_e64"
    operands: tuple = ()
    """For each source: "v", "s", "same" for the destination, or a constant."""
    modifiers: tuple = ()
    """For each source, any of "neg", "abs" and "sext" in one string."""
    clamp: bool = False
    factor: str = ""
    op_sel: tuple = ()
    """Which half each source and the result use."""
    fields: tuple = ()
    """SDWA's field of each source."""
    result_field: str = "DWORD"
    unused: str = "PAD"
    dpp: Dpp | None = None


def _at(values, position, default):
    return values[position] if position < len(values) else default


def _register(bank, number, kind):
    return f"{bank}[{number}:{number + 1}]" if width(kind) in (1, 64) else f"{bank}{number}"


def _operand(operation, form, position):
    if operation.accumulates and position == len(operation.sources) - 1:
        return "same"
    return _at(form.operands, position, "v")


def text_of(operation, form):
    """Return the instruction, which the target may well not have."""
    has_own_masks = form.suffix == "_e64"
    result_mask = "s[0:1]" if has_own_masks else "vcc"
    operands = [result_mask if operation.result == "u1" else _register("v", 0, operation.result)]
    if operation.carries:
        operands.append(result_mask)
    for position, kind in enumerate(operation.sources[: -1 if operation.accumulates else None]):
        operand, modifiers = _operand(operation, form, position), _at(form.modifiers, position, "")
        if kind == "u1":
            text = "s[6:7]" if has_own_masks else "vcc"
        elif operand == "same":
            text = _register("v", 0, kind)
        else:
            text = _register(operand, 2 + 2 * position, kind) if operand in ("v", "s") else operand
        for modifier in ("sext", "abs", "neg"):
            text = f"{modifier}({text})" if modifier in modifiers else text
        operands.append(str(text))
    words = [f"{operation.name}{form.suffix}", ", ".join(operands)]
    if form.op_sel:
        words.append(f"op_sel:[{','.join(map(str, form.op_sel))}]")
    if form.clamp:
        words.append("clamp")
    words.append(form.factor)
    if form.fields and operation.result != "u1":
        words.append(f"dst_sel:{form.result_field} dst_unused:UNUSED_{form.unused}")
    words += [f"src{position}_sel:{field}" for position, field in enumerate(form.fields)]
    if dpp := form.dpp:
        words.append(f"{dpp.control} row_mask:{dpp.rows} bank_mask:{dpp.banks}")
        words.append("bound_ctrl:1" if dpp.zero_fill else "")
    return " ".join(filter(None, words))


def _field(form, position, kind):
    if form.fields:
        return FIELDS[form.fields[position]]
    return 16 * _at(form.op_sel, position, 0), width(kind)


def _set_sources(w, operation, form):
    for position, kind in enumerate(operation.sources):
        if kind == "u1":
            continue
        operand, (shift, size) = _operand(operation, form, position), _field(form, position, kind)
        bits = operand_bits(w.rng, kind, w.shape, position)
        if operation.name == "v_perm_b32" and position == 2:
            bits[::2] = w.bits(6)[::2] & 0x0F0F0F0F
        register = 0 if operand == "same" else 2 + 2 * position
        w.set_bits(register, bits, min(size, width(kind)), shift)
        if operand == "s":
            w.set_scalar(register, w.rng.choice(bits.ravel(), len(w.s)), max(32, width(kind)))


def _source(w, operation, form, position):
    """Return a source's values, and the lanes that DPP lets write."""
    kind, operand = operation.sources[position], _operand(operation, form, position)
    modifiers, writes = _at(form.modifiers, position, ""), True
    if kind == "u1":
        return lanes_of(w.scalar(6, 64) if form.suffix == "_e64" else w.vcc).astype(int), writes
    if operand == "s":
        bits = w.scalar(2 + 2 * position, width(kind))[:, None].repeat(64, axis=1)
    elif isinstance(operand, str):
        bits = w.bits(0 if operand == "same" else 2 + 2 * position, width(kind))
    else:
        bits = np.full(w.shape, to_bits(operand, kind))
    if (dpp := form.dpp) and position == 0:
        exists = (dpp.lanes >= 0) & (dpp.lanes < 64) & w.active[:, dpp.lanes % 64]
        bits = np.where(exists, bits[:, dpp.lanes % 64], 0)
        enabled = (dpp.rows >> LANES // 16 & dpp.banks >> LANES // 4 % 4 & 1).astype(bool)
        writes = enabled & (exists | dpp.zero_fill)
    shift, size = _field(form, position, kind)
    bits = bits >> shift & ones(size)
    if "sext" in modifiers:
        bits = to_bits(from_bits(bits, f"i{size}"), "u32")
    if "abs" in modifiers:
        bits &= ones(width(kind) - 1)
    if "neg" in modifiers:
        bits ^= 1 << width(kind) - 1
    values = from_bits(bits, kind)
    return flush(values) if kind == "f32" and not w.frame.keeps_f32_denormals else values, writes


def evaluate(operation, sources):
    if operation.result == "u1" or any(map(is_float, operation.kinds.split())):
        return np.asarray(operation.function(*sources))
    return lanewise(operation.function, *sources)


def clamped(values, kind):
    """Apply `clamp`. It may leave either zero, so compare floats with a tiny `error`."""
    if is_float(kind):
        return np.clip(np.nan_to_num(values.astype(dtype(kind))), 0, 1)
    return np.clip(values, *limits(kind))


def add_case(w, operation, form):
    """Make the waves a case of this form of an operation."""
    _set_sources(w, operation, form)
    w.run(text_of(operation, form))
    read = [_source(w, operation, form, position) for position in range(len(operation.sources))]
    sources, writes = [values for values, _ in read], read[0][1]
    values, kind = evaluate(operation, sources), operation.result

    if kind == "u1" or operation.carries:
        bits = values if kind == "u1" else values >> width(kind) & 1
        mask = mask_of(bits.astype(bool) & w.active)
        if form.suffix == "_e64":
            w.set_scalar(0, mask, 64)
        else:
            w.vcc[:] = mask
        if operation.name.startswith("v_cmpx"):
            w.exec[:] = mask
    if kind == "u1":
        return

    unspecified = operation.unspecified(*sources) if operation.unspecified else False
    error = operation.error
    if kind == "f32" and not w.frame.keeps_f32_denormals:
        values = values.astype(np.float32)
        unspecified |= abs(values) == np.finfo(np.float32).tiny  # it may have been rounded up
        if form.factor and not w.frame.ieee:
            unspecified |= np.isinf(values) | (abs(values) < 2 * np.finfo(np.float32).tiny)
            values = values * OUTPUT_FACTORS[form.factor]
        values = flush(values)
    if form.clamp:
        values, error = clamped(values, kind), error + 5e-324
    tolerance = {"ulps": operation.ulps, "error": error, "unspecified": unspecified}
    _expect(w, operation, form, values, writes, tolerance)


def _expect(w, operation, form, values, writes, tolerance):
    kind, shift = operation.result, 0
    if form.fields:
        shift, size = FIELDS[form.result_field]
        if form.unused != "PRESERVE" or size == 32:
            w.write(0, 0)
        if size < width(kind):
            kind, values = f"u{size}", to_bits(values, kind)
        if form.unused == "SEXT":
            w.write(0, from_bits(to_bits(values, kind), f"i{size}").astype(int) << shift)
    elif width(kind) == 16:
        shift = 16 * _at(form.op_sel, len(operation.sources), 0)
        if operation.other_half != "kept":
            is_open = operation.other_half == "unspecified"
            w.write(0, 0, "u16", 16 - shift, writes, unspecified=is_open)
    w.write(0, values, kind, shift, writes, **tolerance)
