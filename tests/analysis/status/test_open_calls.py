"""`status` shows the HIP calls that threads are in."""

import re

import pandas as pd
import pytest

import rocproxy
from rocproxy.analysis.status import status
from rocproxy.analysis.status.text import Report


@pytest.mark.runtimes("6.3")
@pytest.mark.mode("plain")
def test_a_call_that_never_returns_is_shown_live_and_has_no_end(run_traced):
    hangs = []
    with pytest.raises(rocproxy.ProgramHangError) as raised:
        run_traced("hip_calls", "stuck", hang_after=1, kill_on_hang=True, on_hang=hangs.append)
    path = raised.value.trace_path

    for found in (hangs[0].status, status(path)):
        calls = {call.api: call for call in found.processes[0].calls}
        assert calls["hipStreamSynchronize"].age > 5e8
        assert calls["hipEventQuery"].polls > 1
        text = "\n".join(line.text for line in Report().lines(found))
        assert re.search(
            r"thread \d+: in hipStreamSynchronize on stream 1 for .*\n +waits for", text
        )
        assert re.search(r"thread \d+: polling hipEventQuery for ", text)
        assert "sent by hipLaunchKernel on stream 1" in text
    [last] = rocproxy.load(path).calls.query("kind == 'synchronize'").itertuples()
    assert pd.isna([last.end, last.result]).all()
