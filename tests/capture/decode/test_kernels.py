import struct

import pytest
from capture.spools import Recording, dispatch, packets

from rocproxy.capture.decode.kernels import resources
from rocproxy.capture.spool.layout import EventKind
from rocproxy.trace.names import demangle


def descriptor(rsrc1=0, rsrc3=0, properties=0):
    raw = bytearray(64)
    struct.pack_into("<3I", raw, 0, 4096, 48, 24)
    struct.pack_into("<2I4xH", raw, 44, rsrc3, rsrc1, properties)
    return bytes(raw)


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("_Z4axpyIDF16_EvPT_", "void axpy<_Float16>(_Float16*)"),
        ("i", "i"),
        ("_Zinvalid", "_Zinvalid"),
        ('triton_$jit$1$,"x"', 'triton_$jit$1$,"x"'),
    ],
)
def test_only_valid_cxx_symbols_are_demangled(symbol, name):
    assert demangle(symbol) == name


@pytest.mark.parametrize(
    ("arch", "properties", "expected"),
    [
        ("gfx906", 0, (24, 0, 48, 64)),
        ("gfx90a", 0, (32, 16, 48, 64)),
        ("gfx942", 0, (32, 16, 48, 64)),
        ("gfx1100", 1 << 10, (48, 0, 128, 32)),
    ],
)
def test_registers_are_counted_in_the_targets_blocks(arch, properties, expected):
    found = resources(descriptor(rsrc1=5 | 4 << 6, rsrc3=7, properties=properties), arch)
    assert (found["vgprs"], found["agprs"], found["sgprs"], found["wavefront"]) == expected


def test_a_kernel_has_its_code_object_and_resources(tmp_path):
    recording = Recording(tmp_path)
    process = recording.process()
    process.event(EventKind.CODE_OBJECT, "file:///app", base=0x1000, bytes=0x100)
    process.event(EventKind.CODE_OBJECT, "file:///lib", base=0x1100, bytes=0x100)
    process.kernel(0x10C0, "_Z3fooi", has_descriptor=1, descriptor=descriptor())
    process.exit()
    columns = ["name", "symbol", "code_object", "agent", "lds", "scratch", "kernarg_size"]
    assert recording.finish().kernels[columns].to_numpy().tolist() == [
        ["foo(int)", "_Z3fooi", "file:///app", "gfx90a", 4096, 48, 24]
    ]


def test_a_packet_gets_the_kernel_that_was_at_its_address_then(tmp_path):
    recording = Recording(tmp_path)
    process = recording.process()
    process.queue()
    process.kernel(0x1000, "_Z3oldv", epoch=1)
    process.kernel(0x1000, "__amd_rocclr_copyBuffer", epoch=3)
    barrier_on_that_address = dispatch(header=3)
    sent = packets(*[dispatch()] * 4, dispatch(kernel=0x2000), barrier_on_that_address)
    process.submit(sent, code_epoch=[0, 1, 2, 3, 3, 3])
    process.exit()
    rows = recording.finish().packets[["kernel", "origin"]].astype(object).fillna("-")
    assert rows["kernel"].tolist() == ["-", "old()", "old()", "__amd_rocclr_copyBuffer", "-", "-"]
    assert rows["origin"].tolist() == ["-", "user", "user", "runtime", "-", "-"]
