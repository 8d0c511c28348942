"""`factorize` takes short cuts by the range and the alignment of its values."""

import numpy as np
import pytest

from rocproxy.trace.compute import arrays


@pytest.mark.parametrize("dtype", ["i4", "u4", "i8", "u8"])
def test_factorize_gives_back_every_value_whatever_their_range_and_alignment(dtype):
    random, bits = np.random.default_rng(0), 8 * np.dtype(dtype).itemsize
    for shift in range(bits):
        for width in (1, 8, 16, 17):
            base = random.integers(0, 1 << 64, dtype="u8") * np.uint64(shift % 2)
            raw = (base + random.integers(0, 1 << width, 50, "u8")) << np.uint64(shift)
            values = raw.astype(dtype)
            picks, distinct = arrays.factorize(values)
            assert distinct[picks].tolist() == values.tolist()
            assert len(distinct) == len(set(values.tolist()))
