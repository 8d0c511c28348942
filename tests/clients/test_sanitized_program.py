"""A program that was itself built with a sanitizer."""

import pytest
from support.sanitizers import fixed_addresses


@pytest.mark.runtimes("5.2")
@pytest.mark.mode("plain")
def test_a_program_built_with_address_sanitizer_is_traced(run_traced, build):
    program = build("with_tools", "-fsanitize=address")
    # The program never frees its queue.
    run = run_traced(*fixed_addresses(), program, env={"ASAN_OPTIONS": "detect_leaks=0"})

    run.assert_whole()
    assert len(run.trace.packets) == 102
