"""Global, flat, buffer, scratch and scalar memory instructions."""

from dataclasses import dataclass

import numpy as np
import pytest
from sim.compute.instructions.memories import (
    ADDRESS,
    ATOMICS,
    DATA,
    FRAME,
    RESULT,
    expect_atomic,
    expect_load,
    expect_store,
    offsets,
    registers,
    set_atomic_operands,
)
from sim.compute.instructions.values import from_bits, to_bits, width
from sim.compute.instructions.waves import LANES

pytestmark = [pytest.mark.runtimes("5.2"), pytest.mark.mode("plain")]

WORDS = {"dword": 4, "dwordx2": 8, "dwordx3": 12, "dwordx4": 16}
LOADS = {"ubyte": 1, "sbyte": 1, "ushort": 2, "sshort": 2} | WORDS
LOADS |= {
    f"{name}_d16{half}": size
    for name, size in (("ubyte", 1), ("sbyte", 1), ("short", 2))
    for half in ("", "_hi")
}
STORES = {"byte": 1, "byte_d16_hi": 1, "short": 2, "short_d16_hi": 2} | WORDS
WORD_FORMAT = 4 << 15  # the last word of a descriptor


def descriptor(records, stride=0, last=WORD_FORMAT):
    """Return code that makes s[20:23] describe the wave's memory."""
    return (
        f"s_mov_b32 s20, s42 | s_mov_b32 s24, {stride << 16} | s_pack_lh_b32_b16 s21, s43, s24"
        f" | s_mov_b32 s22, {records} | s_mov_b32 s23, {last}"
    )


def pointer(high, low="s42"):
    """Return code that makes v[80:81] point at the offset in v8 from a base."""
    return (
        f"v_add_co_u32 v80, s[20:21], {low}, v8 | v_mov_b32 v81, {high}"
        " | v_addc_co_u32 v81, s[20:21], 0, v81, s[20:21]"
    )


def aperture(shift):
    """Return code that leaves an aperture's high word in s22, and SCC as it was."""
    return (
        f"s_getreg_b32 s22, hwreg(HW_REG_SH_MEM_BASES, {shift}, 16) | s_pack_ll_b32_b16 s22, 0, s22"
    )


