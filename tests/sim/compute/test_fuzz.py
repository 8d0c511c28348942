"""Garbage code, descriptors and addresses end a launch, and never harm the host.

ROCPROXY_FUZZ_SCALE=100 makes the runs 100 times as long. A failure's output ends with its seed.
"""

import os
import re

import pytest
from sim.compute.sources import EMULATOR, compile_together
from support.launch import run_process
from support.programs import PROGRAMS, build
from support.sanitizers import ADDRESS, fixed_addresses

from rocproxy import native

FUZZER = PROGRAMS / "compute_fuzz.cpp"
SCALE = int(os.environ.get("ROCPROXY_FUZZ_SCALE", "1"))
ENDINGS = {"finished", "read", "write", "fetch", "scratch", "instruction", "launch"}
AMDGPU_ELF = re.compile(rb"\x7fELF.{14}\xe0\x00", re.DOTALL)


@pytest.fixture(scope="module")
def real_code(tmp_path_factory):
    """A file that starts with the code object of a HIP program."""
    program = build("compute_twins", "-O2").read_bytes()
    path = tmp_path_factory.mktemp("fuzz") / "code_object"
    path.write_bytes(program[AMDGPU_ELF.search(program).start() :])
    return path


def fuzz(command, library, real_code, seeds):
    """Return how many launches ended in each way."""
    done = run_process([*command, library, real_code, 0, seeds * SCALE], timeout=300 * SCALE)
    counts = {name: int(count) for name, count in map(str.split, done.stdout.splitlines())}
    assert counts["finished"] > seeds / 4
    assert counts["executed"] > 10 * counts["launches"]
    return counts


def test_both_installed_libraries_end_every_launch(real_code, tmp_path):
    fuzzer = compile_together([FUZZER], tmp_path / "fuzz")
    for name in ("librocproxy_compute.so", "librocproxy_compute_avx2.so"):
        counts = fuzz([fuzzer], native.library("sim").with_name(name), real_code, seeds=300)
        assert counts.keys() >= ENDINGS


def test_the_sanitizers_find_nothing(real_code, tmp_path):
    flags = *ADDRESS.flags, "-O0"  # optimising would make the build several times as long
    fuzzer, library = compile_together([FUZZER], tmp_path / "fuzz", *flags), tmp_path / "lib.so"
    compile_together(EMULATOR.rglob("*.cpp"), library, *flags, "-shared", "-fPIC")
    fuzz([*fixed_addresses(), fuzzer], library, real_code, seeds=64)
