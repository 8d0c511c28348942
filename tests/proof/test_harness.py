"""The real Forwarder and Reservations alone, under the sanitizers; and broken copies of them."""

import hashlib
import os
import shutil
from pathlib import Path

import pytest
from support.launch import run_process
from support.mutants import mutate
from support.sanitizers import ADDRESS, BUILT, HOOKS, THREAD, fixed_addresses

HARNESS = Path(__file__).with_name("harness.cpp")
PACKETS_EACH = 49
FORWARDER = "queue/forwarder.h"
RESERVATIONS = "queue/reservations.cpp"
RACE = "ThreadSanitizer: data race"

# The sanitizer, what it or the harness must say, the file and its edit.
MUTANTS = {
    "relaxed store of the real header": (
        *(THREAD, RACE, FORWARDER),
        ("store(first_words[offset], kRelease)", "store(first_words[offset], kRelaxed)"),
    ),
    "relaxed load of the shadow header": (
        *(THREAD, RACE, FORWARDER),
        ("shared(slot.first_word).load(kAcquire)", "shared(slot.first_word).load(kRelaxed)"),
    ),
    "relaxed change of owner": (
        *(THREAD, RACE, FORWARDER),
        ("asks_.fetch_sub(served, kAcquireRelease)", "asks_.fetch_sub(served, kRelaxed)"),
    ),
    "skipped invalidation": (
        *(THREAD, "broken: ", FORWARDER),
        ("shared(slot.first_word).store(hsa::kInvalidType, kRelease);", ""),
    ),
    "table too short": (
        *(ADDRESS, "AddressSanitizer: heap-buffer-overflow", RESERVATIONS),
        ("try_allocate<Reservation>(entries)", "try_allocate<Reservation>(entries - 1)"),
    ),
    "signed overflow": (
        *(ADDRESS, "runtime error: signed integer overflow", RESERVATIONS),
        ("mask_ = entries - 1;", "mask_ = static_cast<int>(entries) * INT32_MAX;"),
    ),
}


@pytest.fixture
def compile_harness(build):
    def compile_harness(sanitizer, shim=HOOKS / "shim"):
        # `build` caches by the command, and does not follow includes into this folder.
        sources = b"".join(path.read_bytes() for path in sorted(shim.rglob("*.[ch]*")))
        version = f"-DSOURCES={hashlib.sha256(sources).hexdigest()}"
        return build(HARNESS, *sanitizer.flags, "-g1", f"-I{shim}", version)

    return compile_harness


def run_harness(harness, producers, rounds):
    env = os.environ | {"TSAN_OPTIONS": "halt_on_error=1"}
    return run_process([*fixed_addresses(), harness, producers, rounds], env=env, check=False)


@pytest.mark.parametrize("sanitizer", [THREAD, ADDRESS], ids=lambda sanitizer: sanitizer.name)
@pytest.mark.parametrize("producers", [1, 2, 8])
def test_the_forwarder_is_clean(compile_harness, sanitizer, producers):
    run = run_harness(compile_harness(sanitizer), producers, 20)

    assert (run.returncode, run.stderr) == (0, "")
    assert int(run.stdout) == 20 * producers * PACKETS_EACH


@pytest.mark.parametrize("mutant", MUTANTS)
def test_a_broken_forwarder_is_caught(compile_harness, mutant):
    sanitizer, finding, name, edit = MUTANTS[mutant]
    # At a fixed place, so that the build is cached.
    copy = BUILT / "mutants" / mutant.replace(" ", "-")
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(HOOKS / "shim", copy)
    (copy / name).write_text(mutate((copy / name).read_text(), edit))

    run = run_harness(compile_harness(sanitizer, copy), 4, 1000)

    assert run.returncode != 0
    assert finding in run.stderr
