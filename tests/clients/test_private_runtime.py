"""A runtime that the program brings along and loads privately, as Python wheels do."""

import shutil

import pytest
from support.launch import run_process

pytestmark = pytest.mark.every_runtime


@pytest.mark.parametrize("soname", ["libhsa-runtime64.so.1", "libhsa-runtime64-5f3a9c1e.so.1"])
def test_a_privately_loaded_copy_is_traced_whole(run_traced, runtime, tmp_path, soname):
    copy = tmp_path / "libhsa-runtime64-5f3a9c1e.so"
    shutil.copy(runtime.libraries / "libhsa-runtime64.so.1", copy)
    run_process(["patchelf", "--set-soname", soname, copy])  # auditwheel renames both

    run = run_traced("private_runtime", copy)

    run.assert_whole()
    assert run.stdout == f"{copy}\n"  # and no other copy was loaded
    assert run.trace.packets["kind"].tolist() == ["barrier_and"] * 200
    assert run.trace.processes["runtime_file"].tolist() == [str(copy)]
