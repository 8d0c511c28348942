from pathlib import Path

import pytest


@pytest.fixture
def trace_whole(run_traced, runtime):
    """Like run_traced, but the trace must equal the log and come from the runtime under test.

    Clients that open the runtime themselves could find the system's instead.
    """

    def trace(program, *args, **options):
        run = run_traced(program, *args, **options)
        run.assert_whole()
        (loaded,) = run.trace.processes["runtime_file"]
        assert Path(loaded).samefile(runtime.libraries / "libhsa-runtime64.so.1")
        return run

    return trace
