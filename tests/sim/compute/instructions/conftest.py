import numpy as np
import pytest
from sim.compute.instructions.waves import Cases


@pytest.fixture
def cases(run_computing, tmp_path):
    with np.errstate(all="ignore"):  # the references overflow on purpose
        yield Cases(run_computing, tmp_path)
