"""Instructions that move data between lanes, or between registers that are chosen at run time."""

import numpy as np
import pytest
from sim.compute.instructions.waves import LANES

pytestmark = [pytest.mark.runtimes("5.2"), pytest.mark.mode("plain")]

SWIZZLES = {
    "QUAD_PERM,3,0,0,2": (LANES & 60) + np.array([3, 0, 0, 2])[LANES % 4],
    "SWAP,1": LANES ^ 1,
    "SWAP,16": LANES ^ 16,
    "REVERSE,32": LANES ^ 31,
    "BROADCAST,8,5": LANES & 56 | 5,
    'BITMASK_PERM,"01pip"': (LANES & 39 | 8) ^ 2,
}


def gathered(w, register, lanes):
    """Return what each lane reads from another, which is zero if that one is inactive."""
    lanes = np.broadcast_to(lanes, w.shape).astype(int)
    return np.take_along_axis(w.bits(register) * w.active, lanes, axis=1)


def test_data_moves_between_lanes(cases):
    waves = np.arange(12)
    w = cases.new()
    w.exec[-1] = 0
    w.run("v_readfirstlane_b32 s0, v2")
    w.s[:, 0] = w.v[waves, 2, w.active.argmax(axis=1)]
    for lane, of in (("s2", lambda w: w.s[:, 2] % 64), ("m0", lambda w: w.m0 % 64), ("63", None)):
        w = cases.new()  # these two ignore EXEC
        w.run(f"v_readlane_b32 s0, v2, {lane}")
        w.s[:, 0] = w.v[waves, 2, of(w) if of else 63]
        w = cases.new()
        w.run(f"v_writelane_b32 v0, {7 if of else 's4'}, {lane}")
        w.v[waves, 0, of(w) if of else 63] = 7 if of else w.s[:, 4]

    below = (np.uint64(1) << LANES.astype(np.uint64)) - 1
    for half, shift in (("lo", 0), ("hi", 32)):
        w = cases.new()
        w.run(f"v_mbcnt_{half}_u32_b32 v0, v2, v4")
        w.write(0, np.bitwise_count(w.bits(2) & below >> shift) + w.bits(4))

    for pattern, lanes in SWIZZLES.items():
        w = cases.new()
        w.run(f"ds_swizzle_b32 v2, v2 offset:swizzle({pattern})")
        w.write(2, gathered(w, 2, lanes))
    for offset, destination in ((0, 0), (20, 2), (0, 4)):
        w = cases.new()
        w.run(f"ds_bpermute_b32 v{destination}, v2, v4 offset:{offset}")
        w.write(destination, gathered(w, 4, (w.bits(2) + offset) // 4 % 64))
        w = cases.new()
        w.run(f"ds_permute_b32 v{destination}, v2, v4 offset:{offset}")
        targets, received = (w.bits(2) + offset) // 4 % 64, np.zeros(w.shape, np.uint32)
        for wave, lane in np.argwhere(w.active):  # the highest lane wins
            received[wave, targets[wave, lane]] = w.v[wave, 4, lane]
        w.write(destination, received)
    cases.check()


def test_indexed_and_accumulation_registers(cases):
    waves = np.arange(12)
    for mode in ("SRC0", "SRC1", "DST", "SRC0,SRC1,SRC2,DST"):
        w = cases.new(vgprs=24)
        w.s[:, 2] = w.rng.integers(16, size=12)
        w.run(
            f"s_mov_b32 s20, m0 | s_set_gpr_idx_on s2, gpr_idx({mode}) | v_xad_u32 v0, v2, v4, v6"
            " | s_set_gpr_idx_off | s_mov_b32 m0, s20 | v_mov_b32 v23, v22"
        )
        to, a, b, c = (
            register + w.s[:, 2] * (name in mode)
            for name, register in (("DST", 0), ("SRC0", 2), ("SRC1", 4), ("SRC2", 6))
        )
        result = (w.v[waves, a] ^ w.v[waves, b]) + w.v[waves, c]
        w.v[waves, to] = np.where(w.active, result, w.v[waves, to])
        w.write(23, w.bits(22))

    w = cases.new(agprs=4)
    w.run(
        "v_accvgpr_write_b32 a0, v2 | v_accvgpr_read_b32 v0, a1 | v_accvgpr_mov_b32 a2, a1"
        " | v_accvgpr_write_b32 a3, -7"
    )
    for register, values in ((0, w.v[:, 2]), (2, w.a[:, 1]), (3, np.uint32(2**32 - 7))):
        w.a[:, register] = np.where(w.active, values, w.a[:, register])
    w.write(0, w.a[:, 1])
    cases.check()
