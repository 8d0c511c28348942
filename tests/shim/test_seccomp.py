"""A seccomp filter that kills on unusual system calls does not kill a traced program."""

import pytest

from rocproxy.analysis.status import status


@pytest.mark.mode("plain")
@pytest.mark.parametrize("when", ["before", "after"])
def test_the_program_lives_and_its_signals_have_values(run_traced, when):
    trace = run_traced("seccomp", when).trace
    assert (trace.complete, trace.count("packets")) == (True, 20_002)
    (process,) = status(trace.path).processes
    assert [wait.value for wait in process.queues[1].oldest.waits] == [7]
