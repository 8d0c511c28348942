from functools import partial

import pytest


@pytest.fixture(scope="session")
def run_computing(run_sim):
    """Like run_sim, but kernels run their instructions."""
    return partial(run_sim, compute=True)
