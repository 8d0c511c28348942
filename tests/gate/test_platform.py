"""What tells one platform from another."""

from rocproxy.capture.spool.folder import shim_variables
from rocproxy.gate.platform import SWITCHES


def test_the_shim_records_every_switch_that_tells_platforms_apart(tmp_path):
    kept = tuple(shim_variables(tmp_path)["ROCPROXY_KEEP_ENV"].split(":"))

    assert [switch for switch in SWITCHES if not switch.startswith(kept)] == []
