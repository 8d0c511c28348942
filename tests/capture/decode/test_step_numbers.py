import numpy as np

from rocproxy.capture.decode.step_numbers import next_numbers
from rocproxy.trace.steps.found import UNKNOWN


def test_numbers_go_on_across_batches_and_a_name_for_each_step_costs_bounded_memory():
    counts = {}
    assert next_numbers(counts, np.array([1, 0, 1]), ["a", "b"]).tolist() == [0, 0, 1]
    unique = next_numbers(counts, np.arange(5000), [f"step {n}" for n in range(5000)])
    assert (unique[0], unique[-1], len(counts)) == (0, UNKNOWN, 1024)
    assert next_numbers(counts, np.array([0, 1, 0]), ["b", "new"]).tolist() == [2, UNKNOWN, 3]
