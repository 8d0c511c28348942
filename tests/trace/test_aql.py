import struct

import numpy as np
import pytest
from capture.spools import Recording, dispatch, packets


def record(folder, raw):
    recording = Recording(folder)
    process = recording.process()
    process.queue()
    process.submit(raw)
    process.exit()
    return recording.finish()


SIGNAL = 0xFFFF_8000_0000_0001  # a float would round it
CASES = {
    "dispatch": (
        dispatch(header=0x0D02, grid=(2**32 - 1, 2, 1), kernarg=SIGNAL, signal=9),
        {"kind": "dispatch", "barrier": True, "acquire": "system", "release": "agent"}
        | {"dimensions": 3, "grid_x": 2**32 - 1, "grid_y": 2, "workgroup_x": 256, "lds": 512}
        | {"scratch": 16, "kernarg": SIGNAL, "completion_signal": 9, "dep_signal_0": None},
    ),
    "barrier_and": (
        struct.pack("<8Q", 3, 1, 2, 3, 4, 5, 0, SIGNAL),
        {"kind": "barrier_and", "barrier": False, "acquire": "none", "grid_x": None}
        | {"dep_signal_0": 1, "dep_signal_4": 5, "completion_signal": SIGNAL},
    ),
    "barrier_or": (struct.pack("<2Q48x", 5, 8), {"kind": "barrier_or", "dep_signal_0": 8}),
    "agent": (struct.pack("<Q48xQ", 4, 8), {"kind": "agent_dispatch", "completion_signal": 8}),
    "pm4": (struct.pack("<2H52xQ", 0, 1, 8), {"kind": "pm4", "completion_signal": 8}),
    "barrier_value": (
        struct.pack("<2H4xQqQI20xQ", 0, 2, 7, -1, 255, 3, 8),
        {"kind": "barrier_value", "dep_signal_0": 7, "wait_value": -1, "wait_mask": 255}
        | {"wait_condition": 3, "dep_signal_1": None},
    ),
    "extended_dispatch": (
        struct.pack(
            "<H2B4HI2H4B2I4Q", 0, 3, 2, 64, 2, 1, 0, 10, 3, 1, 4, 2, 1, 0, 0, 9, 1, 2, 3, 4
        ),
        {"kind": "dispatch", "dimensions": 2, "grid_x": 2560, "grid_y": 12, "grid_z": 1}
        | {"lds": 9, "kernarg": 2, "dep_signal_0": 3, "vendor_format": 3},
    ),
    "vendor": (
        struct.pack("<2H52xQ", 0, 77, 8),
        {"kind": "vendor", "vendor_format": 77, "completion_signal": None},
    ),
    "unknown": (struct.pack("<Q56x", 200), {"kind": "unknown", "header": 200}),
}


@pytest.fixture(scope="module")
def decoded(tmp_path_factory):
    trace = record(tmp_path_factory.mktemp("aql"), packets(*(raw for raw, _ in CASES.values())))
    return dict(zip(CASES, trace.packets.to_dict("records"), strict=True))


@pytest.mark.parametrize("case", CASES)
def test_each_type_of_packet_is_decoded(decoded, case):
    expected = CASES[case][1]
    assert {name: decoded[case][name] for name in expected} == expected


def test_all_64_bytes_of_any_packet_come_back(tmp_path):
    raw = np.random.default_rng(0).integers(0, 256, (6000, 64), np.uint8)
    raw[:, 0] %= 8
    raw[::2, 2] %= 5
    # And every bit alone in every layout, where a wrong mask would show.
    bits = np.packbits(np.eye(512, dtype=np.uint8), axis=1)
    raw = np.concatenate([raw, *(packets(one) ^ bits for one, _ in CASES.values())])
    assert np.array_equal(record(tmp_path, raw).packet_bytes(), raw)


def test_bytes_that_a_column_holds_are_not_stored_again(tmp_path):
    usual = [CASES[case][0] for case in ("dispatch", "barrier_and", "barrier_value")]
    reserved_field_set = dispatch()[:10] + b"\x07" + dispatch()[11:]
    trace = record(tmp_path, packets(*usual, reserved_field_set))
    rest = next(trace.scan("packets", ["rest"]))["rest"]
    assert rest.tolist() == [None, None, None, bytes(10) + b"\x07" + bytes(53)]