@dataclass(frozen=True)
class Addressing:
    """One way to reach the byte `start` + v8 * `scale` of a memory that ends at `end`."""

    family: str
    setup: str
    address: str
    rest: str
    start: int
    memory: str = "memory"
    end: float = np.inf
    scale: int = 1

    def aim(self, w, size, step=None):
        """Give each lane an address of its own, and return them."""
        chosen = offsets(w, size, self.scale if self.scale > 1 else step)
        w.set_bits(ADDRESS, chosen // self.scale)
        return self.start + chosen

    def code(self, name, result=None, data=None, options=""):
        if self.family == "buffer":
            operands = [data or result, self.address]
        else:
            operands = filter(None, [result, self.address, data])
        return f"{self.setup} | {self.family}_{name} {', '.join(operands)}{self.rest} {options}"


ADDRESSINGS = [
    Addressing("global", pointer("s43"), "v[80:81]", ", off offset:48", 48),
    Addressing("global", "v_add_u32 v80, 0x400, v8", "v80", ", s[42:43] offset:-992", 32),
    Addressing("flat", pointer("s43"), "v[80:81]", " offset:1008", 1008),
    Addressing(
        "flat", f"{aperture(16)} | {pointer('s22', 0)}", "v[80:81]", " offset:16", 16, "lds"
    ),
    Addressing("buffer", descriptor(2048), "v8", ", s[20:23], 64 offen offset:32", 96),
    Addressing("buffer", descriptor(560), "v8", ", s[20:23], 0 offen offset:32", 32, end=560),
    Addressing("buffer", descriptor(40, 16), "v8", ", s[20:23], 0 idxen", 0, end=640, scale=16),
]


def test_loads_and_stores_of_every_size(cases):
    for way in ADDRESSINGS:
        for name, size in LOADS.items():
            w = cases.new(**FRAME)
            addresses = way.aim(w, size)
            w.run(way.code(f"load_{name}", result=registers(RESULT, size)))
            is_signed = name.startswith(("sbyte", "sshort"))
            expect_load(w, getattr(w, way.memory), addresses, name, size, is_signed, way.end)
        for name, size in STORES.items():
            w = cases.new(**FRAME)
            addresses = way.aim(w, size)
            w.run(way.code(f"store_{name}", data=registers(DATA, size)))
            expect_store(w, getattr(w, way.memory), addresses, name, size, way.end)
    cases.check()


def test_unaligned_overlapping_and_partly_valid_accesses(cases):
    way = ADDRESSINGS[0]
    for name, size in WORDS.items():
        w = cases.new(**FRAME)
        w.v[:, ADDRESS] = w.rng.integers(1024, size=w.shape)
        w.v[0, ADDRESS] = 3  # one address for all lanes
        w.v[:, ADDRESS][~w.active] = 2**32 - 4096  # an inactive lane never faults
        addresses = w.bits(ADDRESS).astype(int) + way.start
        w.run(way.code(f"load_{name}", result=registers(RESULT, size), options="glc slc"))
        expect_load(w, w.memory, addresses, name, size, False)
        w = cases.new(**FRAME)
        addresses = way.aim(w, size) + 1
        w.v[:, ADDRESS] += 1
        w.run(way.code(f"store_{name}", data=registers(DATA, size), options="glc"))
        expect_store(w, w.memory, addresses, name, size)

    w = cases.new(**FRAME)  # the result replaces its own address
    addresses = way.aim(w, 8)
    w.run("global_load_dwordx2 v[8:9], v8, s[42:43] offset:48")
    expect_load(w, w.memory, addresses, "", 8, False, to=ADDRESS)

    way = Addressing("buffer", descriptor(40), "v8", ", s[20:23], 0 offen", 0, end=40)
    w = cases.new(**FRAME)  # each word is checked by itself
    addresses = way.aim(w, 16)
    w.run(way.code("load_dwordx4", result=registers(RESULT, 16)))
    expect_load(w, w.memory, addresses, "", 16, False, way.end)
    w = cases.new(**FRAME)
    addresses = way.aim(w, 16)
    w.run(way.code("store_dwordx4", data=registers(DATA, 16)))
    expect_store(w, w.memory, addresses, "", 16, way.end)
    w = cases.new(**FRAME)  # libraries turn a lane off with the offset -1
    w.v[:, ADDRESS] = 2**32 - 1
    w.run(f"{way.code('store_dword', data='v4')} | {way.code('load_dword', result='v0')}")
    w.write(RESULT, 0)

    w = cases.new(**FRAME)  # an index and an offset
    w.v[:, 8], w.v[:, 9] = w.rng.integers(30, size=w.shape), 4 * w.rng.integers(8, size=w.shape)
    w.run(f"{descriptor(30, 48)} | buffer_load_dword v0, v[8:9], s[20:23], 0 idxen offen offset:8")
    expect_load(w, w.memory, (48 * w.bits(8) + w.bits(9) + 8).astype(int), "", 4, False)

    # Words in the 32-bit unsigned format, with the components in their own places.
    for count, data_format in ((1, 4), (2, 11), (4, 14)):
        setup = descriptor(2048, last=data_format << 15 | 4 << 12 | 0o7654)
        way = Addressing("buffer", setup, "v8", ", s[20:23], 0 offen", 0)
        w = cases.new(**FRAME)
        addresses = way.aim(w, 4 * count)
        w.run(way.code(f"load_format_{'xyzw'[:count]}", result=registers(RESULT, 4 * count)))
        expect_load(w, w.memory, addresses, "", 4 * count, False)

    w = cases.new(**FRAME)  # straight into LDS
    addresses, w.m0[:] = ADDRESSINGS[0].aim(w, 4) - 48, 512
    w.run(f"{descriptor(2048)} | buffer_load_dword v8, s[20:23], 0 offen lds")
    for wave, lane in np.argwhere(w.active):
        w.lds[wave, 512 + 4 * lane :][:4] = w.memory[wave, addresses[wave, lane] :][:4]

    w = cases.new(**FRAME, agprs=2)  # to and from the accumulation registers
    w.exec[:], w.v[:, ADDRESS] = 2**64 - 1, 4 * LANES
    w.run("global_load_dword a0, v8, s[42:43] | global_store_dword v8, a1, s[42:43] offset:256")
    w.a[:, 0], w.memory[:, 256:512] = w.memory[:, :256].view("u4"), w.a[:, 1].view("u1")
    cases.check()


def atomics(way):
    """Yield a name, a type and the new value of memory, for each atomic of a family."""
    for suffix, bits in (("", 32), ("_x2", 64)):
        for name, (letter, function) in ATOMICS.items():
            yield f"{name}{suffix}", f"{letter}{bits}", function
        yield f"cmpswap{suffix}", f"u{bits}", lambda old, data, test: data if old == test else old
    if way.memory != "lds":
        yield from (("add_f64", "f64", float.__add__), ("min_f64", "f64", min))
        yield "max_f64", "f64", max
    if way.family != "flat":
        yield "add_f32", "f32", float.__add__
        yield "pk_add_f16", "u32", add_pairs


def add_pairs(*words):
    halves = np.array(words, "u4").view("f2")
    return int((halves[:2] + halves[2:]).view("u4")[0])


def add_atomic_case(w, way, name, kind, function, returns):
    size, memory = width(kind) // 8, getattr(w, way.memory)
    operands = (DATA, DATA + size // 4) if "cmpswap" in name else (DATA,)
    addresses = way.aim(w, size)
    if not returns and kind[0] != "f" and not name.startswith(("swap", "cmp", "inc", "dec", "pk")):
        w.v[:, ADDRESS] = w.v[:, ADDRESS, LANES % 5]  # the order of the lanes does not matter
        addresses = addresses[:, LANES % 5]
    set_atomic_operands(w, memory, addresses, "f32" if "pk" in name else kind, operands)
    if "pk" in name:  # keeps both halves finite
        memory[:, 1::2] &= 0xBF
        w.v[:, DATA] &= 0xBFFFBFFF
    to = (DATA if way.family == "buffer" else RESULT) if returns else None
    result = registers(RESULT, size) if returns else None
    w.run(
        way.code(f"atomic_{name}", result, registers(DATA, size * len(operands)), "glc" * returns)
    )
    expect_atomic(w, memory, addresses, kind, function, operands, to, way.end)


def test_every_atomic_with_and_without_its_result(cases):
    for way in ADDRESSINGS[1:4] + ADDRESSINGS[5:6]:
        for atomic in atomics(way):
            for returns in (False, True):
                add_atomic_case(cases.new(**FRAME), way, *atomic, returns)
    cases.check()


def test_each_lane_has_scratch_memory_of_its_own(cases):
    flat = f"{aperture(0)} | {pointer('s22', 0)}"
    stores = {
        "buffer": " | ".join(
            f"buffer_store_dword v{4 + n}, v8, s[36:39], 0 offen offset:{4 * n}" for n in range(4)
        ),
        "flat": f"{flat} | flat_store_dwordx4 v[80:81], v[4:7]",
        "scratch": "scratch_store_dwordx4 v8, v[4:7], off",
    }
    loads = {
        "buffer_load_dword v0, v8, s[36:39], 0 offen offset:4": (4, "u32"),
        "buffer_load_sbyte v0, v8, s[36:39], 0 offen offset:7": (7, "i8"),
        # A frame pointer counts the bytes of all 64 lanes.
        "s_movk_i32 s24, 8 * 64 | buffer_load_ushort v0, v8, s[36:39], s24 offen offset:2": (
            10,
            "u16",
        ),
        f"{flat} | flat_load_dwordx2 v[0:1], v[80:81] offset:8": (8, "u64"),
        f"{flat} | flat_load_ubyte v0, v[80:81] offset:13": (13, "u8"),
        "scratch_load_dwordx2 v[0:1], v8, off offset:4": (4, "u64"),
    }
    for store in stores.values():
        for load, (offset, kind) in loads.items():
            w = cases.new(**FRAME)
            w.v[:, ADDRESS] = 16 * w.rng.integers(15, size=w.shape)
            w.v[0, ADDRESS] = 32
            w.run(f"{store} | s_waitcnt 0 | {load}")
            stored = np.ascontiguousarray(w.v[:, 4:8].transpose(0, 2, 1)).view("u1")
            found = (
                stored[..., offset : offset + width(kind) // 8].copy().view(f"u{width(kind) // 8}")
            )
            wide = "u64" if kind == "u64" else "u32"
            w.write(RESULT, to_bits(from_bits(found[..., 0], kind), wide), wide)
    cases.check()


def test_scalar_loads(cases):
    for count in (1, 2, 4, 8, 16):
        name, to = f"dwordx{count}" if count > 1 else "dword", f"s[0:{count - 1}]"
        for code, start in (
            (f"s_load_{name} {to}, s[42:43], 36", 36),
            (f"s_load_{name} {to}, s[42:43], 39", 36),  # the low bits are ignored
            (f"s_movk_i32 s24, 520 | s_load_{name} {to}, s[42:43], s24 glc", 520),
            (f"s_movk_i32 s24, 520 | s_load_{name} {to}, s[42:43], s24 offset:-8", 512),
            (f"{descriptor(2048)} | s_buffer_load_{name} {to}, s[20:23], 12", 12),
            (f"{descriptor(16)} | s_buffer_load_{name} {to}, s[20:23], 64", None),
        ):
            w = cases.new(**FRAME)
            w.run(code)
            w.s[:, :count] = w.memory[:, start : start + 4 * count].view("u4") if start else 0
    cases.check()
