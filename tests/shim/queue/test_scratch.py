"""The runtime's scratch handler finds its packet through the real queue, behind the proxy."""

import pytest

pytestmark = pytest.mark.every_runtime

SIZES = [256, 64, 4096, 65536, 512]


def test_scratch_grows_to_fit_each_dispatch(run_traced):
    run = run_traced("scratch", *SIZES)
    (queue,) = (queue for queue in run.log if not queue.internal)
    # 64 fits into what is there. The runtime lends as much as 65536 for one dispatch only.
    assert queue.scratch == [0, 256, 4096, 65536, 0, 512]
    run.assert_whole()
    scratch = run.trace.packets["scratch"].dropna()
    assert scratch[scratch > 0].tolist() == SIZES
