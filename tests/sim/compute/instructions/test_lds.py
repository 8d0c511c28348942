"""The instructions of the local data share."""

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
from sim.compute.instructions.values import width
from sim.compute.instructions.waves import LANES

pytestmark = [pytest.mark.runtimes("5.2"), pytest.mark.mode("plain")]

WORDS = {"b32": 4, "b64": 8, "b96": 12, "b128": 16}
READS = {"u8": 1, "i8": 1, "u16": 2, "i16": 2} | WORDS
READS |= {
    f"{kind}_d16{half}": width(kind) // 8 for kind in ("u8", "i8", "u16") for half in ("", "_hi")
}
WRITES = {"b8": 1, "b16": 2, "b8_d16_hi": 1, "b16_d16_hi": 2} | WORDS


def aimed(cases, size, step=None):
    w = cases.new(**FRAME)
    addresses = offsets(w, size, step)
    w.set_bits(ADDRESS, addresses)
    return w, addresses


def test_reads_and_writes(cases):
    for name, size in READS.items():
        w, addresses = aimed(cases, size)
        w.run(f"ds_read_{name} {registers(RESULT, size)}, v8 offset:272")
        expect_load(w, w.lds, addresses + 272, name, size, name[0] == "i")
    for name, size in WRITES.items():
        w, addresses = aimed(cases, size)
        w.run(f"ds_write_{name} v8, {registers(DATA, size)} offset:272")
        expect_store(w, w.lds, addresses + 272, name, size)

    for size in (4, 8):
        for name, unit, second in (("2", size, 1024 // size - 1), ("2st64", 64 * size, 8 // size)):
            w, addresses = aimed(cases, size)
            options = f"offset0:{second} offset1:1"
            w.run(f"ds_read{name}_b{8 * size} {registers(RESULT, 2 * size)}, v8 {options}")
            expect_load(w, w.lds, addresses + second * unit, "", size, False)
            expect_load(w, w.lds, addresses + unit, "", size, False, to=size // 4)
            for verb in ("write", "wrxchg"):
                w, _ = aimed(cases, size)
                w.v[:, ADDRESS] = addresses = np.tile(size * LANES[::-1], (len(w.s), 1))
                data = f"v8, {registers(4, size)}, {registers(6, size)}"
                rest = (
                    f"_b{8 * size} "
                    if verb == "write"
                    else f"_rtn_b{8 * size} v[0:{size // 2 - 1}], "
                )
                w.run(f"ds_{verb}{name}{rest}{data} offset0:{512 // unit} offset1:0")
                for at, register, to in ((addresses + 512, 4, 0), (addresses, 6, size // 4)):
                    if verb == "wrxchg":
                        expect_load(w, w.lds, at, "", size, False, to=to)
                    expect_store(w, w.lds, at, "", size, source=register)

    w, addresses = aimed(cases, 4)  # the compiler folds offsets into bases that may be negative
    w.v[:, ADDRESS] -= 600
    w.run("ds_read_b32 v0, v8 offset:600")
    expect_load(w, w.lds, addresses, "", 4, False)

    w, addresses = aimed(
        cases, 4
    )  # past the work-group's share, reads give zero and writes nothing
    w.v[:, ADDRESS] += 1536
    w.run("ds_read_b32 v0, v8 | ds_write_b32 v8, v4")
    expect_load(w, w.lds, addresses + 1536, "", 4, False, end=2048)
    expect_store(w, w.lds, addresses + 1536, "", 4, end=2048)

    w, _ = aimed(cases, 4)
    w.m0[:], addresses = 40, np.tile(40 + 4 * LANES, (len(w.s), 1))
    w.run("ds_read_addtid_b32 v0 offset:8 | ds_write_addtid_b32 v4 offset:512")
    expect_load(w, w.lds, addresses + 8, "", 4, False)
    expect_store(w, w.lds, addresses + 512, "", 4)
    cases.check()


def atomics():
    """Yield a verb, the type in the name, the type of the values, a function and its arity."""
    for bits in (32, 64):
        u, f, b = f"u{bits}", f"f{bits}", f"b{bits}"
        for name, (letter, function) in ATOMICS.items():
            kind = f"{letter}{bits}"
            verb = "wrxchg" if name == "swap" else name[-3:]
            yield verb, b if name in ("swap", "and", "or", "xor") else kind, kind, function, 1
        yield "rsub", u, u, lambda old, data: data - old, 1
        yield "mskor", b, u, lambda old, mask, data: old & ~mask | data, 2
        for named, kind in ((b, u), (f, f)):
            yield "cmpst", named, kind, lambda old, test, data: data if old == test else old, 2
        for verb, function in (("add", float.__add__), ("min", min), ("max", max)):
            yield verb, f, f, function, 1
    yield "wrap", "b32", "u32", lambda old, a, b: old - a if old >= a else old + b, 2


def test_every_atomic_with_and_without_its_result(cases):
    for verb, named, kind, function, arity in atomics():
        size, operands = width(kind) // 8, (DATA, DATA + 2)[:arity]
        data = ", ".join(registers(register, size) for register in operands)
        for returns in (True,) if verb in ("wrxchg", "wrap") else (True, False):
            w, addresses = aimed(cases, size)
            is_ordered = verb in ("inc", "dec", "rsub") or arity == 2 or kind[0] == "f"
            if not returns and not is_ordered:
                w.v[:, ADDRESS] = addresses = addresses[:, LANES % 5]
            set_atomic_operands(w, w.lds, addresses + 16, kind, operands)
            start = f"rtn_{named} {registers(RESULT, size)}," if returns else named
            w.run(f"ds_{verb}_{start} v8, {data} offset:16")
            to = RESULT if returns else None
            expect_atomic(w, w.lds, addresses + 16, kind, function, operands, to)
    cases.check()
