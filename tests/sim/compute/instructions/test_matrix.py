"""Every MFMA shape. The layouts are those that AMD's matrix instruction calculator gives."""

import re

import numpy as np
import pytest
from sim.compute.instructions.waves import ALL_LANES, LANES

pytestmark = [pytest.mark.runtimes("5.2"), pytest.mark.mode("plain")]

# The shapes of each pair of types, with the number of blocks that one instruction multiplies.
SHAPES = {
    ("f32", "f32"): {"32x32x1": 2, "16x16x1": 4, "4x4x1": 16, "32x32x2": 1, "16x16x4": 1},
    ("f32", "f16"): {"32x32x4": 2, "16x16x4": 4, "4x4x4": 16, "32x32x8": 1, "16x16x16": 1},
    ("f32", "bf16_1k"): {"32x32x4": 2, "16x16x4": 4, "4x4x4": 16, "32x32x8": 1, "16x16x16": 1},
    ("f32", "bf16"): {"32x32x2": 2, "16x16x2": 4, "4x4x2": 16, "32x32x4": 1, "16x16x8": 1},
    ("i32", "i8"): {"32x32x4": 2, "16x16x4": 4, "4x4x4": 16, "32x32x8": 1, "16x16x16": 1},
    ("f64", "f64"): {"16x16x4": 1, "4x4x4": 4},
}
DTYPES = {"f16": "f2", "f32": "f4", "f64": "f8", "i8": "i1", "i32": "i4"}
# For each value of blgp, the lane from which each lane's part of B comes.
B_LANES = [LANES, LANES % 32, LANES % 32 + 32, (LANES + 16) % 64]
B_LANES += [LANES % 16 + 16 * group for group in range(4)]
WAVES = 3


def registers_of(items, kind):
    """Turn values by wave, lane and item into words by wave, register and lane."""
    if kind.startswith("bf16"):
        items = (items.astype("f4").view("u4") >> 16).astype("u2")
    else:
        items = items.astype(DTYPES[kind])
    return np.ascontiguousarray(items).view("u4").transpose(0, 2, 1)


def input_places(blocks, side, depth):
    """Return the lane and the item of each element [block, row or column, k]."""
    block, row, k = np.indices((blocks, side, depth))
    in_lane = depth * side * blocks // 64
    return row + side * (block + blocks * (k // in_lane)), k % in_lane


def output_places(blocks, side, height):
    """Return the lane and the item of each element [block, row, column]."""
    block, row, column = np.indices((blocks, side, side))
    side_by_side, stacked = -(-64 * height // side**2), 64 // side
    lane = column + side * (block % side_by_side + side_by_side * (row // height % stacked))
    return lane, block * (side**2 // 64) + row // (height * stacked) * height + row % height


def add_case(w, kinds, shape, banks="vva", cbsz=0, abid=0, blgp=0, addend=32):
    """`banks` are those of A, B and the result. `addend` is a register, or a constant as text."""
    (result, source), blocks = kinds, SHAPES[kinds][shape]
    side, _, depth = map(int, re.findall(r"\d+", shape))
    # Every sum is exact, so the order of the additions does not matter.
    scale = 1 if source == "i8" else 1 / 8
    a, b = w.rng.integers(-128, 128, (2, WAVES, 64, depth * side * blocks // 64)) * scale
    c = w.rng.integers(-9999, 9999, (WAVES, 64, blocks * side**2 // 64)) * scale

    def put(bank, first, items, kind):
        words = registers_of(items, kind)
        count = words.shape[1]
        getattr(w, bank)[:, first : first + count] = words
        return f"{bank}[{first}:{first + count - 1}]"

    operands = [put(banks[2], 0, c[..., ::-1], result)]
    operands += [put(banks[0], 64, a, source), put(banks[1], 66, b, source)]
    if isinstance(addend, str):
        c[:] = float(addend)
    operands.append(addend if isinstance(addend, str) else put(banks[2], addend, c, result))
    w.exec[:] = ALL_LANES
    options = f"cbsz:{cbsz} abid:{abid} blgp:{blgp}"
    w.run(f"v_mfma_{result}_{shape}{source} {', '.join(operands)} {options} | s_nop 15 | s_nop 2")

    lanes, items = input_places(blocks, side, depth)
    left = a[:, lanes, items][:, (np.arange(blocks) >> cbsz << cbsz) + abid]
    right = b[:, B_LANES[blgp][lanes], items]
    lanes, items = output_places(blocks, side, 1 if result == "f64" else 4)
    c[:, lanes, items] += np.einsum("wbik,wbjk->wbij", left, right)
    put(banks[2], 0, c, result)


def test_every_shape_with_its_broadcasts(cases):
    def new():
        return cases.new(waves=WAVES, vgprs=68, agprs=68)

    for kinds, shapes in SHAPES.items():
        for shape, blocks in shapes.items():
            add_case(new(), kinds, shape)
            add_case(new(), kinds, shape, banks="aav", addend=0)
            add_case(new(), kinds, shape, banks="ava", addend="2" if "i8" in kinds else "2.0")
            if "f64" in kinds:  # these have no broadcasts
                continue
            for blgp in range(1, 8):
                cbsz = blgp % blocks.bit_length()
                abid = int(cases.rng.integers(1 << cbsz))
                add_case(new(), kinds, shape, cbsz=cbsz, abid=abid, blgp=blgp)
    cases.check()
