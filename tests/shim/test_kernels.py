"""Each dispatch has the name and sizes of the code that was loaded when it was sent."""

import re

import pytest
from support.launch import run_process

LDS_WORDS = {"first": 100, "other": 300}
ORDER = ["first", "other", "first"]


@pytest.fixture(scope="module")
def code_objects(build):
    return {
        name: build("named_kernel", f"-DNAME={name}", f"-DLDS_WORDS={words}")
        for name, words in LDS_WORDS.items()
    }


@pytest.fixture(scope="module")
def run(run_traced, code_objects):
    run = run_traced("reload", *(word for name in ORDER for word in (code_objects[name], name)))
    run.assert_whole()
    return run


def metadata(code_object):
    """Return the numbers that the compiler noted for a code object's only kernel."""
    notes = run_process(["llvm-readelf-15", "--notes", code_object]).stdout
    return {name: int(value) for name, value in re.findall(r"\.(\w+): +(\d+)$", notes, re.M)}


def round_up(count, block):
    return -(-count // block) * block


def test_code_that_is_loaded_at_a_used_address_has_its_own_name(run):
    sent = run.trace.packets.query("kind == 'dispatch'")

    # Another thread's mapping may take the freed address once, so not all three have to share it.
    assert sent.groupby("kernel_object")["kernel"].nunique().max() > 1
    assert sent["kernel"].tolist() == [name for name in ORDER for _ in range(2)]


def test_an_extended_dispatch_counts_as_a_dispatch_with_its_grid_in_work_items(run):
    extended = run.trace.packets.query("vendor_format == 3")
    sizes = ["grid_x", "grid_y", "grid_z", "workgroup_x", "workgroup_y", "workgroup_z", "lds"]

    assert extended["kind"].tolist() == ["dispatch"] * 3
    assert extended[sizes].to_numpy().tolist() == [[160, 72, 14, 16, 4, 2, 2048]] * 3


@pytest.mark.parametrize("name", LDS_WORDS)
def test_resources_agree_with_the_code_objects_own_metadata(run, code_objects, name):
    noted = metadata(code_objects[name])
    kernel = run.trace.kernels.query("name == @name").iloc[0]

    assert kernel["lds"] == noted["group_segment_fixed_size"] == 4 * LDS_WORDS[name]
    assert kernel["scratch"] == noted["private_segment_fixed_size"] > 0
    assert kernel["kernarg_size"] == noted["kernarg_segment_size"]
    assert kernel["wavefront"] == noted["wavefront_size"]
    # The notes count the registers in use, and the trace those allocated. On gfx90a the vector
    # count includes the accumulators.
    assert kernel["vgprs"] == noted["vgpr_count"] - noted["agpr_count"]
    assert kernel["vgprs"] + kernel["agprs"] == round_up(noted["vgpr_count"], 8)
    assert kernel["sgprs"] == round_up(noted["sgpr_count"], 16)
    assert str(code_objects[name].resolve()) in kernel["code_object"]
