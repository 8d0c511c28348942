"""Each kind of packet, against its 64 bytes written out independently."""

import struct
from types import SimpleNamespace

import pytest

from rocproxy import hsa

KERNEL = hsa.Kernel("k", handle=0xC0DE, kernarg_size=16, lds=100, scratch=8)
KERNARG = SimpleNamespace(handle=0xA465, size=16)
DONE, FIRST, SECOND = (SimpleNamespace(handle=handle) for handle in (0xD0, 0x51, 0x52))
FENCED = 0x1500  # the barrier bit, and both scopes at system


@pytest.mark.parametrize(
    ("packet", "layout", "fields"),
    [
        (
            hsa.dispatch(KERNEL, (640, 4), (64, 2), kernarg=KERNARG, dynamic_lds=28),
            "HH3H2x3IIIQQ8xQ",
            (FENCED | 2, 2, 64, 2, 1, 640, 4, 1, 8, 128, 0xC0DE, 0xA465, 0),
        ),
        (
            hsa.barrier_and(FIRST, SECOND, completion=DONE),
            "H6x5Q8xQ",
            (FENCED | 3, 0x51, 0x52, 0, 0, 0, 0xD0),
        ),
        (
            hsa.barrier_or(FIRST, barrier=False, acquire=hsa.Scope.AGENT, release=hsa.Scope.NONE),
            "H6x5Q8xQ",
            (0x0205, 0x51, 0, 0, 0, 0, 0),
        ),
        (
            hsa.agent_dispatch(9, 1, 2, 3, return_address=0xAD, completion=DONE),
            "HH4xQ4Q8xQ",
            (FENCED | 4, 9, 0xAD, 1, 2, 3, 0, 0xD0),
        ),
        (
            hsa.barrier_value(FIRST, hsa.Condition.GTE, -5, mask=0xFF, completion=DONE),
            "HB5xQqqI20xQ",
            (FENCED, 2, 0x51, -5, 0xFF, 3, 0xD0),
        ),
        (
            hsa.pm4([1, 2, 3, 4], completion=DONE),
            "HH4II32xQ",
            (FENCED, 1, 1, 2, 3, 4, 10, 0xD0),
        ),
        (
            hsa.extended_dispatch(KERNEL, (7, 6, 5), (4, 3), 32, kernarg=KERNARG, after=FIRST),
            "HBB3H2xIHH3BxIIQQQQ",
            (FENCED, 3, 3, 32, 1, 1, 7, 6, 5, 4, 3, 1, 8, 100, 0xC0DE, 0xA465, 0x51, 0),
        ),
    ],
    ids=["dispatch", "and", "or", "agent", "value", "pm4", "extended"],
)
def test_packet_has_exactly_these_bytes(packet, layout, fields):
    assert len(bytes(packet)) == 64
    assert bytes(packet) == struct.pack(f"<{layout}", *fields)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: hsa.dispatch(KERNEL, 2**32, 64, kernarg=KERNARG), "fit .* grid_size_x"),
        (lambda: hsa.dispatch(KERNEL, 64, (1, 0), kernarg=KERNARG), "positive"),
        (lambda: hsa.dispatch(KERNEL, (1, 1, 1, 1), 1, kernarg=KERNARG), "one to three"),
        (lambda: hsa.dispatch(KERNEL, 64, 64), "k takes 16 bytes of arguments"),
        (lambda: hsa.barrier_and(*[FIRST] * 6), "holds 5 signals, not 6"),
        (lambda: hsa.barrier_and(release=3), "not a valid Scope"),
    ],
)
def test_a_packet_that_cannot_be_encoded_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_a_misspelt_field_is_refused():
    with pytest.raises(AttributeError, match="completion"):
        hsa.barrier_and().completion = 1
